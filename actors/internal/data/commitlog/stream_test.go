package commitlog_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
)

func size(n int64) func() int64 { return func() int64 { return n } }

func active(retain int64) *commitlog.Stream {
	s := commitlog.NewStream(size(retain))
	s.Activate()
	return s
}

func TestACursorReadsExactlyWhatWasAppended(t *testing.T) {
	s, random := active(1), rand.NewChaCha8([32]byte{})
	cursor, err := s.Open(0, size(0))
	require.NoError(t, err)
	want := make([]byte, 3<<20)
	_, _ = random.Read(want)
	go func() {
		for rest := want; len(rest) > 0; {
			n := min(len(rest), 1+int(random.Uint64()%100_000))
			s.Append(rest[:n])
			s.Notify()
			rest = rest[n:]
		}
	}()
	var got []byte
	for len(got) < len(want) {
		data, err := cursor.Poll()
		require.NoError(t, err)
		if len(data) == 0 {
			<-cursor.Ready()
		}
		got = append(got, data...)
	}
	require.Equal(t, want, got)
}

func TestTheBacklogIsBoundedAndDropsACursorPastItsLimit(t *testing.T) {
	s := active(100_000)
	slow, err := s.Open(0, size(500_000))
	require.NoError(t, err)
	s.Append(make([]byte, 400_000))
	require.Zero(t, s.Oldest(), "the cursor keeps what it has not read")
	end := s.Append(make([]byte, 400_000))
	_, err = slow.Poll()
	require.ErrorIs(t, err, commitlog.ErrBehind)
	require.Less(t, end-s.Oldest(), int64(300_000))
	_, err = s.Open(end-100_000, size(0))
	require.NoError(t, err)
	for _, offset := range []int64{0, end + 1} {
		_, err = s.Open(offset, size(0))
		require.ErrorIs(t, err, commitlog.ErrNotCovered)
	}
}

func TestBranchingRemembersWhereHistoriesPart(t *testing.T) {
	s := active(10)
	s.Restart("old", 100)
	s.Append([]byte("abc"))
	s.Branch("new")
	history, offset := s.Position()
	require.Equal(t, commitlog.History{ID: "new", PreviousID: "old", PreviousOffset: 103}, history)
	require.EqualValues(t, 103, offset)
}

func TestTheGateOpensOnlyWhenEveryHoldIsReleased(t *testing.T) {
	g := commitlog.NewGate(func() {})
	first, second := g.Close(commitlog.Writes), g.Close(commitlog.Writes)
	reopened := g.Reopened(commitlog.Writes)
	first()
	first()
	require.Equal(t, commitlog.Writes, g.Closed())
	second()
	<-reopened
	require.Zero(t, g.Closed())
	require.Nil(t, g.Reopened(commitlog.Writes))
}

func TestTrimFreesWhatWasReadAfterTheLastWrite(t *testing.T) {
	s := commitlog.NewStream(func() int64 { return 0 })
	s.Activate()
	c, err := s.Open(0, func() int64 { return 0 })
	require.NoError(t, err)
	end := s.Append(make([]byte, 1<<20))
	for s.Trim(); c.Offset() < end; {
		require.Zero(t, s.Oldest())
		_, err := c.Poll()
		require.NoError(t, err)
	}
	s.Trim()
	require.Greater(t, s.Oldest(), end/2)
}

func TestAnAdoptedBufferIsReadInOrderAndNeverWrittenTo(t *testing.T) {
	s := commitlog.NewStream(func() int64 { return 100_000 })
	s.Activate()
	c, err := s.Open(0, func() int64 { return 0 })
	require.NoError(t, err)
	large := bytes.Repeat([]byte("0123456"), 100_000)
	want := slices.Concat([]byte("ab"), large, []byte("c"))
	s.Append([]byte("a"))
	require.EqualValues(t, len(want), s.Adopt(0, []byte("b"), nil, large, []byte("c")))
	var got []byte
	for len(got) < len(want) {
		data, err := c.Poll()
		require.NoError(t, err)
		got = append(got, data...)
		s.Append(make([]byte, 64<<10)) // It takes the place of a chunk that has been read.
	}
	require.True(t, bytes.HasPrefix(got, want))
	require.True(t, bytes.Equal(want[2:len(want)-1], large))
}
