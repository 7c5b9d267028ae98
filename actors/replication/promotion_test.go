package replication

import (
	"bufio"
	"bytes"
	"context"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/keyspace/rdb"
)

func TestAReplicaThatIsPromotedAtTheEndOfAFullSyncKeepsItsData(t *testing.T) {
	r := newRig(t, "replica")
	cut, err := r.Data.Snapshots.Take(snapshot.Options{Format: rdb.Own()})
	require.NoError(t, err)
	sent := bytes.NewBufferString("$0\r\n")
	require.NoError(t, cut.WriteRDB(t.Context(), sent))
	cut.Close()

	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	r.Room = func() int64 { return math.MaxInt64 }
	r.RenewCopy = func() error {
		cancel(errRoleChanged)
		return nil
	}
	ours, theirs := newPeer(t)
	ours.Close()
	l := &link{replication: r.Replication, born: time.Now()}
	l.attach(theirs)
	l.in = bufio.NewReader(sent)
	assert.Equal(t, errRoleChanged, l.receiveSnapshot(ctx, "emptied", 0))
	history, offset := r.Data.Stream.Position()
	assert.Equal(t, "h", history.ID)
	assert.EqualValues(t, 100, offset)
}

func TestAReplicaThatIsPromotedDuringTheSwapCommitsByItsNewOffset(t *testing.T) {
	r := newRig(t, "replica")
	r.RenewCopy = func() error { return nil }
	watermark, inSync := r.Data.Watermark, commitlog.InSync{Replicas: []string{"other"}}
	r.Data.Stream.OnRestart = func() { watermark.Tenure().Require(inSync) }
	require.NoError(t, r.replaceData(t.Context(), r.Data.Exec.NewRunner(exec.Client{}), r.Data.Snapshots.Empty(), "other", 10))

	watermark.Tenure().Require(inSync)
	watermark.Acknowledge("other", 10)
	assert.EqualValues(t, 10, watermark.Tenure().Committed())
}
