package commitlog

import "errors"

// Why a cursor ends.
var (
	ErrNotCovered = errors.New("the backlog does not hold that offset")
	ErrBehind     = errors.New("fell too far behind the stream of writes")
	ErrRestarted  = errors.New("the data was replaced")
	ErrClosed     = errors.New("cursor closed")
)

// Cursor reads the stream in order. One goroutine reads; any may call the other methods.
type Cursor struct {
	stream  *Stream
	limit   func() int64
	ready   chan struct{}
	dropped chan struct{}

	// Guarded by the stream's lock.
	chunk  *chunk
	offset int64
	err    error
}

// Open returns a cursor at offset. It is dropped with ErrBehind when more than
// limit() bytes, and more than the backlog's size, are unread. A limit of zero
// leaves it to the reader to bound its lag.
func (s *Stream) Open(offset int64, limit func() int64) (*Cursor, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.covers(offset); err != nil {
		return nil, err
	}
	return s.open(offset, limit), nil
}

func (s *Stream) covers(offset int64) error {
	if !s.Active() || offset < s.head.start || offset > s.offset {
		return ErrNotCovered
	}
	return nil
}

func (s *Stream) open(offset int64, limit func() int64) *Cursor {
	c := &Cursor{stream: s, limit: limit, chunk: s.head, offset: offset,
		ready: make(chan struct{}, 1), dropped: make(chan struct{})}
	for c.chunk.end() < offset {
		c.chunk = c.chunk.next
	}
	s.cursors = append(s.cursors, c)
	return c
}

// Poll returns some of the stream, which may end in the middle of a command, or
// nothing at the stream's end. The bytes are valid until the next call.
func (c *Cursor) Poll() ([]byte, error) {
	c.stream.mu.Lock()
	defer c.stream.mu.Unlock()
	if c.err != nil {
		return nil, c.err
	}
	if c.offset == c.chunk.end() && c.chunk.next != nil {
		c.chunk = c.chunk.next
	}
	data := c.chunk.data[c.offset-c.chunk.start : min(c.chunk.end(), c.stream.offset)-c.chunk.start]
	c.offset += int64(len(data))
	if len(data) == 0 {
		c.stream.waiting.Store(true)
	}
	return data, nil
}

// Ready receives a value when more may have come since Poll returned nothing.
func (c *Cursor) Ready() <-chan struct{} { return c.ready }

// Dropped is closed when the cursor has ended; Poll then says why.
func (c *Cursor) Dropped() <-chan struct{} { return c.dropped }

// Offset is the offset after the bytes returned so far.
func (c *Cursor) Offset() int64 {
	c.stream.mu.Lock()
	defer c.stream.mu.Unlock()
	return c.offset
}

// Close lets go of the bytes that the cursor has not read.
func (c *Cursor) Close() {
	c.stream.mu.Lock()
	defer c.stream.mu.Unlock()
	c.stream.drop(c, ErrClosed)
	c.stream.trim()
}

func (c *Cursor) wake() {
	select {
	case c.ready <- struct{}{}:
	default:
	}
}

func (c *Cursor) tooFarBehind(end int64) bool {
	limit := c.limit()
	return limit > 0 && end-c.offset > limit
}
