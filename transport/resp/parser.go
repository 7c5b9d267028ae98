// Package resp is the codec of Redis's client protocol: a Parser for requests,
// a Writer for RESP2 and RESP3 replies, and a Request builder.
//
// Nothing here does I/O, and nothing allocates from a length that a peer
// announced.
package resp

import (
	"bytes"
	"fmt"
	"math"
)

const (
	// DefaultMaxBulk is the longest argument that a zero Parser accepts.
	DefaultMaxBulk = 512 << 20

	maxLine        = 64 << 10
	maxGuestArgs   = 10
	maxGuestBulk   = 16 << 10
	maxQuickDigits = 9
)

// ProtocolError is a malformed or oversized request. The rest of the stream
// cannot be trusted after one.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

// Parser splits a stream into requests, multibulk or inline.
type Parser struct {
	// MaxBulk bounds one argument. Zero means DefaultMaxBulk.
	MaxBulk int
	// Guest applies the tight limits of a client that has yet to authenticate.
	Guest bool

	// A request that arrives in pieces is checked once, not from its start
	// after every piece.
	checked, missing int
	announced        int
}

// Announced is how long the incomplete request is at least, if its sender is to be believed. It may be zero.
func (p *Parser) Announced() int {
	if p.checked == 0 {
		return 0
	}
	return p.announced
}

// NextSize is the size to which a full buffer grows on its way to one that was announced. It gets
// there in a few leaps, which leave little garbage, yet stays in proportion to what has arrived.
func NextSize(arrived, announced int) int {
	const leap, least = 8, 64 << 10
	size := announced + least
	for size > (leap+2)*max(arrived, least) {
		size /= leap
	}
	return size
}

// Next parses the request at the start of buf, appends its arguments to args,
// and returns its length in bytes. The arguments point into buf. An empty
// request has a length and no arguments.
//
// A length of zero means that the request is incomplete: call again with the
// same bytes and more.
func (p *Parser) Next(buf []byte, args [][]byte) ([][]byte, int, error) {
	if len(buf) == 0 {
		return args, 0, nil
	}
	if buf[0] != '*' {
		return inline(buf, args)
	}
	if p.checked > 0 {
		if _, n, err := p.bulks(buf, p.checked, p.missing, nil, false); n == 0 {
			return args, 0, err
		}
	}
	count, pos, err := length(buf, 0, "too big mbulk count string", "invalid multibulk length")
	switch {
	case pos == 0:
		return args, 0, err
	case count > math.MaxInt32:
		return args, 0, ProtocolError("invalid multibulk length")
	case count > maxGuestArgs && p.Guest:
		return args, 0, ProtocolError("unauthenticated multibulk length")
	}
	all, n, err := p.bulks(buf, pos, count, args, true)
	if n == 0 {
		return args, 0, err
	}
	return all, n, nil
}

func (p *Parser) bulks(buf []byte, pos, count int, args [][]byte, keep bool) ([][]byte, int, error) {
	limit := p.MaxBulk
	if limit == 0 {
		limit = DefaultMaxBulk
	}
	for ; count > 0 && pos < len(buf); count-- {
		if buf[pos] != '$' {
			return nil, 0, ProtocolError(fmt.Sprintf("expected '$', got '%c'", buf[pos]))
		}
		size, start, err := length(buf, pos, "too big bulk count string", "invalid bulk length")
		if err != nil {
			return nil, 0, err
		}
		if size < 0 || size > limit {
			return nil, 0, ProtocolError("invalid bulk length")
		}
		if size > maxGuestBulk && p.Guest {
			return nil, 0, ProtocolError("unauthenticated bulk length")
		}
		if start == 0 || len(buf)-start-2 < size {
			p.announced = start + size
			break
		}
		end := start + size
		// Requests are replicated as they came, so no stray byte may pass.
		if buf[end] != '\r' || buf[end+1] != '\n' {
			return nil, 0, errNoCRLF
		}
		if keep {
			args = append(args, buf[start:end:end])
		}
		pos = end + 2
	}
	if count > 0 {
		if p.checked, p.missing = pos, count; pos == len(buf) {
			p.announced = 0
		}
		return nil, 0, nil
	}
	p.checked = 0
	return args, pos, nil
}

const errNoCRLF ProtocolError = "invalid CRLF in request"

// length reads the number after the type byte at pos, and returns where the
// next line starts, or zero if this one is incomplete.
func length(buf []byte, pos int, tooLong, invalid ProtocolError) (n, next int, err error) {
	first := pos + 1
	i := first
	for ; i < len(buf) && i-first < maxQuickDigits && buf[i]-'0' <= 9; i++ {
		n = n*10 + int(buf[i]-'0')
	}
	if i > first && i+1 < len(buf) && buf[i] == '\r' && buf[i+1] == '\n' && (buf[first] != '0' || i == first+1) {
		return n, i + 2, nil
	}
	end := bytes.IndexByte(buf[first:], '\r')
	if end < 0 && len(buf)-first > maxLine {
		return 0, 0, tooLong
	}
	if end < 0 || first+end+1 == len(buf) {
		return 0, 0, nil
	}
	value, ok := ParseInt(buf[first : first+end])
	if buf[first+end+1] != '\n' {
		return 0, 0, errNoCRLF
	}
	if !ok {
		return 0, 0, invalid
	}
	return int(value), first + end + 2, nil
}

func inline(buf []byte, args [][]byte) ([][]byte, int, error) {
	end := bytes.IndexByte(buf, '\n')
	if end > maxLine || end < 0 && len(buf) > maxLine {
		return args, 0, ProtocolError("too big inline request")
	}
	if end < 0 {
		return args, 0, nil
	}
	words, ok := SplitArgs(buf[:end])
	if !ok {
		return args, 0, ProtocolError("unbalanced quotes in request")
	}
	return append(args, words...), end + 1, nil
}
