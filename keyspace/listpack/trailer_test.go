package listpack

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBothTrailersOfAThresholdSizeAreRead(t *testing.T) {
	text := bytes.Repeat([]byte("x"), 1<<14-1-5)
	for server, trailer := range map[string][]byte{"Redis 7": {0, 0xFF, 0xFF}, "Redis 8 and Valkey 9": {0x7F, 0xFF}} {
		data := slices.Concat([]byte{0, 0, 0, 0, 2, 0, tagString32, 0xFA, 0x3F, 0, 0}, text, trailer, []byte{7, 1, terminator})
		binary.LittleEndian.PutUint32(data, uint32(len(data)))
		lp, err := Validate(data)
		require.NoError(t, err, server)
		long, next := lp.Read(First)
		short, _ := lp.Read(next)
		require.Equal(t, text, long.Bytes, server)
		require.EqualValues(t, 7, short.Int, server)
		require.Equal(t, First, lp.Prev(next), server)
	}
}
