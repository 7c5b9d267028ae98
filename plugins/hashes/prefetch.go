package hashes

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/dict"
)

// prefetchExpiry is for a command that needs no more of a field which has an expiry.
func prefetchExpiry(object plugins.Object, args [][]byte, step int) {
	if t, ok := object.(*timed); ok {
		t.expiries.Prefetch(args[len(args)-1], step)
	}
}

func prefetchNewExpiry(object plugins.Object, args [][]byte, step int) {
	if t, ok := object.(*timed); ok {
		t.expiries.PrefetchMove(args[len(args)-1], step)
	}
}

// prefetchRenewal is for a command that also needs the value of a field, which it names so far from its end.
func prefetchRenewal(fromEnd int) func(plugins.Object, [][]byte, int) {
	untimed := dict.PrefetchArgument(-fromEnd)
	return func(object plugins.Object, args [][]byte, step int) {
		if t, ok := object.(*timed); ok {
			t.expiries.PrefetchMove(args[len(args)-fromEnd], step)
			t.prefetchValue(args[len(args)-fromEnd], step)
		} else {
			untimed(object, args, step)
		}
	}
}
