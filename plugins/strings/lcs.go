package strings

import (
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

type lcsOptions struct {
	lengthOnly, indexes, withLengths bool
	shortest                         int64
}

// match is a run of bytes that stands at a in one string and at b in the other.
type match struct{ a, b, length int }

func (p *plugin) lcs(c plugins.Call) error {
	args := c.Args()
	var texts [2][]byte
	for i := range texts {
		v, err := c.Read(args[1+i], TypeName)
		if err != nil {
			return plugins.Error("ERR The specified keys must contain string values")
		}
		texts[i] = v.Bytes()
	}
	o, err := parseLCS(args[3:])
	if err != nil {
		return err
	}
	a, b := texts[0], texts[1]
	// Redis's limit, of four bytes a pair, also bounds the time that the slot is held.
	if int64(len(a)+1) > p.host.MaxBulkLen()/4/int64(len(b)+1) {
		return plugins.Error("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}
	matches := commonRuns(a, b)
	var common []byte
	for _, m := range slices.Backward(matches) {
		common = append(common, a[m.a:m.a+m.length]...)
	}
	switch w := c.Reply(); {
	case o.indexes:
		w.Map(2)
		w.BulkString("matches")
		writeMatches(w, matches, o)
		w.BulkString("len")
		w.Int(int64(len(common)))
	case o.lengthOnly:
		w.Int(int64(len(common)))
	default:
		w.Bulk(common)
	}
	return nil
}

func parseLCS(args [][]byte) (o lcsOptions, err error) {
	for i := 0; i < len(args) && err == nil; i++ {
		switch {
		case plugins.Is(args[i], "len"):
			o.lengthOnly = true
		case plugins.Is(args[i], "idx"):
			o.indexes = true
		case plugins.Is(args[i], "withmatchlen"):
			o.withLengths = true
		case plugins.Is(args[i], "minmatchlen") && i+1 < len(args):
			i++
			o.shortest, err = plugins.Int(args[i])
		default:
			err = plugins.ErrSyntax
		}
	}
	if err == nil && o.lengthOnly && o.indexes {
		err = plugins.Error("ERR If you want both the length and indexes, please just use IDX.")
	}
	return o, err
}

func writeMatches(w *resp.Writer, matches []match, o lcsOptions) {
	matches = slices.DeleteFunc(matches, func(m match) bool { return int64(m.length) < o.shortest })
	w.Array(len(matches))
	for _, m := range matches {
		if o.withLengths {
			w.Array(3)
		} else {
			w.Array(2)
		}
		for _, first := range [...]int{m.a, m.b} {
			w.Array(2)
			w.Int(int64(first))
			w.Int(int64(first + m.length - 1))
		}
		if o.withLengths {
			w.Int(int64(m.length))
		}
	}
}

// commonRuns returns a longest common subsequence as runs, the last one first.
func commonRuns(a, b []byte) []match {
	dropA := choices(a, b)
	var runs []match
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		switch cell := i*len(b) + j; {
		case a[i] == b[j]:
			if n := len(runs) - 1; n >= 0 && runs[n].a == i+1 && runs[n].b == j+1 {
				runs[n] = match{i, j, runs[n].length + 1}
			} else {
				runs = append(runs, match{i, j, 1})
			}
			i, j = i-1, j-1
		case dropA[cell/8]>>(cell%8)&1 != 0:
			i--
		default:
			j--
		}
	}
	return runs
}

// choices has a bit for each pair of prefixes, set if shortening a's keeps a
// longer subsequence than shortening b's. Only one row of lengths is kept.
func choices(a, b []byte) []byte {
	dropA := make([]byte, len(a)*len(b)/8+1)
	row := make([]uint32, len(b))
	cell := uint(0)
	for _, x := range a {
		var left, diagonal uint32
		for j, y := range b {
			above := row[j]
			if x == y {
				left = diagonal + 1
			} else if above > left {
				left = above
				dropA[cell/8] |= 1 << (cell % 8)
			}
			row[j], diagonal = left, above
			cell++
		}
	}
	return dropA
}
