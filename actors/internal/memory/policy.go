package memory

import (
	"strings"

	"github.com/troupekv/troupe/actors/internal/engine"
	"github.com/troupekv/troupe/keyspace"
)

const noEviction = "noeviction"

// order says which keys go first. It is the second word of a policy's name.
type order string

const (
	none           order = ""
	leastRecent    order = "lru"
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
		"volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl",
		"allkeys-lru", "allkeys-lfu", "allkeys-random", noEviction,
	}
}

func policyNamed(name string) policy {
	keys, by, _ := strings.Cut(name, "-")
	return policy{volatileOnly: keys == "volatile", order: order(by)}
}

// rank is lower for a key that should go sooner. It rises only if the key is
// used or changed, so a remembered rank shows whether that happened.
func (p policy) rank(item *keyspace.Item, usage *engine.UsagePolicy, now int64) int64 {
	switch p.order {
	case leastRecent:
		return now/1000 - usage.Idle(item.Access(), now)
	case leastFrequent:
		return int64(usage.Count(item.Access(), now))
	case soonestExpired:
		return item.ExpiresAt()
	}
	return 0
}
