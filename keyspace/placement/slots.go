package placement

import (
	"fmt"
	"slices"

	"github.com/troupekv/troupe/keyspace/balance"
)

// evenSlots names the one master that gives slots next.
func (l *layout) evenSlots() Plan {
	if n := len(l.draining); n > 0 {
		source := l.draining[n-1].master
		return do(Step{Action: Give, Node: source.ID, Text: fmt.Sprintf("%s gives its slots away, so that %d shards remain", source.Name, l.goal.Shards)})
	}
	source, lightest := l.shards[0].master, l.shards[len(l.shards)-1].master
	if source.Slots-lightest.Slots <= 1 {
		return Plan{}
	}
	return do(Step{Action: Give, Node: source.ID, Text: fmt.Sprintf("%s gives slots away, so that %d shards have as many each", source.Name, len(l.shards))})
}

// Batch returns the next move of a plan whose step is Give: at most limit slots, and the id of the master
// that is to get them. slotsOf lists a master's slots.
func (p Plan) Batch(slotsOf func(id string) []int, limit int) (slots []int, target string) {
	weigh := func(s *shard) *balance.Master { return balance.ByCount(s.master.ID, s.master.ID, slotsOf(s.master.ID)) }
	var staying []*balance.Master
	for _, s := range p.layout.shards {
		staying = append(staying, weigh(s))
	}
	var moves []balance.Move
	if n := len(p.layout.draining); n > 0 {
		moves = balance.Drain(weigh(p.layout.draining[n-1]), staying)
	} else {
		moves = balance.Even(staying, 0)
	}
	move := moves[slices.IndexFunc(moves, func(m balance.Move) bool { return m.Source.ID == p.Steps[0].Node })]
	return move.Slots[:min(len(move.Slots), limit)], move.Target.ID
}
