package replication

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/workers"
)

// resumeAs links a client that has proved to be node, or nobody if that is empty.
func (r rig) resumeAs(t *testing.T, node string) (peer, *feed) {
	replica, conn := newPeer(t)
	f := &feed{handshake: handshake{node: node}, replication: r.Replication, wantedID: "h", wantedOffset: 100}
	r.Workers.Go("feed", func() { f.serve(conn, nil) })
	require.Equal(t, "+CONTINUE", replica.line())
	return replica, f
}

// acknowledge returns once the master has taken it in: it reads the blank line only then.
func (p peer) acknowledge(offset string) {
	p.say("REPLCONF ACK " + offset)
	_, _ = p.Write([]byte("\n"))
}

func (r rig) watermarked() int64 { return r.Data.Watermark.Acknowledged("replica") }

func TestAProvedLinkSpeaksToTheWatermarkUntilItEnds(t *testing.T) {
	r := newRig(t, "master")
	replica, _ := r.resumeAs(t, "replica")
	replica.say("REPLCONF COPY 7")
	replica.acknowledge("-1")
	require.Equal(t, msg.ReplicaLinked{Node: "replica", Copy: 7}, <-r.news)
	require.Equal(t, commitlog.Nothing, r.watermarked())

	end := r.Data.Stream.Append([]byte(pingCommand))
	r.Data.Stream.Notify()
	require.Equal(t, []string{"PING"}, replica.command(), "the stream flows while the replica's files are rewritten")
	replica.acknowledge(decimal(end))
	require.Equal(t, end, r.watermarked())
	require.Equal(t, 1, r.AwaitReplicas(t.Context(), end, 1, false))
	replica.acknowledge("-1")
	require.Equal(t, end, r.watermarked())

	replica.Close()
	require.Equal(t, msg.ReplicaUnlinked{Node: "replica"}, <-r.news)
	require.Equal(t, commitlog.Nothing, r.watermarked())
}

func TestANewerLinkEndsTheOlderFirst(t *testing.T) {
	r := newRig(t, "master")
	older, olderFeed := r.resumeAs(t, "replica")
	older.say("REPLCONF COPY 7")
	older.acknowledge("90")
	newer, _ := r.resumeAs(t, "replica")
	require.Equal(t, commitlog.Nothing, r.watermarked())
	newer.say("REPLCONF COPY 8")
	newer.acknowledge("80")
	require.Equal(t,
		[]msg.Message{msg.ReplicaLinked{Node: "replica", Copy: 7}, msg.ReplicaUnlinked{Node: "replica"}, msg.ReplicaLinked{Node: "replica", Copy: 8}},
		[]msg.Message{<-r.news, <-r.news, <-r.news})
	older.awaitEnd(t)

	require.NoError(t, olderFeed.vouch(100), "an acknowledgement that had been read already")
	olderFeed.end(workers.ErrStopping)
	require.EqualValues(t, 80, r.watermarked())
	require.Empty(t, r.news)
}

func TestABadAcknowledgementEndsTheLink(t *testing.T) {
	for _, commands := range [][]string{
		{"REPLCONF ACK 100"},
		{"REPLCONF COPY x", "REPLCONF ACK 100"},
		{"REPLCONF COPY 7", "REPLCONF ACK 101"},
		{"REPLCONF COPY 7", "REPLCONF ACK x"},
	} {
		r := newRig(t, "master")
		replica, _ := r.resumeAs(t, "replica")
		for _, command := range commands {
			replica.say(command)
		}
		replica.awaitEnd(t)
		require.Equal(t, commitlog.Nothing, r.watermarked(), commands)
		require.Empty(t, r.news, commands)
	}
}

func TestAnUnprovedLinkCountsOnlyForWait(t *testing.T) {
	r := newRig(t, "master")
	client, _ := r.resumeAs(t, "")
	client.say("REPLCONF COPY 7")
	end := r.Data.Stream.Append([]byte(pingCommand))
	client.acknowledge(decimal(end))
	require.Equal(t, 1, r.AwaitReplicas(t.Context(), end, 1, false))
	require.Equal(t, commitlog.Nothing, r.Data.Watermark.Acknowledged(""))
	require.Empty(t, r.news)
}

func TestWaitDoesNotAskAProvedReplica(t *testing.T) {
	r := newRig(t, "master")
	replica, _ := r.resumeAs(t, "replica")
	replica.say("REPLCONF COPY 7")
	replica.acknowledge("90")
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	require.Zero(t, r.AwaitReplicas(ctx, 100, 1, false), "it has applied up to 100, but stored less")
	require.EqualValues(t, 100, r.Data.Stream.Offset())
}

func TestAMasterThatIsUnsureToLeadFeedsNobody(t *testing.T) {
	r := newRig(t, "master")
	replica, _ := r.resumeAs(t, "replica")
	layout := pairLayout("master")
	layout.Recovering = true
	old, next := r.Data.View(), cluster.NewView(layout)
	r.Data.SetView(next)
	r.OnView(old, next)
	replica.awaitEnd(t)
	require.ErrorContains(t, r.cannotFeed(&handshake{}), "NOMASTERLINK")
}
