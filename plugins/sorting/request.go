package sorting

import (
	"bytes"

	"github.com/troupekv/troupe/plugins"
)

// request is a parsed SORT.
type request struct {
	// by is nil if elements are their own weights.
	by   *pattern
	gets []*pattern
	// unsorted keeps the order of the source, as a BY without "*" asks.
	unsorted          bool
	descending, alpha bool
	offset, limit     int64

	// anySlot lets patterns lead to keys of other slots.
	anySlot bool

	stores      bool
	destination []byte
}

func parse(c plugins.Call, mayStore bool) (r request, err error) {
	args := c.Args()
	r.limit, r.anySlot = -1, c.Standalone()
	for rest := args[2:]; len(rest) > 0 && err == nil; {
		rest, err = r.parseOption(args[1], rest[0], rest[1:], mayStore)
	}
	return r, err
}

// parseOption returns the arguments that follow the option's own.
func (r *request) parseOption(key, word []byte, args [][]byte, mayStore bool) (rest [][]byte, err error) {
	is := func(name string, values int) bool { return len(args) >= values && plugins.Is(word, name) }
	switch {
	case is("asc", 0), is("desc", 0):
		r.descending = is("desc", 0)
		return args, nil
	case is("alpha", 0):
		r.alpha = true
		return args, nil
	case is("limit", 2):
		if r.offset, err = plugins.Int(args[0]); err == nil {
			r.limit, err = plugins.Int(args[1])
		}
		return args[2:], err
	case is("store", 1) && mayStore:
		r.stores, r.destination = true, args[0]
	case is("by", 1) && bytes.IndexByte(args[0], '*') < 0:
		r.unsorted = true
	case is("by", 1):
		r.by, err = r.parsePattern("BY", args[0], key)
	case is("get", 1):
		var get *pattern
		get, err = r.parsePattern("GET", args[0], key)
		r.gets = append(r.gets, get)
	default:
		return nil, plugins.ErrSyntax
	}
	return args[1:], err
}

// window applies LIMIT to n elements.
func (r *request) window(n int) (from, to int) {
	from = int(min(max(r.offset, 0), int64(n)))
	if r.limit < 0 || r.limit > int64(n-from) {
		return from, n
	}
	return from, from + int(r.limit)
}
