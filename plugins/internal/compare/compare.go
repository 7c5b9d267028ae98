// Package compare is the conditions on a string's present value that SET and DELEX share.
package compare

import (
	"bytes"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/troupekv/troupe/plugins"
)

// Syntax shows the conditions.
const Syntax = "IFEQ value | IFNE value | IFDEQ digest | IFDNE digest"

const digestLen = 16

// Condition compares a string, or its digest, with an argument.
type Condition struct {
	byDigest, differs bool
	with              []byte
}

// Parse reports false unless keyword names a condition.
func Parse(keyword, with []byte) (Condition, bool) {
	is := func(name string) bool { return plugins.Is(keyword, name) }
	c := Condition{byDigest: is("ifdeq") || is("ifdne"), differs: is("ifne") || is("ifdne"), with: with}
	return c, c.byDigest || c.differs || is("ifeq")
}

// Holds reports whether a string meets the condition. A missing key differs from everything.
func (c Condition) Holds(v plugins.Value) (bool, error) {
	switch {
	case !v.Exists():
		return c.differs, nil
	case !c.byDigest:
		return bytes.Equal(v.Bytes(), c.with) != c.differs, nil
	case len(c.with) != digestLen:
		return false, plugins.Errorf("ERR must be exactly %d hexadecimal characters", digestLen)
	}
	return plugins.Is(c.with, Digest(v.Bytes())) != c.differs, nil
}

// Digest returns the 64-bit XXH3 hash of a string, in hexadecimal.
func Digest(value []byte) string { return fmt.Sprintf("%016x", xxh3.Hash(value)) }
