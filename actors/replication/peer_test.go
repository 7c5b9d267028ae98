package replication

import (
	"bufio"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/plugins/setting"
	"github.com/troupekv/troupe/transport/resp"
)

var testKey = cluster.LinkKey{1}

// rig is the actor without a node, for tests that play the other end of its link.
type rig struct {
	*Replication
	news chan msg.Message
}

// newRig returns the node "master" or "replica" of a shard of those two, at offset 100 of the history "h".
func newRig(t *testing.T, myself string) rig {
	backlog, background := setting.NewInt(1<<20, 0, 1<<20), workers.New(func(err error) { t.Error(err) })
	e := data.New(exec.Options{}, backlog.Get, background)
	t.Cleanup(e.Close)
	e.SetView(cluster.NewView(pairLayout(myself)))
	e.Stream.Restart("h", 100)
	news := make(chan msg.Message, 16)
	r := New(Options{
		Data: e, Logger: hclog.NewNullLogger(), BacklogSize: backlog, Workers: background, Tell: func(m msg.Message) { news <- m },
		MasterAddr: func(*cluster.Node) string { return "" },
		LagLimit:   func() (hard, soft int64, softFor time.Duration) { return 0, 0, 0 },
	})
	r.mailbox.RegisterHandlers(invoker{r: r}, nil)
	t.Cleanup(r.Close)
	return rig{r, news}
}

func pairLayout(myself string) cluster.Layout {
	nodes := []*cluster.Node{
		{ID: "master", Flags: cluster.Master, LinkKey: testKey},
		{ID: "replica", Flags: cluster.Replica, MasterID: "master", LinkKey: testKey},
	}
	nodes[slices.IndexFunc(nodes, func(n *cluster.Node) bool { return n.ID == myself })].Flags |= cluster.Myself
	return cluster.Layout{Nodes: nodes}
}

// invoker runs the actor's turns without an actor system.
type invoker struct {
	actor.MessageInvoker
	r *Replication
}

type turn struct {
	actor.Context
	message any
}

func (t turn) Message() any { return t.message }

func (i invoker) InvokeUserMessage(message any) { i.r.Receive(turn{message: message}) }

// peer is the test's end of a link.
type peer struct {
	net.Conn
	in *bufio.Reader
}

func newPeer(t *testing.T) (ours peer, theirs net.Conn) {
	conn, theirs := net.Pipe()
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() { conn.Close() })
	return peer{conn, bufio.NewReader(conn)}, theirs
}

func (p peer) line() string {
	line, _ := p.in.ReadString('\n')
	return strings.TrimSpace(line)
}

// command returns the words of the next command, or none if the link has ended.
func (p peer) command() []string {
	count, _ := strconv.Atoi(strings.TrimPrefix(p.line(), "*"))
	words := make([]string, count)
	for i := range words {
		p.line()
		words[i] = p.line()
	}
	return words
}

// say ignores errors: a test learns from awaitEnd that the link has ended.
func (p peer) say(command string) {
	_, _ = p.Write(resp.AppendCommand(nil, strings.Fields(command)...))
}

func (p peer) awaitEnd(t *testing.T) {
	_, err := io.Copy(io.Discard, p.in)
	require.NoError(t, err)
}
