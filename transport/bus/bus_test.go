package bus_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/transport/bus"
)

func id(c string) string { return strings.Repeat(c, bus.IDLen) }

func samples() []*bus.Message {
	slots := &bus.Slots{0: 0b101, 255: 1 << 63}
	bare := bus.Header{Sender: id("a"), CurrentEpoch: 9, ConfigEpoch: 7, Offset: 1 << 40, Port: 6379, BusPort: 16379, Flags: bus.Master | bus.Myself}
	plain := bare
	plain.Slots = slots
	rich := plain
	rich.MasterID, rich.IP, rich.OtherPort = id("b"), "2001:db8::1", 6380
	rich.ClusterDown, rich.Paused, rich.ForceAck, rich.ReadsExtensions = true, true, true, true
	rich.Troupe = bus.Troupe{Marks: bus.IsTroupe | bus.Unfit, Run: 1, Seq: 2, Echo: 3, Roster: 4, Promise: 15 * time.Second}
	return []*bus.Message{
		{Type: bus.Ping, Header: plain, Gossip: []bus.Gossip{{ID: id("c"), IP: "10.0.0.1", PingSent: 1, PongReceived: 2, Port: 3, OtherPort: 4, BusPort: 5, Flags: bus.Failed}}},
		{Type: bus.Pong, Header: rich, Extensions: bus.Extensions{
			Hostname: "8.chars.", Name: "n", ShardID: id("d"), Forgotten: []bus.Ban{{ID: id("e"), Seconds: 60}}, Unbanned: []string{id("f")},
			Moves: []bus.Move{{Slot: 16383, Importing: true, Peer: id("1")}}, History: id("2"), PreviousHistory: id("3"),
		}},
		{Type: bus.Fail, Header: plain, About: id("c")},
		{Type: bus.Update, Header: plain, About: id("c"), AboutEpoch: 8, AboutSlots: slots},
		{Type: bus.AuthRequest, Header: rich},
		{Type: bus.Publish, Header: bare, Channel: []byte("news"), Payload: []byte("hello")},
		{Type: bus.PublishShard, Header: bare, Channel: []byte{}, Payload: []byte{}},
		{Type: bus.Module, Header: bare, ModuleID: 5, Payload: []byte("x")},
		{Type: bus.Publish, Brief: true, Header: bus.Header{Sender: id("a")}, Channel: []byte("news"), Payload: []byte("hello")},
		{Type: bus.AuthAck, Header: rich},
		{Type: bus.Ping, Header: rich, Extensions: bus.Extensions{Copy: 7, PreviousOffset: 8, LinkKey: [16]byte{1, 15: 2}, PublicKey: [32]byte{3, 31: 4}, Registers: []bus.Register{
			{Shard: id("4")},
			{Shard: id("5"), Promised: bus.Ballot{Generation: 1, Term: 3, Node: id("b")}, Record: &bus.Record{
				Ballot: bus.Ballot{Generation: 1, Term: 2, Node: id("a")}, Version: 4, Master: id("a"), Open: true,
				Members: []bus.Member{{Node: id("a"), Copy: 5}, {Node: id("b"), Copy: 6}}, Voters: []string{id("a"), id("c")},
			}},
		}}},
	}
}

func withLength(frame []byte) []byte {
	if len(frame) >= 8 {
		binary.BigEndian.PutUint32(frame[4:], uint32(len(frame)))
	}
	return frame
}

func TestEveryTypeRoundTrips(t *testing.T) {
	for _, m := range samples() {
		decoded, err := bus.Decode(m.Encode())
		require.NoError(t, err)
		require.Equal(t, m, decoded)
	}
}

func TestFieldsAreWhereRedisReadsThem(t *testing.T) {
	m := samples()
	frame := m[4].Encode()
	for offset, want := range map[int]string{
		0: "RCmb\x00\x00\x08\xd0\x00\x01\x18\xeb\x00\x05\x00\x00", 23: "\x09", 31: "\x07", 34: "\x01", 40: id("a"),
		80: "\x05\x00", 2127: "\x80", 2128: id("b"), 2168: "2001:db8::1\x00", 2246: "\x18\xec\x3f\xfb\x00\x11\x01\x07\x00\x00",
	} {
		require.Equal(t, want, string(frame[offset:offset+len(want)]), "offset %d", offset)
	}
	for i, body := range map[int]int{0: 104, 2: 40, 3: 2096, 5: 8 + 9, 7: 13 + 1} {
		require.Len(t, m[i].Encode(), 2256+body, m[i].Type.String())
	}
}

func TestAFrameOfTheWrongLengthIsRefused(t *testing.T) {
	for _, m := range samples() {
		frame := m.Encode()
		for size := range len(frame) {
			if size < 100 || size > 2200 {
				_, err := bus.Decode(withLength(slices.Clone(frame[:size])))
				require.Error(t, err, "%s cut to %d bytes", m.Type, size)
			}
		}
		_, err := bus.Decode(withLength(append(frame, 0)))
		require.ErrorContains(t, err, "longer than its contents")
	}
}

func TestUnknownTypesAndExtensionsAreSkipped(t *testing.T) {
	frame := samples()[2].Encode()
	frame[13] = 99
	m, err := bus.Decode(frame)
	require.NoError(t, err)
	require.Equal(t, "type-99", m.Type.String())

	frame = samples()[1].Encode()
	frame[2256+5] = 4 // the host name becomes the type on which Redis and Valkey differ
	m, err = bus.Decode(frame)
	require.NoError(t, err)
	require.Empty(t, m.Extensions.Hostname)
	require.Equal(t, id("d"), m.Extensions.ShardID)
}

func TestTextThatWouldCorruptNodesConfIsDropped(t *testing.T) {
	m := samples()[1]
	m.IP, m.Extensions.Hostname, m.Extensions.Name = "1.2.3.4 x", "a\nvars", "a,b=c"
	decoded, err := bus.Decode(m.Encode())
	require.NoError(t, err)
	require.Empty(t, decoded.IP+decoded.Extensions.Hostname+decoded.Extensions.Name)

	m.Sender = id(" ")
	_, err = bus.Decode(m.Encode())
	require.ErrorContains(t, err, "is not an id")
}

func FuzzDecode(f *testing.F) {
	for _, m := range samples() {
		f.Add(m.Encode())
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		m, err := bus.Decode(withLength(slices.Clone(frame)))
		if err != nil {
			return
		}
		again, err := bus.Decode(m.Encode())
		require.NoError(t, err)
		require.Equal(t, m, again)
	})
}
