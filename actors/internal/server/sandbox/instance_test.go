package sandbox

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/wasm/abi"
)

func sized(parts ...string) string {
	whole := strings.Join(parts, "")
	return string([]byte{byte(len(whole))}) + whole
}

// recursing returns a module that calls itself once for each byte of a message. Its outcome is always five zeros.
func recursing(t *testing.T) *module {
	const recurse, outcome, inbox = "\x20\x00\x04\x40\x20\x00\x41\x01\x6b\x10\x02\x1a\x0b", "\x41\x00\x41\x28\x36\x00\x00\x41\x00", "\x41\x80\x01"
	binary := "\x00asm\x01\x00\x00\x00" +
		"\x01" + sized("\x02\x60\x00\x01\x7f\x60\x01\x7f\x01\x7f") +
		"\x02" + sized("\x01", sized(abi.Module), sized(abi.Tick), "\x00\x00") +
		"\x03" + sized("\x02\x00\x01") +
		"\x05" + sized("\x01\x00\x02") +
		"\x06" + sized("\x01\x7f\x01\x41\x00\x0b") +
		"\x07" + sized("\x03", sized("memory"), "\x02\x00", sized(abi.Inbox), "\x00\x01", sized(abi.Run), "\x00\x02") +
		"\x0a" + sized("\x02", sized("\x00", inbox, "\x0b"), sized("\x00", recurse, outcome, "\x0b"))
	m, err := compile(t.Context(), "recursing", []byte(binary), limits{func() time.Duration { return time.Minute }, 16 << 20}, hclog.NewNullLogger())
	require.NoError(t, err)
	t.Cleanup(m.close)
	return m
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAnInstanceDoesNotKeepADeepStack(t *testing.T) {
	m, before := recursing(t), liveHeap()
	require.NoError(t, m.use(func(in *instance) error {
		for _, depth := range []int{500_000, 1} {
			_, _, err := in.run(slices.Repeat(abi.Message{0}, depth))
			require.NoError(t, err)
		}
		return nil
	}))
	require.Less(t, liveHeap()-before, int64(4<<20))
}

func TestTheCauseOfATrapIsFoundAfterMuchOtherOutput(t *testing.T) {
	for want, writes := range map[string][]string{
		"panic: as asked":            {"panic: ", "as asked", " [recovered, repanicked]", "\n"},
		"fatal error: out of memory": {"fatal error: ", "out of memory", "\n"},
	} {
		var in instance
		chatter := slices.Repeat([]string{"some output\n"}, maxLine)
		for _, text := range slices.Concat(chatter, []string{"no end of line"}, writes, chatter) {
			fmt.Fprint(&in.lastWords, text)
		}
		require.EqualError(t, in.explain(errPointer), want)
	}
}
