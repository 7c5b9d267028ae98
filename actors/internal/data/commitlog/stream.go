package commitlog

import (
	"slices"
	"sync"
	"sync/atomic"
)

const chunkSize = 64 << 10

// Stream is the node's history of writes, as commands. It keeps the newest
// bytes for partial resyncs, and older ones for as long as a Cursor needs them.
//
// An offset counts the bytes written before a point. The stream starts
// inactive: nothing is recorded, and the offset stands still.
type Stream struct {
	// OnRestart, if set before the node serves, is called at the start of each Restart.
	OnRestart func()

	retain func() int64
	active atomic.Bool
	// waiting is set while some cursor sleeps.
	waiting atomic.Bool
	_       [64]byte

	mu         sync.Mutex
	offset     int64
	selection  selection
	head, tail *chunk
	spare      *chunk
	cursors    []*Cursor
	history    History
}

// A chunk is filled up to the stream's offset. It has no count of its own,
// which would be one more cache line for writers to pass between their cores.
type chunk struct {
	next  *chunk
	start int64
	data  []byte
	// abandoned chunks may still be read by a dropped cursor, or are part of an adopted buffer, so they are not reused.
	abandoned bool
}

func (c *chunk) end() int64 { return c.start + int64(len(c.data)) }

// NewStream returns an inactive stream with a new history, which keeps at least retain() bytes.
func NewStream(retain func() int64) *Stream {
	first := &chunk{}
	return &Stream{retain: retain, head: first, tail: first, history: History{ID: NewID()}}
}

// Active reports whether writes are recorded.
func (s *Stream) Active() bool { return s.active.Load() }

// Activate starts recording. Call it under an exclusive gate. Until then an
// offset says nothing of the data, and must not be saved or sent with it.
func (s *Stream) Activate() { s.active.Store(true) }

// Restart activates the stream at a position that came with new data, and
// drops its bytes and its cursors.
func (s *Stream) Restart(id string, offset int64) {
	if s.OnRestart != nil {
		s.OnRestart()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.cursors) > 0 {
		s.drop(s.cursors[0], ErrRestarted)
	}
	s.head = &chunk{start: offset}
	s.tail, s.offset, s.history, s.selection = s.head, offset, History{ID: id}, selection{}
	s.active.Store(true)
}

// Offset is the offset of the stream's end.
func (s *Stream) Offset() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.offset
}

// Oldest is the lowest offset at which a cursor can open.
func (s *Stream) Oldest() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.head.start
}

// Append records whole commands and returns the offset after them. Cursors
// learn of them at the next Notify, so that a batch wakes them once.
func (s *Stream) Append(commands []byte) int64 { return s.AppendIn(AnyDatabase, commands) }

// AppendIn is Append for commands that must run in a database, and leave it selected.
func (s *Stream) AppendIn(database int, commands []byte) int64 {
	s.mu.Lock()
	if s.selection.lacks(database) {
		s.appendSelect(database)
	}
	s.write(commands)
	offset := s.offset
	s.mu.Unlock()
	return offset
}

func (s *Stream) write(data []byte) {
	for data = s.fill(data); len(data) > 0; data = s.fill(data) {
		s.grow()
	}
}

// Adopt is AppendIn for parts that nobody will write to again. It copies only the newest bytes,
// which the backlog keeps, so that a large part's memory is free once the cursors have read it.
func (s *Stream) Adopt(database int, parts ...[]byte) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.selection.lacks(database) {
		s.appendSelect(database)
	}
	for _, part := range parts {
		for part = s.fill(part); int64(len(part))-chunkSize > s.retain(); part = part[chunkSize:] {
			s.link(&chunk{data: part[:chunkSize], abandoned: true})
			s.offset += chunkSize
		}
		for ; len(part) > 0; part = s.fill(part) {
			s.grow()
		}
	}
	return s.offset
}

// fill copies what the last chunk has room for, and returns the rest.
func (s *Stream) fill(data []byte) []byte {
	n := copy(s.tail.data[s.offset-s.tail.start:], data)
	s.offset += int64(n)
	return data[n:]
}

// Notify wakes the cursors that wait for bytes.
func (s *Stream) Notify() {
	if !s.waiting.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting.Store(false)
	for _, c := range s.cursors {
		c.wake()
	}
}

func (s *Stream) grow() {
	s.trim()
	next := s.spare
	if next == nil {
		next = &chunk{data: make([]byte, chunkSize)}
	}
	s.spare = nil
	s.link(next)
}

func (s *Stream) link(next *chunk) {
	next.next, next.start = nil, s.offset
	s.tail.next, s.tail = next, next
}

// Trim frees what the cursors have read since the last write, which would otherwise stay until the next.
func (s *Stream) Trim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trim()
}

// trim frees the chunks that neither the backlog nor a cursor within its limit needs.
func (s *Stream) trim() {
	end := s.offset
	keep := end - s.retain()
	for i := len(s.cursors) - 1; i >= 0; i-- {
		if c := s.cursors[i]; c.offset < end-s.retain() && c.tooFarBehind(end) {
			s.drop(c, ErrBehind)
		} else {
			keep = min(keep, c.chunk.start)
		}
	}
	for s.head != s.tail && s.head.end() <= keep && !s.pinned(s.head) {
		freed := s.head
		s.head, freed.next = freed.next, nil
		if !freed.abandoned && cap(freed.data) > 0 {
			s.spare = freed
		}
	}
}

// pinned matters for the empty first chunk, which offsets alone would free.
func (s *Stream) pinned(ch *chunk) bool {
	return slices.ContainsFunc(s.cursors, func(c *Cursor) bool { return c.chunk == ch })
}

func (s *Stream) drop(c *Cursor, cause error) {
	if c.err != nil {
		return
	}
	c.err, c.chunk.abandoned = cause, true
	c.chunk = nil
	s.cursors = slices.DeleteFunc(s.cursors, func(other *Cursor) bool { return other == c })
	close(c.dropped)
}
