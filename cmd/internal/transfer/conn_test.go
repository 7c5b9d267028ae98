package transfer

import (
	"bufio"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAReplyIsNotNestedWithoutEnd(t *testing.T) {
	read := func(depth int) error {
		_, err := (&conn{in: bufio.NewReader(strings.NewReader(strings.Repeat("*1\r\n", depth) + ":1\r\n"))}).reply()
		return err
	}
	assert.NoError(t, read(8))
	assert.ErrorContains(t, read(1000), "nested")
}
