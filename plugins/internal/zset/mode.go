package zset

import "github.com/troupekv/troupe/plugins"

// Mode is a combination of ZADD's options.
type Mode uint8

// The options, which are NX, XX, GT, LT and INCR.
const (
	OnlyNew Mode = 1 << iota
	OnlyExisting
	OnlyGreater
	OnlyLess
	Increment

	AnyMode = OnlyNew | OnlyExisting | OnlyGreater | OnlyLess | Increment
)

// ParseMode reads the allowed options, and CH, from the start of args.
func ParseMode(args [][]byte, allowed Mode) (mode Mode, countUpdates bool, rest [][]byte) {
	for ; len(args) > 0; args = args[1:] {
		if next := modeNamed(args[0]) & allowed; next != 0 {
			mode |= next
		} else if plugins.Is(args[0], "ch") {
			countUpdates = true
		} else {
			break
		}
	}
	return mode, countUpdates, args
}

func modeNamed(word []byte) Mode {
	switch {
	case plugins.Is(word, "nx"):
		return OnlyNew
	case plugins.Is(word, "xx"):
		return OnlyExisting
	case plugins.Is(word, "gt"):
		return OnlyGreater
	case plugins.Is(word, "lt"):
		return OnlyLess
	case plugins.Is(word, "incr"):
		return Increment
	}
	return 0
}
