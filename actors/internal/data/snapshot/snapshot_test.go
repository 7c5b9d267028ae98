package snapshot_test

import (
	"bufio"
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/datatest"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/keyspace/rdb"
)

func TestASnapshotThatAStopCutsShortFails(t *testing.T) {
	p := datatest.New(t)
	datatest.Do(p.NewRunner(), "SET k 1")
	cut, err := p.Snapshots.Take(snapshot.Options{Format: rdb.Format{Usual: rdb.Version11}})
	require.NoError(t, err)
	defer cut.Close()
	p.Workers.Stop()
	require.ErrorIs(t, cut.WriteRDB(t.Context(), new(bytes.Buffer)), workers.ErrStopping)
}

func TestOverlappingSnapshotsHoldTheirCutAndTheStreamTheRest(t *testing.T) {
	p, random := datatest.New(t), rand.New(rand.NewPCG(1, 1))
	r := p.NewRunner()
	write := func(count int) {
		for range count {
			tag, a, b := random.IntN(3), random.IntN(600), random.IntN(600)
			formats := []string{"APPEND {%d}%d %d", "SET {%d}%d %d", "DEL {%d}%d {%[1]d}%[3]d", "RENAME {%d}%d {%[1]d}%[3]d"}
			datatest.Do(r, fmt.Sprintf(formats[random.IntN(len(formats))], tag, a, b))
		}
	}
	type saved struct {
		cut    *snapshot.Snapshot
		data   map[string]string
		stream *commitlog.Cursor
		file   bytes.Buffer
	}
	for range 3 { // Later rounds would trip over marks that earlier ones left.
		var cuts []*saved
		for range 2 {
			write(1000)
			cut, err := p.Snapshots.Take(snapshot.Options{Format: rdb.Format{Usual: rdb.Version11}, Record: true})
			require.NoError(t, err)
			stream, err := p.Stream.Open(cut.Offset, func() int64 { return 0 })
			require.NoError(t, err)
			cuts = append(cuts, &saved{cut: cut, data: p.Contents(), stream: stream})
		}
		var saving sync.WaitGroup
		for _, c := range cuts {
			saving.Go(func() {
				defer c.cut.Close()
				if err := c.cut.WriteRDB(t.Context(), &c.file); err != nil {
					t.Error(err)
				}
			})
		}
		write(1000)
		saving.Wait()
		for _, c := range cuts {
			copied := datatest.New(t)
			staged, err := copied.Snapshots.Load(bufio.NewReader(&c.file), nil)
			require.NoError(t, err)
			require.NoError(t, copied.NewRunner().Install(staged, nil))
			require.True(t, maps.Equal(c.data, copied.Contents()), "the snapshot is the data at its cut")
			var rest []byte
			for data, _ := c.stream.Poll(); len(data) > 0; data, _ = c.stream.Poll() {
				rest = append(rest, data...)
			}
			_, err = copied.Exec.NewApplier(exec.FromFile).Apply(t.Context(), rest)
			require.NoError(t, err)
			require.True(t, maps.Equal(p.Contents(), copied.Contents()), "the stream leads on from it")
		}
	}
}
