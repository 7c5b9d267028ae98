package hotspots

import (
	"cmp"
	"maps"
	"slices"
)

// A ranking keeps between so many keys and twice as many, and so many bytes of each.
const (
	rankedKeys = 2048
	maxKeyLen  = 512
)

// ranking adds up a weight for each key, in bounded memory. When it is full it
// forgets its lighter half, so a weight can be too low but never too high.
type ranking map[string]int64

func (r ranking) add(key []byte, weight int64) {
	if r[string(key[:min(len(key), maxKeyLen)])] += weight; len(r) > 2*rankedKeys {
		for _, light := range r.top(len(r))[rankedKeys:] {
			delete(r, light)
		}
	}
}

// top returns the heaviest keys, the heaviest first.
func (r ranking) top(count int) []string {
	keys := slices.SortedFunc(maps.Keys(r), func(a, b string) int { return cmp.Or(cmp.Compare(r[b], r[a]), cmp.Compare(a, b)) })
	return keys[:min(count, len(keys))]
}
