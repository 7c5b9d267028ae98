package plugins

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/resp"
)

// Is reports whether arg is keyword in any letter case.
func Is(arg []byte, keyword string) bool {
	if len(arg) != len(keyword) {
		return false
	}
	for i, c := range arg {
		if k := keyword[i]; c != k && (c^k != 0x20 || (c|0x20)-'a' > 'z'-'a') {
			return false
		}
	}
	return true
}

// Int reads an integer argument, or fails with ErrNotInteger.
func Int(arg []byte) (int64, error) {
	n, ok := resp.ParseInt(arg)
	if !ok {
		return 0, ErrNotInteger
	}
	return n, nil
}

// Database reads the number of a database. Whether the node has so many is for [Call.Select] to say.
func Database(arg []byte) (int, error) {
	n, err := Int(arg)
	if n != int64(int32(n)) {
		return 0, Errorf("ERR value is out of range, value must between %d and %d", math.MinInt32, math.MaxInt32)
	}
	return int(n), err
}

// SelectedDatabase is a [Command.Databases] for a command that uses the client's, though it names no key.
func SelectedDatabase(_ [][]byte, selected int) []int { return []int{selected} }

// AllDatabases is a [Command.Databases] for a command that uses them all.
func AllDatabases([][]byte, int) []int { return []int{EveryDatabase} }

// DatabasesAt returns a [Command.Databases] for a command that uses just those which some of its arguments name.
func DatabasesAt(indexes ...int) func(args [][]byte, selected int) []int {
	return func(args [][]byte, _ int) (used []int) {
		for _, index := range indexes {
			if database, err := Database(args[index]); err == nil && database >= 0 {
				used = append(used, database)
			}
		}
		return used
	}
}

// Slot reads the number of a hash slot.
func Slot(arg []byte) (int, error) {
	slot, err := Int(arg)
	if err != nil || slot < 0 || slot >= hashslot.Count {
		return 0, Error("ERR Invalid or out of range slot")
	}
	return int(slot), nil
}

// Float reads a number, which may be infinite, or fails with ErrNotFloat.
func Float(arg []byte) (float64, error) {
	if n, ok := resp.ParseInt(arg); ok {
		return float64(n), nil
	}
	text := string(arg)
	isHex := bytes.ContainsAny(arg, "xX")
	if isHex && !bytes.ContainsAny(arg, "pP") {
		text += "p0" // C's hexadecimal numbers need no exponent.
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) || bytes.IndexByte(arg, '_') >= 0 || f == 0 && !isHex && underflows(arg) {
		return 0, ErrNotFloat
	}
	return f, nil
}

func underflows(zero []byte) bool {
	exponent := bytes.IndexAny(zero, "eE")
	return exponent > 0 && bytes.ContainsAny(zero[:exponent], "123456789")
}

// Timeout reads a blocking command's timeout, given in seconds.
func Timeout(arg []byte) (time.Duration, error) {
	seconds, err := Float(arg)
	millis := math.Ceil(seconds * 1000)
	switch {
	case err != nil:
		return 0, Error("ERR timeout is not a float or out of range")
	case millis < 0:
		return 0, Error("ERR timeout is negative")
	case millis >= math.MaxInt64:
		return 0, Error("ERR timeout is out of range")
	}
	const longest = math.MaxInt64 / time.Millisecond / 2
	return min(time.Duration(millis), longest) * time.Millisecond, nil
}
