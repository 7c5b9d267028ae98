package plugintest

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/transport/resp"
)

// Reply is one RESP value.
type Reply struct {
	// Kind is the value's first byte, such as '$' or '*'.
	Kind byte
	// Null is set for RESP3's null, and for RESP2's null string and null array.
	Null bool
	// Text is a scalar's content.
	Text string
	// Items are an aggregate's elements. A map's keys and values alternate.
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

func readReply(in *bufio.Reader) (Reply, error) {
	line, err := in.ReadString('\n')
	if err != nil {
		return Reply{}, err
	}
	if len(line) < 3 || !strings.HasSuffix(line, "\r\n") {
		return Reply{}, fmt.Errorf("malformed line %q", line)
	}
	kind, text := line[0], line[1:len(line)-2]
	if strings.IndexByte("+-:,#(_", kind) >= 0 {
		return Reply{Kind: kind, Text: text, Null: kind == '_'}, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return Reply{Kind: kind, Null: true}, err
	}
	switch kind {
	case '$', '=':
		body := make([]byte, n+2)
		_, err := io.ReadFull(in, body)
		return Reply{Kind: kind, Text: string(body[:n])}, err
	case '%':
		return readItems(in, kind, 2*n)
	case '*', '~', '>':
		return readItems(in, kind, n)
	}
	return Reply{}, fmt.Errorf("unknown kind of reply %q", line)
}

func readItems(in *bufio.Reader, kind byte, n int) (Reply, error) {
	r := Reply{Kind: kind}
	for range n {
		item, err := readReply(in)
		if err != nil {
			return r, err
		}
		r.Items = append(r.Items, item)
	}
	return r, nil
}
