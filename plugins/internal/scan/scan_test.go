package scan

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

func TestParse(t *testing.T) {
	options, err := Parse(bytes.Fields([]byte("match a* COUNT 7 NoValues")), Hash)
	require.NoError(t, err)
	assert.Equal(t, Options{Count: 7, Pattern: []byte("a*"), NamesOnly: true}, options)
	assert.True(t, options.Matches([]byte("ab")))
	assert.False(t, options.Matches([]byte("ba")))

	for line, want := range map[string]error{
		"count 0":  plugins.ErrSyntax,
		"count x":  plugins.ErrNotInteger,
		"match":    plugins.ErrSyntax,
		"type set": plugins.ErrSyntax,
		"novalues": plugins.Error("ERR NOVALUES option can only be used in HSCAN"),
	} {
		_, err := Parse(bytes.Fields([]byte(line)), Set)
		assert.Equal(t, want, err, line)
	}
}

func TestFinishPutsTheCursorFirst(t *testing.T) {
	var w resp.Writer
	w.OK()
	start := w.Len()
	w.BulkString("a")
	Finish(&w, start, 1, math.MaxUint64)
	Empty(&w)
	assert.Equal(t, "+OK\r\n*2\r\n$20\r\n18446744073709551615\r\n*1\r\n$1\r\na\r\n*2\r\n$1\r\n0\r\n*0\r\n", string(w.Bytes()))
}
