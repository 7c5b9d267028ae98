package resp

import (
	"slices"
	"strconv"
)

// largeRequest is the length from which a Request takes care not to copy its bytes again.
const largeRequest = 1 << 20

// Request builds one command, argument by argument, and reuses its memory.
// The zero value is empty. A nil Request discards what is added to it.
type Request struct {
	body  []byte
	count int
}

// Reset empties the request.
func (r *Request) Reset() *Request {
	r.body, r.count = r.body[:0], 0
	return r
}

// Len is the number of arguments, the command's name included.
func (r *Request) Len() int { return r.count }

// Bytes adds copies of the given arguments.
func (r *Request) Bytes(args ...[]byte) *Request {
	if r == nil {
		return nil
	}
	for _, arg := range args {
		if len(arg) >= largeRequest {
			r.body = slices.Grow(r.body, len(arg)+headroom)
		}
		r.body = appendBulk(r.body, arg)
	}
	r.count += len(args)
	return r
}

// Text adds the given arguments.
func (r *Request) Text(args ...string) *Request {
	if r == nil {
		return nil
	}
	for _, arg := range args {
		r.body = appendBulk(r.body, arg)
	}
	r.count += len(args)
	return r
}

// Int adds an integer argument.
func (r *Request) Int(n int64) *Request {
	if r == nil {
		return nil
	}
	var scratch [20]byte
	return r.Bytes(strconv.AppendInt(scratch[:0], n, 10))
}

// Float adds an argument that reads back as exactly f.
func (r *Request) Float(f float64) *Request {
	if r == nil {
		return nil
	}
	var scratch [32]byte
	return r.Bytes(AppendFloat(scratch[:0], f))
}

// AppendTo appends the encoded command to dst.
func (r *Request) AppendTo(dst []byte) []byte {
	return append(appendHeader(dst, '*', int64(r.count)), r.body...)
}

// MoveTo is AppendTo and Reset. In place of an empty dst it may return the request's own memory.
func (r *Request) MoveTo(dst []byte) []byte {
	if len(dst) == 0 && len(r.body) >= largeRequest {
		dst, r.body = slices.Insert(r.body, 0, appendHeader(nil, '*', int64(r.count))...), nil
	} else {
		dst = r.AppendTo(dst)
	}
	r.Reset()
	return dst
}

// Command returns the encoding of a command, in memory of about its size.
func Command(args ...[]byte) []byte {
	const framing = 16
	size := framing
	for _, arg := range args {
		size += len(arg) + framing
	}
	return AppendCommand(make([]byte, 0, size), args...)
}

// PushMessage is Command for an out-of-band message of strings.
func PushMessage(resp3 bool, parts ...[]byte) []byte {
	encoded := Command(parts...)
	if resp3 {
		encoded[0] = '>'
	}
	return encoded
}

// AppendCommand appends the encoding of a command to dst.
func AppendCommand[T string | []byte](dst []byte, args ...T) []byte {
	dst = appendHeader(dst, '*', int64(len(args)))
	for _, arg := range args {
		dst = appendBulk(dst, arg)
	}
	return dst
}
