package replication

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSetbacksGrowToALimit(t *testing.T) {
	var s setbacks
	for _, want := range []string{"500ms", "30s", "1m0s", "2m0s", "4m0s", "8m0s", "16m0s", "16m0s"} {
		assert.Equal(t, want, s.next().String())
	}
}
