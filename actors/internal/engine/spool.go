package engine

import "sync"

const (
	// spoolBatch is how much is gathered for one write.
	spoolBatch = 128 << 10
	// sweepAhead and writersAhead are how many unwritten bytes make the sweep
	// wait, and then the clients that save keys before changing them.
	sweepAhead   = 512 << 10
	writersAhead = 32 << 20
)

// spool carries a snapshot's records from the turns that encode them to the goroutine that writes them.
type spool struct {
	mu       sync.Mutex
	changed  sync.Cond
	records  []byte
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

func (s *spool) awaitRoom(limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.records) >= limit {
		s.changed.Wait()
	}
}

func (s *spool) add(records []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return
	}
	if s.records = append(s.records, records...); len(s.records) >= spoolBatch {
		s.changed.Broadcast()
	}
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
		s.err, s.records = err, nil
	}
	s.changed.Broadcast()
}

// drain passes on records until the spool has finished or failed.
func (s *spool) drain(write func([]byte) error) error {
	var batch []byte
	for {
		s.mu.Lock()
		for len(s.records) < spoolBatch && !s.finished && s.err == nil {
			s.changed.Wait()
		}
		batch, s.records = s.records, batch[:0]
		finished, err := s.finished, s.err
		s.changed.Broadcast()
		s.mu.Unlock()
		if err == nil && len(batch) > 0 {
			if err = write(batch); err != nil {
				s.fail(err)
			}
		}
		if err != nil || finished {
			return err
		}
	}
}
