package capture_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
	"github.com/troupekv/troupe/transport/resp"
)

const patience, poll = time.Minute, 5 * time.Millisecond

// outside is a NATS server with JetStream.
type outside struct {
	*testing.T
	url string
	jetstream.JetStream
}

func startOutside(t *testing.T) outside {
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	require.NoError(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	require.True(t, s.ReadyForConnections(patience))
	conn, err := nats.Connect(s.ClientURL())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return outside{t, s.ClientURL(), js}
}

func (o outside) createStream() jetstream.Stream {
	stream, err := o.CreateStream(o.Context(), jetstream.StreamConfig{Name: "changes", Subjects: []string{"troupe.changes.*"}, Storage: jetstream.MemoryStorage, Duplicates: time.Hour})
	require.NoError(o, err)
	return stream
}

// stored waits until the cluster has delivered everything, and returns the stream's messages.
func (o outside) stored(c *testcluster.Cluster, stream jetstream.Stream) (messages []*jetstream.RawStreamMsg) {
	for _, n := range c.Masters() {
		require.Eventually(o, func() bool { return n.Info("feed_backlog_bytes") == "0" }, patience, poll)
	}
	info, err := stream.Info(o.Context())
	require.NoError(o, err)
	for sequence := range info.State.LastSeq {
		message, err := stream.GetMsg(o.Context(), sequence+1)
		require.NoError(o, err)
		messages = append(messages, message)
	}
	return messages
}

func TestWritesWaitForTheStreamAndALongOneComesInParts(t *testing.T) {
	o := startOutside(t)
	c := testcluster.Start(t, testcluster.Options{Config: map[string]string{"capture-nats-url": o.url, "appendonly": "yes"}})
	node, long := c.Nodes()[0], strings.Repeat("v", 1500<<10)
	for _, value := range []string{"short", long} {
		_, err := node.Do("SET", "k", value)
		require.NoError(t, err)
	}
	require.Eventually(t, func() bool { return strings.Contains(node.Info("capture_error"), "no stream has stored") }, patience, poll)
	node.Kill()
	node.Restart()
	c.Settle()

	messages := o.stored(c, o.createStream())
	require.Len(t, messages, 3)
	assert.Equal(t, "troupe.changes.7629", messages[0].Subject)
	assert.Equal(t, "0", messages[0].Header.Get("Troupe-Database"))
	assert.Equal(t, resp.AppendCommand(nil, "SET", "k", "short"), messages[0].Data)
	assert.Equal(t, "2/2", messages[2].Header.Get("Troupe-Part"))
	assert.Equal(t, resp.AppendCommand(nil, "SET", "k", long), append(messages[1].Data, messages[2].Data...))
	assert.Empty(t, node.Info("capture_error"))
}

func TestTheErrorEndsWithoutAWriteOnceTheServerIsBack(t *testing.T) {
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, Authorization: "old"})
	require.NoError(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	require.True(t, s.ReadyForConnections(patience))
	node := testcluster.Start(t, testcluster.Options{Config: map[string]string{"capture-nats-url": "nats://new@" + s.Addr().String()}}).Nodes()[0]
	require.Eventually(t, func() bool { return strings.Contains(node.Info("capture_error"), "cannot connect") }, patience, poll)

	require.NoError(t, s.ReloadOptions(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, Authorization: "new"}))
	require.Eventually(t, func() bool { return node.Info("capture_error") == "" }, patience, poll)
}
