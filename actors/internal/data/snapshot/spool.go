package snapshot

import "sync"

const (
	// spoolChunk is how much is gathered for one write.
	spoolChunk = 128 << 10
	// sweepAhead is how many unwritten chunks make the sweep wait.
	sweepAhead = 4
)

// spool carries a snapshot's records from the turns that encode them to the goroutine that writes them.
//
// Adding never waits, since a turn must not depend on a disk or a peer. The
// sweep waits between its turns. Writers add each key at most once, so the
// spool never holds more than the data of the cut, which is a fork's bound too.
type spool struct {
	mu      sync.Mutex
	changed sync.Cond
	// ready can be written. While a large value is on its way into it, other records wait in held.
	ready, held [][]byte
	inValue     bool
	spare       [][]byte
	// large holds the values that the sweep has yet to encode.
	large    []largeValue
	finished bool
	err      error
}

func newSpool() *spool {
	s := &spool{}
	s.changed.L = &s.mu
	return s
}

func (s *spool) open() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err == nil
}

// awaitRoom must not be called from a turn.
func (s *spool) awaitRoom() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.ready) > sweepAhead {
		s.changed.Wait()
	}
}

// add takes whole records.
func (s *spool) add(records []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inValue {
		s.fill(&s.held, records)
	} else {
		s.fill(&s.ready, records)
	}
}

func (s *spool) addLarge(value largeValue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.large = append(s.large, value)
}

// nextLarge ends the record of the last large value, and begins that of the next if there is one.
func (s *spool) nextLarge() (value largeValue, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.held) > 0 {
		s.ready, s.held = append(s.ready, s.held...), nil
		s.changed.Broadcast()
	}
	if s.inValue = len(s.large) > 0; s.inValue {
		value, s.large[0] = s.large[0], largeValue{}
		s.large = s.large[1:]
	}
	return value, s.inValue
}

// addPart takes part of the record that nextLarge has begun.
func (s *spool) addPart(part []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fill(&s.ready, part)
	return s.err
}

func (s *spool) fill(chunks *[][]byte, data []byte) {
	for len(data) > 0 && s.err == nil {
		if len(*chunks) == 0 || len((*chunks)[len(*chunks)-1]) == spoolChunk {
			*chunks = append(*chunks, s.emptyChunk())
			s.changed.Broadcast()
		}
		last := &(*chunks)[len(*chunks)-1]
		n := min(len(data), spoolChunk-len(*last))
		*last, data = append(*last, data[:n]...), data[n:]
	}
}

func (s *spool) emptyChunk() (chunk []byte) {
	if last := len(s.spare) - 1; last >= 0 {
		chunk, s.spare = s.spare[last], s.spare[:last]
		return chunk[:0]
	}
	return make([]byte, 0, spoolChunk)
}

func (s *spool) finish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = true
	s.changed.Broadcast()
}

func (s *spool) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err, s.ready, s.held = err, nil, nil
	}
	s.changed.Broadcast()
}

// drain passes on bytes until the spool has finished or failed.
func (s *spool) drain(write func([]byte) error) error {
	chunk, err := s.take(nil)
	for ; chunk != nil; chunk, err = s.take(chunk) {
		if err := write(chunk); err != nil {
			s.fail(err)
			return err
		}
	}
	return err
}

// take exchanges a chunk that has been written for the next, which is nil at the end.
func (s *spool) take(written []byte) (next []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if written != nil && len(s.spare) < 2*sweepAhead {
		s.spare = append(s.spare, written)
	}
	// The last chunk is still being filled.
	for len(s.ready) < 2 && !s.finished && s.err == nil {
		s.changed.Wait()
	}
	if len(s.ready) > 0 {
		next, s.ready[0] = s.ready[0], nil
		s.ready = s.ready[1:]
		s.changed.Broadcast()
	}
	return next, s.err
}
