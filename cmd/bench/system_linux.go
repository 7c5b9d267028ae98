package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// pinClient moves this process to a core of its own.
func pinClient() (cores, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return cores{}, err
	}
	var ids []string
	for id := 0; len(ids) < allowed.Count(); id++ {
		if allowed.IsSet(id) {
			ids = append(ids, strconv.Itoa(id))
		}
	}
	if len(ids) < 2 {
		return cores{}, errors.New("two cores are needed, one for the servers and one for the client")
	}
	c := cores{server: ids[0], client: ids[1], spare: ids[min(2, len(ids)-1)], all: strings.Join(ids, ",")}
	if out, err := exec.Command("taskset", "-a", "-c", "-p", c.client, strconv.Itoa(os.Getpid())).CombinedOutput(); err != nil {
		return cores{}, fmt.Errorf("taskset: %w %s", err, out)
	}
	runtime.GOMAXPROCS(1)
	return c, nil
}

// cpuTime is what all of a process's threads have used.
func cpuTime(pid int) (time.Duration, error) {
	const schedulerClock = 2 // as clock_getcpuclockid encodes it
	var t unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &t)
	return time.Duration(t.Nano()), err
}

// resident is the bytes that a process has in memory.
func resident(pid int) (float64, error) {
	return kilobytes(fmt.Sprintf("/proc/%d/status", pid), "VmRSS:")
}

// residentWithoutFiles leaves out the pages that the system can drop, and that processes share.
func residentWithoutFiles(pid int) (float64, error) {
	return kilobytes(fmt.Sprintf("/proc/%d/status", pid), "RssAnon:")
}

// residentWithForks adds the pages that a process's children do not share with it.
func residentWithForks(pid int) (float64, error) {
	total, err := resident(pid)
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			private, _ := kilobytes("/proc/"+child+"/smaps_rollup", "Private_Dirty:") // it may have just ended
			total += private
		}
	}
	return total, err
}

func kilobytes(path, field string) (bytes float64, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(text), field)
	if _, err := fmt.Sscan(value, &bytes); err != nil {
		return 0, fmt.Errorf("%s has no %s %w", path, field, err)
	}
	return bytes * 1024, nil
}
