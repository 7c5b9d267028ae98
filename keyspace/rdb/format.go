package rdb

import (
	"cmp"
	"errors"
	"fmt"
)

// ErrExtendedStream is the error for an ExtendedStream where none can be.
var ErrExtendedStream = errors.New("it has what XNACK, XCFGSET or XADD IDMP leave, which only Troupe and Redis 8.8 can hold")

// Format says which versions a reader takes. Redis and Valkey each
// have their own for a TimedHash, and neither reads the other's.
type Format struct {
	// Usual is Version10 or Version11.
	Usual int
	// Timed is Version12 or VersionValkey, for data with a TimedHash. It is 0 if the reader takes neither.
	Timed int
	// ExtendedStreams tells that the reader takes that kind, in a file of any version.
	ExtendedStreams bool
}

// Own is the format of a node's files, and of what it sends to its like.
func Own() Format { return Format{Usual: Version11, Timed: VersionValkey, ExtendedStreams: true} }

// FormatOf returns the format of a server by its version. That as Valkey is "" unless it has one.
func FormatOf(asRedis, asValkey string) Format {
	var major, minor int
	_, _ = fmt.Sscanf(cmp.Or(asValkey, asRedis), "%d.%d", &major, &minor) // What cannot be read counts as old.
	switch {
	case asValkey != "" && major >= 9:
		return Format{Usual: Version11, Timed: VersionValkey}
	case asValkey != "":
		return Format{Usual: Version11}
	case major > 7 || major == 7 && minor >= 4:
		return Format{Usual: Version11, Timed: Version12, ExtendedStreams: major > 8 || major == 8 && minor >= 8}
	case major == 7 && minor >= 2:
		return Format{Usual: Version11}
	}
	return Format{Usual: Version10}
}

// Holds returns why the reader cannot take a value of the kind, or nil.
func (f Format) Holds(kind Kind) error {
	switch {
	case kind == TimedHash && f.Timed == 0:
		return ErrFieldExpiry
	case kind == ExtendedStream && !f.ExtendedStreams:
		return ErrExtendedStream
	}
	return nil
}
