package sim

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// reshard is an operator who moves the slot key by key, as redis-cli does. Each
// step goes to whichever node leads its shard by then, and is repeated until it succeeds.
type reshard struct {
	running bool
	// from and to are anchors of the two shards.
	from, to int
	step     int
	// attempt numbers the tries, so that a late answer to an old one is ignored.
	attempt     int
	nextAttempt time.Duration
}

func (w *world) advanceReshard() {
	m := w.moving
	if !m.running {
		w.beginReshard()
		return
	}
	source, target := w.masterOf(m.from), w.masterOf(m.to)
	if source == nil || target == nil || w.now < m.nextAttempt {
		return
	}
	m.attempt++
	attempt := m.attempt
	m.nextAttempt = w.now + 2*w.config.NodeTimeout
	answer := func(succeeded bool) {
		if attempt != m.attempt {
			return
		}
		if m.nextAttempt = w.now + w.upTo(2*dataTick); succeeded {
			m.step++
		}
	}
	switch m.step {
	case 0:
		target.setSlot(msg.Importing, source, answer)
	case 1:
		source.setSlot(msg.Migrating, target, answer)
	case 2:
		source.migrate(target, answer)
	case 3:
		target.setSlot(msg.Assign, target, answer)
	case 4:
		source.setSlot(msg.Assign, target, answer)
	default:
		m.running = false
		m.moves++
	}
}

func (w *world) beginReshard() {
	m, source := w.moving, w.masterOf(w.moving.slot)
	if m.halted || source == nil {
		return
	}
	from, to := slices.IndexFunc(w.anchors, source.view.Serves), w.rand.IntN(len(w.anchors))
	if from >= 0 && from != to {
		m.reshard = reshard{running: true, from: w.anchors[from], to: w.anchors[to], attempt: m.attempt + 1}
	}
}

// setSlot is CLUSTER SETSLOT for the moving slot.
func (p *process) setSlot(action msg.SlotAction, peer *process, reply func(succeeded bool)) {
	p.w.logf("tell %s SETSLOT %s %s", p.name, action, peer.name)
	before := p.view
	p.order(msg.SetSlot{Slot: p.w.moving.slot, Action: action, Node: peer.id, HasKeys: p.movingValue() != nil}, func(r msg.Result) {
		if r.Err != nil {
			p.w.logf("%s refuses SETSLOT: %v", p.name, r.Err)
			reply(false)
			return
		}
		p.order(msg.AwaitReplicas{Timeout: time.Second}, func(r msg.Result) { reply(r.Err == nil && !p.view.ReplacedSince(before)) })
	})
}
