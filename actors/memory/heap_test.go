package memory

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const mb = 1 << 20

func TestHeadroomFollowsTheCollectorsWork(t *testing.T) {
	assert.Equal(t, 100, heapFigures{}.gcPercent())
	assert.Equal(t, 100, heapFigures{live: 20 * mb, scannable: 10 * mb}.gcPercent())
	assert.Equal(t, 10, heapFigures{live: 4000 * mb, scannable: 10 * mb}.gcPercent())
	assert.Equal(t, 50, heapFigures{live: 4000 * mb, scannable: 2000 * mb}.gcPercent())
}

func TestPurgesOnceAfterDeletionsHaveStopped(t *testing.T) {
	var tuner heapTuner
	full := heapFigures{live: 500 * mb, objects: 500 * mb, allocated: 900 * mb}
	assert.False(t, tuner.shouldPurge(full, 490*mb), "still allocating")
	assert.False(t, tuner.shouldPurge(full, 490*mb), "nothing to give back")
	assert.False(t, tuner.shouldPurge(full, 50*mb), "still deleting")
	assert.True(t, tuner.shouldPurge(full, 50*mb))
	purged := heapFigures{live: 60 * mb, objects: 60 * mb, gaps: 100 * mb, allocated: 900 * mb}
	tuner.purged(purged, 50*mb)
	assert.False(t, tuner.shouldPurge(purged, 50*mb), "no collection closes gaps")
}

func TestPurgesBuffersThatWereLiveAtTheLastCollection(t *testing.T) {
	var tuner heapTuner
	idle := heapFigures{live: 10 * mb, objects: 10 * mb, allocated: 20 * mb}
	tuner.purged(idle, 3*mb)
	burst := heapFigures{live: 300 * mb, objects: 300 * mb, allocated: 400 * mb}
	assert.False(t, tuner.shouldPurge(burst, 3*mb), "still allocating")
	assert.True(t, tuner.shouldPurge(burst, 3*mb), "nothing that is counted explains the heap")
	tuner.purged(burst, 3*mb)
	assert.False(t, tuner.shouldPurge(burst, 3*mb), "it was needed after all")
}
