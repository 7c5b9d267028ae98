package plugintest

import (
	"slices"
	"strings"

	"github.com/troupekv/troupe/transport/resp"
)

// Reply is a [resp.Reply] that tests can show and sort.
type Reply struct {
	Kind  byte
	Null  bool
	Text  string
	Items []Reply
}

// String shows a reply on one line:
//
//	OK  -ERR text  12  "string"  nil  [array]  ~[set]  {key value}  >[push]  ,1.5  #t
func (r Reply) String() string {
	if r.Null {
		return "nil"
	}
	items := make([]string, len(r.Items))
	for i, item := range r.Items {
		items[i] = item.String()
	}
	switch inner := strings.Join(items, " "); r.Kind {
	case '+', ':':
		return r.Text
	case '$':
		return string(resp.AppendQuoted(nil, []byte(r.Text)))
	case '*':
		return "[" + inner + "]"
	case '%':
		return "{" + inner + "}"
	case '~', '>':
		return string(r.Kind) + "[" + inner + "]"
	}
	return string(r.Kind) + r.Text
}

// Sorted orders the elements, or a map's pairs, by how they are shown.
func (r Reply) Sorted() Reply {
	if r.Kind == '%' {
		return r.SortedBy(2)
	}
	return r.SortedBy(1)
}

// SortedBy orders the elements in groups of the given size, such as flat pairs.
func (r Reply) SortedBy(size int) Reply {
	groups := slices.SortedStableFunc(slices.Chunk(r.Items, size), func(a, b []Reply) int {
		return strings.Compare(a[0].String(), b[0].String())
	})
	r.Items = slices.Concat(groups...)
	return r
}

func replyOf(parsed resp.Reply) Reply {
	r := Reply{Kind: parsed.Kind, Null: parsed.Null, Text: parsed.Text}
	for _, item := range parsed.Items {
		r.Items = append(r.Items, replyOf(item))
	}
	return r
}
