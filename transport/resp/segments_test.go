package resp_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/transport/resp"
)

type boundless struct{}

func (boundless) Allows(int) bool { return true }
func (boundless) Grew()           {}

func TestSegmentsHoldWhatOneBufferWould(t *testing.T) {
	random, data := rand.New(rand.NewPCG(1, 2)), make([]byte, resp.SegmentSize+1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for round := range 20 {
		// Short items then fall on both sides of a segment's end.
		steps, first := random.Uint64(), resp.SegmentSize+1000-random.IntN(1400)
		write := func(w *resp.Writer) {
			random, starts := rand.New(rand.NewPCG(steps, 0)), []int{0}
			w.Bulk(data[:first])
			for range 60 {
				last := len(starts) - 1
				switch start := starts[random.IntN(len(starts))]; random.IntN(12) {
				case 0:
					w.ArrayAt(start, 1234)
				case 1:
					end := w.Len()
					w.Bulk(data[:200])
					w.Rotate(start, end)
				case 2:
					w.Truncate(max(starts[last], first-100))
					starts = starts[:max(last, 1)]
				case 3:
					starts = append(starts, w.Len())
				default:
					w.Raw(data[:random.IntN(60)])
				}
			}
		}
		plain, segmented := resp.Writer{}, resp.Writer{Meter: boundless{}}
		write(&plain)
		write(&segmented)
		require.Equal(t, plain.Len(), segmented.Len())
		if round%2 == 0 {
			require.True(t, bytes.Equal(plain.Bytes(), segmented.Bytes()), "round %d", round)
		} else {
			require.True(t, bytes.Equal(plain.Bytes(), slices.Concat(segmented.Take()...)), "round %d", round)
		}
	}
}

func TestARefusalLastsUntilItsReplyIsTakenBack(t *testing.T) {
	w := resp.Writer{Limit: 1000}
	w.OK()
	start := w.Len()
	w.Bulk(make([]byte, 2000))
	require.Less(t, w.Len(), 100)
	w.Truncate(w.Len())
	require.True(t, w.Full())
	w.Truncate(start)
	require.False(t, w.Full())
	require.Equal(t, "+OK\r\n", string(w.Bytes()))
}

func TestRepeatGivesUpEarlyOnlyOnWhatCannotFit(t *testing.T) {
	repeat := func(n int, first []byte) (written int, full bool) {
		w, element := resp.Writer{Limit: 100 << 20}, first
		w.Repeat(n, func() {
			w.Bulk(element)
			written, element = written+1, []byte("x")
		})
		return written, w.Full()
	}
	written, full := repeat(1e12, nil)
	require.True(t, full)
	require.Less(t, written, 100_000)
	written, full = repeat(100_000, make([]byte, 1<<20))
	require.False(t, full, "one large element says little of the rest")
	require.Equal(t, 100_000, written)
}

func TestALargeRequestMovesWhole(t *testing.T) {
	var r resp.Request
	value := bytes.Repeat([]byte("v"), 2<<20)
	moved := r.Text("SET", "k").Bytes(value).Text("PXAT").Int(1).MoveTo(nil)
	require.Equal(t, "*1\r\n$4\r\nPING\r\n", string(r.Text("PING").MoveTo(nil)))
	require.True(t, bytes.Equal(resp.AppendCommand(nil, "SET", "k", string(value), "PXAT", "1"), moved))
}
