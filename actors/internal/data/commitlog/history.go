package commitlog

import (
	"crypto/rand"
	"encoding/hex"
)

// History names the sequence of writes that a stream belongs to. Two nodes
// with the same ID and offset hold the same data.
type History struct {
	ID string
	// PreviousID, if set, names the history that this one shares up to PreviousOffset.
	PreviousID     string
	PreviousOffset int64
}

// NewID returns a random replication id.
func NewID() string {
	var id [20]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return hex.EncodeToString(id[:])
}

// Position returns the history and the offset of the stream's end.
func (s *Stream) Position() (History, int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.history, s.offset
}

// Branch continues the stream under another id and remembers the old one, as
// a promoted replica does so that its siblings can resume.
func (s *Stream) Branch(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id != s.history.ID {
		s.history = History{ID: id, PreviousID: s.history.ID, PreviousOffset: s.offset}
	}
}

// Disown continues the stream under another id and forgets all earlier ones,
// so that no replica can resume.
func (s *Stream) Disown(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history = History{ID: id}
}
