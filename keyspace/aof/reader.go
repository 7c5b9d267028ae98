package aof

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/troupekv/troupe/transport/resp"
)

// ErrTruncated means that a file ends inside a command or a transaction.
var ErrTruncated = errors.New("the file ends in the middle of a command or transaction")

// Entry is an annotation, one command, or a whole transaction from MULTI to
// EXEC. It is valid until the next call of Next.
type Entry struct {
	// Raw is the entry as the file has it.
	Raw []byte
	// Commands is empty for an annotation, which is a line that begins with '#'.
	Commands [][][]byte
}

// Reader reads the commands of a file. It is stricter than the parser of
// clients' requests, because here any oddity is damage.
type Reader struct {
	in     *bufio.Reader
	offset int64
	entry  Entry
	spans  []span // the arguments, as places in entry.Raw, which may move
	ends   []int  // for each command, where its spans end
	args   [][]byte
}

type span struct{ from, to int }

// NewReader returns a reader of in, which stands at the given offset of its file.
func NewReader(in *bufio.Reader, offset int64) *Reader { return &Reader{in: in, offset: offset} }

// Offset returns where the last whole entry ended.
func (r *Reader) Offset() int64 { return r.offset }

// Next returns the next entry. The error is io.EOF after the last, ErrTruncated
// if part of one follows Offset, and otherwise gives the offset of the damage.
func (r *Reader) Next() (*Entry, error) {
	if _, err := r.in.Peek(1); err != nil {
		return nil, err
	}
	r.entry.Raw, r.spans, r.ends = r.entry.Raw[:0], r.spans[:0], r.ends[:0]
	for inTransaction, first := false, true; first || inTransaction; first = false {
		start := len(r.entry.Raw)
		name, err := r.item()
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return nil, ErrTruncated
		case err != nil:
		case bytes.EqualFold(name, []byte("multi")):
			if inTransaction {
				err = errors.New("MULTI inside a transaction")
			}
			inTransaction = true
		case bytes.EqualFold(name, []byte("exec")):
			if !inTransaction {
				err = errors.New("EXEC without MULTI")
			}
			inTransaction = false
		}
		if err != nil {
			return nil, fmt.Errorf("at offset %d: %w", r.offset+int64(start), err)
		}
	}
	r.offset += int64(len(r.entry.Raw))
	r.slice()
	return &r.entry, nil
}

func (r *Reader) slice() {
	r.args, r.entry.Commands = r.args[:0], r.entry.Commands[:0]
	for _, s := range r.spans {
		r.args = append(r.args, r.entry.Raw[s.from:s.to:s.to])
	}
	from := 0
	for _, to := range r.ends {
		r.entry.Commands, from = append(r.entry.Commands, r.args[from:to:to]), to
	}
}

// item reads an annotation or a command, and returns the command's name.
func (r *Reader) item() ([]byte, error) {
	if next, _ := r.in.Peek(1); string(next) == "#" {
		_, err := r.line()
		return nil, err
	}
	count, err := r.number('*')
	if err == nil && count == 0 {
		err = errors.New("a command has no name")
	}
	first := len(r.spans)
	for ; count > 0 && err == nil; count-- {
		err = r.argument()
	}
	if err != nil {
		return nil, err
	}
	r.ends = append(r.ends, len(r.spans))
	return r.entry.Raw[r.spans[first].from:r.spans[first].to], nil
}

func (r *Reader) line() ([]byte, error) {
	line, err := r.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		err = errors.New("a line is too long")
	}
	r.entry.Raw = append(r.entry.Raw, line...)
	return line, err
}

func (r *Reader) number(prefix byte) (int, error) {
	const largest = 1 << 40
	line, err := r.line()
	if len(line) > 0 && line[0] != prefix {
		return 0, fmt.Errorf("expected %q, found %q", prefix, line[0])
	}
	if err != nil {
		return 0, err
	}
	digits, ended := bytes.CutSuffix(line[1:], []byte("\r\n"))
	n, ok := resp.ParseInt(digits)
	if !ended || !ok || n < 0 || n > largest {
		return 0, fmt.Errorf("the length after %q is not valid", prefix)
	}
	return int(n), nil
}

// argument grows the entry only in step with the bytes that arrive.
func (r *Reader) argument() error {
	size, err := r.number('$')
	if err != nil {
		return err
	}
	raw := r.entry.Raw
	from, end := len(raw), len(raw)+size+len("\r\n")
	for have := len(raw); have < end; have = len(raw) {
		step := min(end-have, max(have, r.in.Size()))
		raw = slices.Grow(raw, step)[:have+step]
		if _, err := io.ReadFull(r.in, raw[have:]); err != nil {
			return err
		}
	}
	if string(raw[from+size:]) != "\r\n" {
		return errors.New("an argument does not have its stated length")
	}
	r.entry.Raw, r.spans = raw, append(r.spans, span{from, from + size})
	return nil
}
