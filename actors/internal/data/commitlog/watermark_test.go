package commitlog

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func newTestWatermark() (*Watermark, func(bytes int)) {
	stream := NewStream(func() int64 { return 0 })
	return NewWatermark(stream), func(bytes int) { stream.Append(make([]byte, bytes)) }
}

// outcomes is a Waiter that keeps what it is told.
type outcomes []error

func (o *outcomes) Settled(err error) { *o = append(*o, err) }

func watched(t *testing.T, tenure *Tenure, position int64) *outcomes {
	t.Helper()
	told := new(outcomes)
	committed, err := tenure.Watch(position, told)
	require.NoError(t, err)
	require.False(t, committed)
	return told
}

func TestTheSlowestCopyDecidesWhatIsCommitted(t *testing.T) {
	w, write := newTestWatermark()
	tenure := w.Tenure()
	require.Equal(t, Nothing, tenure.Committed(), "until it is known whom to wait for")
	tenure.Require(InSync{Replicas: []string{"a", "b"}})
	write(10)
	told := watched(t, tenure, 10)

	w.SetFile(File{InUse: true, Written: 8})
	w.Acknowledge("a", 10)
	w.Acknowledge("outsider", 1)
	require.Equal(t, Nothing, tenure.Committed())
	w.Acknowledge("b", 5)
	require.EqualValues(t, 5, tenure.Committed())
	tenure.Require(InSync{Replicas: []string{"a"}})
	require.EqualValues(t, 8, tenure.Committed())
	require.Empty(t, *told)
	w.SetFile(File{InUse: true, Written: 10})
	require.Equal(t, outcomes{nil}, *told)

	committed := tenure.Committed()
	w.Unlink("a")
	require.Equal(t, Nothing, w.Acknowledged("a"), "its next link may bring other data")
	require.Equal(t, committed, tenure.Committed())
}

func TestNothingIsCommittedBeforeAllThatAMasterBeganWith(t *testing.T) {
	w, write := newTestWatermark()
	write(10)
	w.Tenure().Require(InSync{Replicas: []string{"a"}})
	w.Acknowledge("a", 9)
	require.Equal(t, Nothing, w.Tenure().Committed())
	w.Acknowledge("a", 10)
	require.EqualValues(t, 10, w.Tenure().Committed())
}

func TestWhenACommitWaitsForASync(t *testing.T) {
	const written, synced = 10, 4
	for _, c := range []struct {
		policy    SyncPolicy
		alone     bool
		committed int64
	}{
		{SyncLater, true, written}, {SyncAuto, false, written}, {SyncAuto, true, synced}, {SyncAlways, false, synced},
	} {
		w, _ := newTestWatermark()
		asked := false
		w.OnSyncWanted = func() { asked = true }
		w.SetFile(File{InUse: true, Written: written, Synced: synced, Policy: c.policy})
		w.Tenure().Require(InSync{Alone: c.alone})
		require.Equal(t, c.committed, w.Tenure().Committed(), "%+v", c)
		require.Equal(t, c.committed == synced, asked, "%+v", c)
		require.Equal(t, c.policy == SyncLater, w.SafeAlone(written), "%+v", c)
	}
}

func TestWhatCannotCommitFails(t *testing.T) {
	for name, end := range map[string]func(*Watermark){
		"the tenure ends":   (*Watermark).EndTenure,
		"the master stalls": func(w *Watermark) { w.Tenure().Stall(true) },
		"the file fails":    func(w *Watermark) { w.SetFile(File{InUse: true, Written: 5, Failed: true}) },
	} {
		w, _ := newTestWatermark()
		tenure := w.Tenure()
		tenure.Require(InSync{Replicas: []string{"a"}})
		w.Acknowledge("a", 5)
		told := watched(t, tenure, 6)
		end(w)
		require.Equal(t, outcomes{ErrUncommitted}, *told, name)
		require.NoError(t, tenure.Await(t.Context(), 5), name)
	}
}

func TestALaterTenureCommitsNothingOfAnEarlierOne(t *testing.T) {
	w, _ := newTestWatermark()
	old := w.Tenure()
	old.Require(InSync{Replicas: []string{"a"}})
	w.EndTenure()
	w.Tenure().Require(InSync{Replicas: []string{"a"}})
	w.Acknowledge("a", 10)
	require.NoError(t, w.Tenure().Await(t.Context(), 10))
	require.ErrorIs(t, old.Await(t.Context(), 10), ErrUncommitted)
}

func TestAFenceStopsAcknowledgements(t *testing.T) {
	w, write := newTestWatermark()
	write(10)
	w.SetFile(File{InUse: true, Written: 8, Policy: SyncAuto})
	require.EqualValues(t, 8, w.Stored())

	require.EqualValues(t, 10, w.Fence())
	require.True(t, w.SyncWanted())
	write(5)
	w.SetFile(File{InUse: true, Written: 15, Policy: SyncAuto})
	require.EqualValues(t, 10, w.Fence(), "a second fence stands where the first does")
	require.EqualValues(t, 10, w.Stored())

	w.Unfence()
	require.False(t, w.SyncWanted())
	require.EqualValues(t, 15, w.Stored())
}
