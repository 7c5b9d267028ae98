package memory

import (
	"math"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/usage"
	"github.com/troupekv/troupe/keyspace"
)

const noEviction = "noeviction"

// order says which keys go first. It is the second word of a policy's name.
type order string

const (
	none           order = ""
	leastRecent    order = "lru"
	leastChanged   order = "lrm"
	leastFrequent  order = "lfu"
	soonestExpired order = "ttl"
	anyKey         order = "random"
)

type policy struct {
	volatileOnly bool
	order        order
}

func policyNames() []string {
	return []string{
		"volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl", "volatile-lrm",
		"allkeys-lru", "allkeys-lfu", "allkeys-random", "allkeys-lrm", noEviction,
	}
}

func policyNamed(name string) policy {
	keys, by, _ := strings.Cut(name, "-")
	return policy{volatileOnly: keys == "volatile", order: order(by)}
}

// rank is lower for a key that should go sooner. It rises only if the key is
// used or changed, so a remembered rank shows whether that happened.
func (p policy) rank(item *keyspace.Item, usage *usage.Policy, now int64) int64 {
	switch p.order {
	case leastRecent, leastChanged:
		return now/1000 - usage.Idle(item.Access(), now)
	case leastFrequent:
		return int64(usage.Count(item.Access(), now))
	case soonestExpired:
		return item.ExpiresAt()
	}
	return 0
}

// evictionSlice is how long anyone evicts at a stretch, if memory is tolerable. The scale is Valkey's.
func evictionSlice(tenacity int64) time.Duration {
	if tenacity == 100 {
		return math.MaxInt64
	}
	linear := time.Duration(min(tenacity, 10)) * 50 * time.Microsecond
	return time.Duration(float64(linear) * math.Pow(1.15, float64(max(tenacity-10, 0))))
}
