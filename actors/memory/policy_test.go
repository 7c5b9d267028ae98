package memory

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTenacitySetsHowLongAWriteEvicts(t *testing.T) {
	assert.Zero(t, evictionSlice(0))
	assert.Equal(t, 500*time.Microsecond, evictionSlice(10))
	assert.InEpsilon(t, 2*time.Millisecond, evictionSlice(20), 0.02)
	assert.Greater(t, evictionSlice(100), 24*time.Hour)
}
