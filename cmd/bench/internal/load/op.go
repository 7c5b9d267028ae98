package load

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"

	"github.com/troupekv/troupe/transport/resp"
)

// An Op is a command and the reply that it must get. In both, each run of '#'
// stands for the last digits of the number of the key in turn, so a request is
// made by patching bytes in place.
type Op struct {
	request, reply template
	anyReply       bool // only the reply's start is known
}

// Command returns an Op whose reply is +OK.
func Command(args ...string) Op {
	return Op{request: newTemplate(resp.AppendCommand(nil, args...)), reply: newTemplate([]byte("+OK\r\n"))}
}

// Returns makes the Op expect exactly this string.
func (o Op) Returns(value string) Op {
	o.reply = newTemplate(fmt.Appendf(nil, "$%d\r\n%s\r\n", len(value), value))
	return o
}

// Starts makes the Op expect a reply whose encoding starts with prefix: ":" for
// any integer, "*100\r\n" for any array of a hundred.
func (o Op) Starts(prefix string) Op {
	o.reply, o.anyReply = newTemplate([]byte(prefix)), true
	return o
}

type template struct {
	text  []byte
	holes [][]int // start and end offsets
}

var hole = regexp.MustCompile("#+")

func newTemplate(text []byte) template { return template{text, hole.FindAllIndex(text, -1)} }

// A number is a key's number in decimal, with leading zeros.
type number [12]byte

func newNumber(n int) (digits number) {
	binary.BigEndian.PutUint32(digits[0:], fourDigits(uint32(n/1e8)))
	binary.BigEndian.PutUint32(digits[4:], fourDigits(uint32(n/1e4)))
	binary.BigEndian.PutUint32(digits[8:], fourDigits(uint32(n%1e4)))
	return digits
}

// fourDigits packs the last four decimal digits of n, as text, into one word.
func fourDigits(n uint32) uint32 {
	return 0x30303030 | n/1000%10<<24 | n/100%10<<16 | n/10%10<<8 | n%10
}

func (n *number) last(digits int) []byte { return n[len(n)-digits:] }

func (t *template) appendTo(dst []byte, n *number) []byte {
	start := len(dst)
	dst = append(dst, t.text...)
	for _, h := range t.holes {
		copy(dst[start+h[0]:], n.last(h[1]-h[0]))
	}
	return dst
}

func (t *template) isPrefixOf(reply []byte, n *number) bool {
	if len(reply) < len(t.text) {
		return false
	}
	at := 0
	for _, h := range t.holes {
		if !bytes.Equal(reply[at:h[0]], t.text[at:h[0]]) || !bytes.Equal(reply[h[0]:h[1]], n.last(h[1]-h[0])) {
			return false
		}
		at = h[1]
	}
	return bytes.Equal(reply[at:len(t.text)], t.text[at:])
}

// check returns the length of the reply at the start of buf, or zero if the
// reply is incomplete.
func (o *Op) check(buf []byte, n *number) (int, error) {
	matches := o.reply.isPrefixOf(buf, n)
	if matches && !o.anyReply {
		return len(o.reply.text), nil
	}
	length := replyLength(buf)
	if length > 0 && !matches {
		return 0, fmt.Errorf("%.60q got %.100q, not %.60q", o.request.appendTo(nil, n), buf[:length], o.reply.appendTo(nil, n))
	}
	return length, nil
}

// replyLength measures one RESP2 reply, and returns zero if it is incomplete.
func replyLength(buf []byte) int {
	at := 0
	for values := 1; values > 0; values-- {
		end := bytes.IndexByte(buf[at:], '\n')
		if end < 0 {
			return 0
		}
		kind, count := buf[at], int64(0)
		if (kind == '$' || kind == '*') && end > 1 {
			count, _ = resp.ParseInt(buf[at+1 : at+end-1])
		}
		at += end + 1
		switch {
		case kind == '*' && count > 0:
			values += int(count)
		case kind == '$' && count >= 0:
			if count+2 > int64(len(buf)-at) {
				return 0
			}
			at += int(count) + 2
		}
	}
	return at
}
