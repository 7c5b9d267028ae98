package commitlog

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAPrefixOfTheStreamResumes(t *testing.T) {
	s := NewStream(func() int64 { return 1 << 20 })
	history, _ := s.Position()
	require.ErrorIs(t, s.CanResume(history.ID, 0), ErrNotCovered, "an inactive stream's offset says nothing of the data")

	s.Restart("old", 100)
	require.ErrorIs(t, s.CanResume("", 100), ErrOtherHistory)
	s.Append(make([]byte, 10))
	s.Branch("new")
	s.Append(make([]byte, 10))
	for _, c := range []struct {
		id     string
		offset int64
		want   error
	}{
		{"new", 100, nil}, {"new", 120, nil}, {"new", 121, ErrDiverged}, {"new", 99, ErrNotCovered},
		{"old", 100, nil}, {"old", 110, nil}, {"old", 111, ErrDiverged}, {"old", 99, ErrNotCovered},
		{"other", 110, ErrOtherHistory},
	} {
		require.Equal(t, c.want, s.CanResume(c.id, c.offset), "%s at %d", c.id, c.offset)
	}

	cursor, id, err := s.Resume("old", 110, func() int64 { return 0 })
	require.NoError(t, err)
	require.Equal(t, "new", id)
	require.EqualValues(t, 110, cursor.Offset())

	s.Disown("newest")
	_, _, err = s.Resume("new", 120, func() int64 { return 0 })
	require.ErrorIs(t, err, ErrOtherHistory)
}
