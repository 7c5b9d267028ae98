package bus_test

import (
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/transport/bus"
)

func heartbeat(seq uint32) *bus.Message {
	m := samples()[1]
	m.Troupe.Seq = seq
	return m
}

// linked returns two ends that have exchanged enough heartbeats to send deltas.
func linked(t testing.TB) (near, far *bus.Codec) {
	near, far = new(bus.Codec), new(bus.Codec)
	for range 2 {
		_, err := far.Decode(near.Encode(heartbeat(1)))
		require.NoError(t, err)
		_, err = near.Decode(far.Encode(heartbeat(1)))
		require.NoError(t, err)
	}
	return near, far
}

func TestAnyRunOfMessagesArrivesAsItWouldWithoutDeltas(t *testing.T) {
	random, all := rand.New(rand.NewPCG(1, 2)), samples()
	near, far := linked(t)
	for range 1000 {
		m := *all[random.IntN(len(all))]
		if m.Type.Heartbeat() {
			m.Troupe.Marks, m.Offset, m.Gossip = bus.IsTroupe, random.Int64(), nil
			for range random.IntN(4) {
				m.Gossip = append(m.Gossip, bus.Gossip{ID: id("c"), PongReceived: random.Uint32()})
			}
		}
		got, err := far.Decode(near.Encode(&m))
		require.NoError(t, err)
		want, err := new(bus.Codec).Decode(new(bus.Codec).Encode(&m))
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestAHeartbeatWithLittleNewsIsShort(t *testing.T) {
	near, _ := linked(t)
	require.Less(t, len(near.Encode(heartbeat(2))), 30)
}

func TestAPeerWithoutACodecGetsWholeFrames(t *testing.T) {
	var near bus.Codec
	for seq := range uint32(3) {
		_, err := near.Decode(heartbeat(seq).Encode())
		require.NoError(t, err)
		got, err := bus.Decode(near.Encode(heartbeat(seq)))
		require.NoError(t, err)
		require.Equal(t, seq, got.Troupe.Seq)
	}
}

func TestADeltaAfterALostOneIsRefused(t *testing.T) {
	near, far := linked(t)
	near.Encode(heartbeat(2))
	_, err := far.Decode(near.Encode(heartbeat(2)))
	require.ErrorContains(t, err, "another heartbeat than the last one received")
}

func FuzzDelta(f *testing.F) {
	near, _ := linked(f)
	f.Add(near.Encode(heartbeat(2)))
	f.Fuzz(func(t *testing.T, frame []byte) {
		_, far := linked(t)
		if m, err := far.Decode(frame); err == nil && m.Type < bus.TypeCount {
			_, err = bus.Decode(m.Encode())
			require.NoError(t, err)
		}
	})
}

func TestALinkKeepsNoHugeHeartbeat(t *testing.T) {
	near, far := linked(t)
	huge := heartbeat(2)
	huge.Extensions.Hostname = strings.Repeat("x", 17<<20)
	for range 2 {
		frame := near.Encode(huge)
		_, err := far.Decode(frame)
		require.NoError(t, err)
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	require.Less(t, memory.HeapAlloc, uint64(30<<20))
	_, err := far.Decode(near.Encode(heartbeat(3)))
	require.NoError(t, err)
}
