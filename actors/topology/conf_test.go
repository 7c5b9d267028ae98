package topology

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

func id(c string) string { return strings.Repeat(c, bus.IDLen) }

func open(conf string) (*Machine, error) {
	return New(msg.Env{
		Config: msg.Config{NodeTimeout: time.Second, Name: "first", Announce: cluster.Address{Port: 6379, BusPort: 16379, Hostname: "a.example"}},
		Log:    hclog.NewNullLogger(), Rand: rand.New(rand.NewPCG(1, 2)),
		Replication: func() msg.Replication { return msg.Replication{} },
	}, time.Unix(1_700_000_000, 0), []byte(conf))
}

func fixture(t testing.TB) string { return testdata(t, "nodes.conf") }

func testdata(t testing.TB, name string) string {
	text, err := os.ReadFile("../internal/cluster/nodesconf/testdata/" + name)
	require.NoError(t, err)
	return string(text)
}

func TestTheStoredFormatIsReadAndWrittenUnchanged(t *testing.T) {
	m, err := open(fixture(t))
	require.NoError(t, err)
	require.Equal(t, fixture(t), string(m.encode()))

	view := m.View()
	require.Equal(t, id("a"), view.Myself().ID)
	require.Equal(t, id("b"), view.Owner(5461).ID)
	require.True(t, view.Serves(5462))
	require.Equal(t, id("b"), view.MigratingTo(5).ID)
	require.Equal(t, id("b"), view.ImportingFrom(9000).ID)
	require.Equal(t, cluster.Address{IP: "2001:db8::3", Port: 6379, BusPort: 17000}, view.Node(id("c")).Address)
	require.Equal(t, "10.0.0.2:6380", view.Node(id("b")).Redirect(true, false))
	require.Equal(t, []bus.Member{{Node: id("a"), Copy: 0x1f}, {Node: id("c"), Copy: 0x2e}}, m.records.own().Members)
	require.True(t, view.Node(id("c")).Is(cluster.InSync))
	require.True(t, view.Node(id("b")).Is(cluster.Unguarded))
	require.True(t, view.Node(id("d")).Is(cluster.Foreign))
}

func TestTheFilesOfTheFirstReleaseAreRead(t *testing.T) {
	released := strings.TrimSuffix(testdata(t, "nodes-0.1.conf"), "\n")
	nodes, _, _ := strings.Cut(released, " servedHistory")
	for _, variables := range []string{"", " backed " + id("d") + ":" + id("2") + ":8", " overruled " + id("b") + ":0-9"} {
		m, err := open(released + variables + "\n")
		require.NoError(t, err)
		require.Equal(t, nodes+" format 2 servedHistory "+id("e")+" foreign "+id("b")+" foreign "+id("c")+" foreign "+id("d")+"\n", string(m.encode()))
	}
}

func TestClusterNodesHasTheFormatOfRedis(t *testing.T) {
	m, err := open(fixture(t))
	require.NoError(t, err)
	text, err := m.presenter.listNodes(msg.ListNodes{})
	require.NoError(t, err)
	require.Equal(t, []string{
		id("a") + " 10.0.0.1:6379@16379,a.example myself,master - 0 0 7 connected 0-5460 5462 [5->-" + id("b") + "] [9000-<-" + id("b") + "]",
		id("b") + " 10.0.0.2:6379@16379 master - 0 0 2 disconnected 5461 5463-16383",
		id("c") + " 2001:db8::3:6379@17000 slave,nofailover " + id("a") + " 0 0 7 disconnected",
		id("d") + " :0@0 slave,noaddr " + id("b") + " 0 0 2 disconnected",
		"",
	}, strings.Split(text, "\n"))
}

func TestTheFilesOfOtherServersAreRead(t *testing.T) {
	for _, address := range []string{"10.0.0.2:7000", "10.0.0.2:7000@17000", "10.0.0.2:7000@17000,,tls-port=0,client-ipv4=1.2.3.4,shard-id=" + id("2")} {
		m, err := open(id("b") + " " + address + " master,fail - 5 6 3 connected 0-16383\n" +
			id("c") + " 10.0.0.3:7000@17000 handshake - 0 0 0 disconnected\n" +
			id("a") + " :0@0 myself,slave " + id("b") + " 0 0 3 connected\nvars currentEpoch 2 lastVoteEpoch 0\n")
		require.NoError(t, err)
		require.Len(t, m.View().Nodes(), 2)
		require.Equal(t, cluster.Address{IP: "10.0.0.2", Port: 7000, BusPort: 17000}, m.View().MyMaster().Address)
		require.False(t, m.View().MyMaster().Is(cluster.Failed))
		require.EqualValues(t, 3, m.View().CurrentEpoch())
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(fixture(f))
	f.Add(testdata(f, "nodes-0.1.conf"))
	f.Fuzz(func(t *testing.T, conf string) {
		m, err := open(conf)
		if err != nil {
			return
		}
		m.Flush(m.now)
		again, err := open(string(m.encode()))
		require.NoError(t, err)
		require.Equal(t, m.View().Ranges(), again.View().Ranges())
	})
}

// FuzzPackets has known peers say anything. The node must survive, and be able to start again.
func FuzzPackets(f *testing.F) {
	header := bus.Header{Sender: id("b"), CurrentEpoch: 10, ConfigEpoch: 10, Slots: &bus.Slots{1}, BusPort: 16379, ReadsExtensions: true}
	header.Troupe = bus.Troupe{Marks: bus.IsTroupe | bus.KeepsRecords}
	replica := header
	replica.Sender, replica.MasterID, replica.ForceAck = id("c"), id("a"), true
	for _, m := range []bus.Message{
		{Type: bus.Ping, Header: header, Gossip: []bus.Gossip{{ID: id("f"), IP: "10.0.0.9"}}, Extensions: bus.Extensions{Forgotten: []bus.Ban{{ID: id("d"), Seconds: 5}}}},
		{Type: bus.Update, Header: header, About: id("c"), AboutEpoch: 11, AboutSlots: header.Slots},
		{Type: bus.Fail, Header: header, About: id("c")},
		{Type: bus.AuthRequest, Header: replica},
		{Type: bus.ManualStart, Header: replica},
		{Type: bus.Ping, Header: replica, Extensions: bus.Extensions{ShardID: id("1"), Copy: 1, Registers: []bus.Register{{
			Shard: id("1"), Promised: bus.Ballot{Term: 9, Node: id("c")},
			Record: &bus.Record{Ballot: bus.Ballot{Term: 9, Node: id("c")}, Master: id("c"), Members: []bus.Member{{Node: id("c"), Copy: 1}}, Voters: []string{id("a")}},
		}}}},
	} {
		f.Add(m.Encode(), (&bus.Message{Type: bus.Pong, Header: replica}).Encode())
	}
	conf := fixture(f)
	f.Fuzz(func(t *testing.T, first, second []byte) {
		m, err := open(conf)
		require.NoError(t, err)
		for i, frame := range [][]byte{first, second} {
			if packet, err := bus.Decode(frame); err == nil {
				link := msg.LinkID(-1 - i)
				m.Step(m.now, msg.LinkUp{Link: link, LocalIP: "10.0.0.1", RemoteIP: "10.0.0.2"})
				m.Step(m.now, msg.Packet{Link: link, Message: packet})
				m.Flush(m.now)
			}
		}
		_, err = open(string(m.encode()))
		require.NoError(t, err)
	})
}
