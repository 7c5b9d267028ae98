package resp

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// maxReplyDepth bounds how deeply a reply's aggregates nest.
const maxReplyDepth = 128

// Reply is one parsed RESP value.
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

// IsError reports whether the reply is an error, whose code and message are then in Text.
func (r Reply) IsError() bool { return r.Kind == '-' }

// Int returns a reply that is an integer, or a string that holds one.
func (r Reply) Int() (n int64, ok bool) { return ParseInt([]byte(r.Text)) }

// Strings returns the Text of each item.
func (r Reply) Strings() []string {
	texts := make([]string, len(r.Items))
	for i, item := range r.Items {
		texts[i] = item.Text
	}
	return texts
}

// ReadReply reads one reply of either protocol.
func ReadReply(in *bufio.Reader) (Reply, error) { return readReply(in, maxReplyDepth) }

func readReply(in *bufio.Reader, depth int) (Reply, error) {
	line, err := in.ReadBytes('\n')
	if err != nil {
		return Reply{}, err
	}
	head, ok := parseHead(line)
	if !ok || depth == 0 {
		return Reply{}, fmt.Errorf("malformed reply %.64q", line)
	}
	reply := Reply{Kind: line[0], Null: head.null, Text: string(head.text)}
	if head.body > 0 {
		// The buffer grows as bytes arrive, whatever length was announced.
		var body strings.Builder
		if _, err := io.CopyN(&body, in, int64(head.body)); err != nil {
			return Reply{}, err
		}
		reply.Text = body.String()[:head.body-2]
	}
	for range head.items {
		item, err := readReply(in, depth-1)
		if err != nil {
			return Reply{}, err
		}
		reply.Items = append(reply.Items, item)
	}
	return reply, nil
}

// head is what the first line of a value says.
type head struct {
	text []byte
	null bool
	// body is the number of bytes that follow, and items that of values.
	body, items int
}

func parseHead(line []byte) (h head, ok bool) {
	line, ok = bytes.CutSuffix(line, []byte("\r\n"))
	if !ok || len(line) == 0 {
		return h, false
	}
	kind, text := line[0], line[1:]
	switch kind {
	case '+', '-', ':', ',', '#', '(', '_':
		return head{text: text, null: kind == '_'}, true
	}
	n, err := strconv.ParseInt(string(text), 10, 32)
	switch {
	case err != nil || strings.IndexByte("$=%*~>", kind) < 0:
		return h, false
	case n < 0:
		h.null = true
	case kind == '$' || kind == '=':
		h.body = int(n) + 2
	case kind == '%':
		h.items = 2 * int(n)
	default:
		h.items = int(n)
	}
	return h, true
}

// Replies counts the replies written since Len returned start. whole is false if the last lacks a part.
func (w *Writer) Replies(start int) (count int, whole bool) {
	if start < w.sealed {
		w.join()
	}
	missing := 0
	for rest := w.buf[start-w.sealed:]; len(rest) > 0; {
		end := bytes.IndexByte(rest, '\n') + 1
		head, ok := parseHead(rest[:end])
		if !ok || head.body > len(rest)-end {
			return count, false
		}
		if missing == 0 {
			count, missing = count+1, 1
		}
		missing, rest = missing-1+head.items, rest[end+head.body:]
	}
	return count, missing == 0
}
