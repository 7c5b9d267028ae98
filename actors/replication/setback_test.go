package replication

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSetbacksGrowUntilALinkLasts(t *testing.T) {
	var s setbacks
	var pauses []string
	for _, upFor := range []time.Duration{0, 0, time.Minute, 0, 0, 0, 0, 0, time.Hour, 0} {
		pauses = append(pauses, s.pause(upFor).String())
	}
	assert.Equal(t, []string{"500ms", "30s", "1m0s", "2m0s", "4m0s", "8m0s", "16m0s", "16m0s", "500ms", "30s"}, pauses)
}
