package replication

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAFailoversTimeoutCoversTheWaitForCommits(t *testing.T) {
	r := newRig(t, "master") // Nothing is ever committed here, as with a disk that is stuck.
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	for _, force := range []bool{false, true} {
		assert.Error(t, r.changePlaces(ctx, &failover{target: "replica", force: force, timeout: time.Millisecond}))
		assert.NoError(t, ctx.Err())
	}
}
