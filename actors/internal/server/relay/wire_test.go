package relay

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/troupekv/troupe/plugins"
)

func TestNoCommandGetsAPieceOfAnothersReply(t *testing.T) {
	tooDeep := strings.Repeat("*1\r\n", 1000) + ":2\r\n"
	results := outcome{replies: []byte(":1\r\n" + tooDeep + strings.Repeat(":3\r\n", 98))}.results(100)
	assert.Equal(t, "1", results[0].Reply.Text)
	for _, result := range results[1:] {
		assert.ErrorIs(t, result.Err, plugins.ErrOutcomeUnknown)
	}
}
