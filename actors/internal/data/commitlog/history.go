package commitlog

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
)

// Why a replica cannot resume, besides ErrNotCovered.
var (
	ErrOtherHistory = errors.New("its data is of another history")
	ErrDiverged     = errors.New("it has writes that this node never got")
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

// CanResume returns nil if a replica whose data stands at offset of the history
// id needs only the rest of this stream, and otherwise says why it needs a full sync.
func (s *Stream) CanResume(id string, offset int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.canResume(id, offset)
}

func (s *Stream) canResume(id string, offset int64) error {
	shared := s.offset
	switch {
	case id == s.history.ID:
	case id == s.history.PreviousID && id != "":
		shared = s.history.PreviousOffset
	default:
		return ErrOtherHistory
	}
	if offset > shared {
		return ErrDiverged
	}
	return s.covers(offset)
}

// Resume is CanResume and Open in one step, so that the data cannot be replaced
// between them. It also returns the id under which the replica goes on.
func (s *Stream) Resume(id string, offset int64, limit func() int64) (c *Cursor, nextID string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.canResume(id, offset); err != nil {
		return nil, "", err
	}
	return s.open(offset, limit), s.history.ID, nil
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
