package chaos

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASeedGivesOneScheduleWithEveryKind(t *testing.T) {
	draw := func(seed uint64) (names, texts []string) {
		faults, err := Schedule(Kinds(), len(Kinds()), seed)
		require.NoError(t, err)
		for _, f := range faults {
			names, texts = append(names, f.name), append(texts, f.String())
		}
		return names, texts
	}
	names, first := draw(1)
	_, again := draw(1)
	_, other := draw(2)
	assert.ElementsMatch(t, Kinds(), names)
	assert.Equal(t, first, again)
	assert.NotEqual(t, first, other)

	_, err := Schedule([]string{"flood"}, 1, 1)
	assert.ErrorContains(t, err, `there is no fault "flood"`)
}

func TestOnlyAnErrorReplyOrAFailedDialIsARefusal(t *testing.T) {
	assert.True(t, refused(redis.TxFailedErr))
	assert.True(t, refused(&net.OpError{Op: "dial", Err: errors.New("refused")}))
	assert.False(t, refused(&net.OpError{Op: "read", Err: os.ErrDeadlineExceeded}))
	assert.False(t, refused(io.EOF))
}
