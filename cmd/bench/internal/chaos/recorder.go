package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/troupekv/troupe/cmd/bench/internal/history"
)

// A key is a name and its history.
type key struct {
	dataType
	name             string
	ops              []history.Op
	unknown, pending int
}

// A recorder keeps the histories of one slot, which has a key of each type in use.
type recorder struct {
	tag string

	mu            sync.Mutex
	serial        int64
	current, full []*key

	lastWrite             time.Time
	outage, longestOutage time.Duration
}

func newRecorder(tag string) *recorder {
	r := &recorder{tag: tag, lastWrite: time.Now()}
	for _, t := range dataTypes() {
		r.current = append(r.current, r.newKey(t))
	}
	return r
}

func (r *recorder) newKey(t dataType) *key {
	return &key{dataType: t, name: fmt.Sprintf("%s%s:%d", r.tag, t.name, r.serial)}
}

// begin returns a key for one operation, and a value that it has never held.
func (r *recorder) begin() (k *key, value int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serial++
	i := rand.IntN(len(r.current))
	if k = r.current[i]; len(k.ops) >= history.MostOps || k.unknown >= history.MostUnknown {
		r.full, r.current[i] = append(r.full, k), r.newKey(k.dataType)
	}
	r.current[i].pending++
	return r.current[i], r.serial
}

func (r *recorder) end(k *key, op history.Op, counts bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if k.pending--; !counts {
		return
	}
	k.ops = append(k.ops, op)
	if op.Unknown {
		k.unknown++
	} else if op.Acknowledged() {
		r.countGap()
	}
}

func (r *recorder) countGap() {
	if gap := time.Since(r.lastWrite); gap > outageGap {
		r.outage, r.longestOutage = r.outage+gap, max(r.longestOutage, gap)
	}
	r.lastWrite = time.Now()
}

func (r *recorder) takeFull() (keys []*key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.full = slices.DeleteFunc(r.full, func(k *key) bool {
		if k.pending == 0 {
			keys = append(keys, k)
		}
		return k.pending == 0
	})
	return keys
}
