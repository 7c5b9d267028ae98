package process

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
)

// CopyArgs moves os.Args out of the memory that ShowArgs overwrites. It must come before any use of them.
func CopyArgs() {
	for i, arg := range os.Args {
		os.Args[i] = strings.Clone(arg)
	}
}

// ShowArgs changes the arguments that other users see in ps. It works only on
// Linux, and only if args are no longer than those that the process was given.
func ShowArgs(args []string) error {
	if slices.Equal(args, os.Args[1:]) {
		return nil
	}
	start, end, err := commandLineBounds()
	if err != nil {
		return err
	}
	start += int64(len(os.Args[0]) + 1)
	text := strings.Join(args, "\x00")
	if start+int64(len(text)) >= end {
		return errors.New("the command line has no room for the arguments")
	}
	memory, err := os.OpenFile("/proc/self/mem", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer memory.Close()
	padded := make([]byte, end-start)
	copy(padded, text)
	_, err = memory.WriteAt(padded, start)
	return err
}

// commandLineBounds returns the addresses between which the kernel reads the command line.
func commandLineBounds() (start, end int64, err error) {
	stat, err := os.ReadFile("/proc/self/stat")
	if err != nil {
		return 0, 0, err
	}
	// These are numbers of fields in proc(5). The second is the program's name, which may hold spaces.
	const afterName, argStart, argEnd = 3, 48, 49
	text := string(stat)
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) <= argEnd-afterName {
		return 0, 0, errors.ErrUnsupported
	}
	start, startErr := strconv.ParseInt(fields[argStart-afterName], 10, 64)
	end, endErr := strconv.ParseInt(fields[argEnd-afterName], 10, 64)
	return start, end, errors.Join(startErr, endErr)
}
