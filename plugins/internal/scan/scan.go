// Package scan reads the arguments and writes the reply that SCAN, HSCAN, SSCAN
// and ZSCAN share.
package scan

import (
	"bytes"
	"math"
	"strconv"

	"github.com/troupekv/troupe/keyspace/glob"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// Kind is what is being scanned. It decides which options are allowed.
type Kind int

// The commands of the family.
const (
	Keys Kind = iota
	Hash
	Set
	SortedSet
)

// Options are the arguments that follow the cursor.
type Options struct {
	// Count is about how many elements to look at. Ten times it fits in an int.
	Count int
	// Pattern is MATCH's, or nil if everything matches.
	Pattern []byte
	// Type is TYPE's, or nil.
	Type []byte
	// NamesOnly is HSCAN's NOVALUES and ZSCAN's NOSCORES.
	NamesOnly bool
}

// Collection serves HSCAN, SSCAN or ZSCAN. write adds the elements that match to
// the reply, and counts them as for [Finish]. The cursor, the key and the
// options are checked in the order in which Redis reports their errors.
func Collection[T any](c plugins.Call, kind Kind, read func(plugins.Call, []byte) (T, error), isEmpty func(T) bool,
	write func(collection T, c plugins.Call, cursor uint64, options Options) (written int, next uint64),
) error {
	args, w := c.Args(), c.Reply()
	cursor, err := Cursor(args[2])
	if err != nil {
		return err
	}
	collection, err := read(c, args[1])
	if err != nil {
		return err
	}
	if isEmpty(collection) {
		Empty(w)
		return nil
	}
	options, err := Parse(args[3:], kind)
	if err != nil {
		return err
	}
	start := w.Len()
	written, next := write(collection, c, cursor, options)
	Finish(w, start, written, next)
	return nil
}

// Cursor reads a cursor argument.
func Cursor(arg []byte) (uint64, error) {
	cursor, err := strconv.ParseUint(string(bytes.TrimPrefix(arg, []byte("+"))), 10, 64)
	if err != nil {
		return 0, plugins.Error("ERR invalid cursor")
	}
	return cursor, nil
}

// Parse reads the arguments after the cursor.
func Parse(args [][]byte, kind Kind) (Options, error) {
	options := Options{Count: 10}
	for len(args) > 0 {
		word, hasValue, width := args[0], len(args) > 1, 2
		switch {
		case hasValue && plugins.Is(word, "count"):
			count, err := plugins.Int(args[1])
			if err != nil {
				return options, err
			}
			if count < 1 {
				return options, plugins.ErrSyntax
			}
			options.Count = int(min(count, math.MaxInt/16))
		case hasValue && plugins.Is(word, "match"):
			options.Pattern = Pattern(args[1])
		case hasValue && kind == Keys && plugins.Is(word, "type"):
			options.Type = append([]byte{}, args[1]...)
		case plugins.Is(word, "novalues"):
			if kind != Hash {
				return options, plugins.Error("ERR NOVALUES option can only be used in HSCAN")
			}
			options.NamesOnly, width = true, 1
		case plugins.Is(word, "noscores"):
			if kind != SortedSet {
				return options, plugins.Error("ERR NOSCORES option can only be used in ZSCAN")
			}
			options.NamesOnly, width = true, 1
		default:
			return options, plugins.ErrSyntax
		}
		args = args[width:]
	}
	return options, nil
}

// Pattern turns a pattern argument into the value of Options.Pattern.
func Pattern(arg []byte) []byte {
	switch string(arg) {
	case "*":
		return nil
	case "":
		return []byte{}
	}
	return arg
}

// Matches reports whether a key, field or member belongs in the reply.
func (o *Options) Matches(name []byte) bool {
	return o.Pattern == nil || glob.Match(o.Pattern, name, false)
}

// MatchesKey is Matches for a key, which must also be of the Type.
func (o *Options) MatchesKey(v plugins.Value) bool {
	return o.Matches(v.Key()) && (o.Type == nil || plugins.Is(o.Type, v.Label()))
}

// Empty writes the reply for a key that does not exist.
func Empty(w *resp.Writer) { Finish(w, w.Len(), 0, 0) }

// Finish makes a reply of the next cursor and the n elements written since
// w.Len returned start. A field and its value count as two.
func Finish(w *resp.Writer, start, n int, next uint64) {
	var digits [20]byte
	end := w.Len()
	w.Array(2)
	cursor := strconv.AppendUint(digits[:0], next, 10)
	w.Bulk(cursor)
	w.Array(n)
	w.Rotate(start, end)
}
