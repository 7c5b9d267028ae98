package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/migration/protocol"
)

// movingKey is the only key of the slot that moves. Its value is the log of its
// own writes, so that it shows what it has lost on its way from shard to shard.
const movingKey = keysPerShard

var errNotNow = errors.New("the node does not serve the slot now")

// moving is the slot that an operator keeps moving between shards, in the runs that have one.
type moving struct {
	slot     int
	keyByKey bool
	ledger   ledger
	wires    []*wire
	// moves counts those that were completed, and writes the replies to writes of the key.
	moves, writes int
	// halted tells that the operator begins no further move.
	halted bool
	reshard
}

// migration is a process's stand-in for the migration actor.
type migration struct {
	drivers []*driver
	// end is set during an atomic move, and departure while the slot leaves key by key.
	end       *moveEnd
	departure *departure
	tokens    *protocol.Tokens

	// inherited counts the handovers of an earlier master that keep the gate closed.
	inherited []*driver
	// underWay counts the transfers and handovers that a manual failover waits for.
	underWay                          int
	writesPaused, readsPaused, locked bool
}

// movingValue returns nil if the node does not have the key.
func (p *process) movingValue() log {
	for _, e := range slices.Backward(p.log) {
		if e.key == movingKey {
			return *e.value
		}
	}
	return nil
}

// storeMovingValue is a write of this master. A nil value deletes the key.
func (p *process) storeMovingValue(value log) {
	p.w.commands++
	p.append(entry{key: movingKey, id: uint32(p.w.commands), value: &value})
	for _, f := range p.feeds {
		f.sendStream()
	}
}

func (p *process) gateOpen() bool { return !p.paused && len(p.inherited) == 0 }

// useMovingKey routes a client's command as exec does. One that would wait is dropped, since another follows soon.
func (p *process) useMovingKey(write, asking bool) {
	slot := p.w.moving.slot
	if !p.serves(write) || p.readsPaused || p.locked || write && (p.writesPaused || !p.gateOpen()) {
		return
	}
	target := p.view.MigratingTo(slot)
	switch {
	case !p.view.Serves(slot):
		if asking && p.view.ImportingFrom(slot) != nil {
			p.runOnMovingKey(write)
		}
	case target == nil:
		p.runOnMovingKey(write)
	case p.movingValue() != nil:
		if !write || !p.inDoubt() {
			p.runOnMovingKey(write)
		}
	case !p.inDoubt():
		moves := p.w.moving.moves
		p.await(p.lastWrite[movingKey], func() { p.w.followAsk(target, write, moves) })
	}
}

// followAsk leaves out the fault that the manual names: a redirect that has outlasted its move.
func (w *world) followAsk(target *cluster.Node, write bool, moves int) {
	w.after(w.upTo(4*w.latency), func() {
		if n := w.byAddr[target.BusAddr()]; n != nil && n.running() && moves == w.moving.moves {
			n.process.useMovingKey(write, true)
		}
	})
}

func (p *process) runOnMovingKey(write bool) {
	w, m := p.w, p.w.moving
	shown, earlier := p.movingValue(), m.ledger.told[0]
	if write {
		w.commands++
		shown = slices.Clip(shown).with(entry{id: uint32(w.commands)})
		p.storeMovingValue(shown)
	}
	p.await(p.lastWrite[movingKey], func() {
		if write {
			m.writes++
		}
		// The key may have been in any shard when that lost its data.
		if w.excuses == 0 {
			w.checkReply(p, &m.ledger, 0, write, shown, earlier)
		}
	})
}

// followMoves does what the migration actor does when the view changes. last is nil at the start.
func (p *process) followMoves(last *cluster.View) {
	if p.w.moving == nil {
		return
	}
	p.servedMovingSlot = p.view.Serves(p.w.moving.slot)
	if e := p.end; e != nil {
		if err := e.move.Check(p.view); err != nil {
			e.stop(err)
		}
	}
	switch {
	case p.view.Myself().Is(cluster.Replica):
		for _, d := range p.inherited {
			d.over = true
		}
		p.inherited = nil
		p.reviewDeparture(protocol.Opened)
	case last == nil || last.Myself().Is(cluster.Replica):
		p.reviewDeparture(protocol.Inherited)
		p.inheritHandovers()
	default:
		p.reviewDeparture(protocol.Opened)
	}
	p.drivers = slices.DeleteFunc(p.drivers, func(d *driver) bool { return d.over })
	for _, d := range p.drivers {
		p.later(0, d.poke)
	}
}

// driver carries out the effects of one of migration's machines.
type driver struct {
	p       *process
	machine *protocol.Machine
	// perform calls done when an effect other than Ask has been carried out. Only the first call counts.
	perform func(effect protocol.Effect, done func(protocol.Done))
	onEnd   func(protocol.End)
	// done is set during an effect.
	done func(protocol.Done)
	// firm tells that the effect goes on if the move stops.
	firm  bool
	alarm time.Time
	over  bool
}

func (p *process) protocolEnv() protocol.Env {
	return protocol.Env{
		Log: p.logger("migration"), Rand: p.w.rand, View: func() *cluster.View { return p.view },
		LeaseValid:  func(now time.Time) bool { return now.Before(p.lease.Until) },
		NodeTimeout: func() time.Duration { return p.config.NodeTimeout },
	}
}

func (p *process) drive(machine *protocol.Machine, perform func(protocol.Effect, func(protocol.Done)), onEnd func(protocol.End)) *driver {
	d := &driver{p: p, machine: machine, perform: perform, onEnd: onEnd}
	p.drivers = append(p.drivers, d)
	p.later(0, d.poke)
	return d
}

func (d *driver) hear(message protocol.Message) {
	d.machine.Step(d.p.clock(), message)
	d.poke()
}

func (d *driver) poke() {
	if d.over || d.done != nil {
		return
	}
	p := d.p
	switch effect, wake := d.machine.Next(p.clock()); effect := effect.(type) {
	case nil:
		if !wake.IsZero() && !wake.Equal(d.alarm) {
			d.alarm = wake
			p.later(p.until(wake), d.poke)
		}
	case protocol.End:
		d.over = true
		d.onEnd(effect)
	default:
		d.carryOut(effect)
	}
}

func (d *driver) carryOut(effect protocol.Effect) {
	p, answered := d.p, false
	d.done = func(done protocol.Done) {
		if answered {
			return
		}
		answered = true
		p.later(p.w.upTo(p.w.jitter), func() {
			if d.done = nil; !d.over {
				d.hear(done)
			}
		})
	}
	done := d.done
	ask, asks := effect.(protocol.Ask)
	switch d.firm = asks && !ask.Interruptible(); {
	case p.w.skips(effect):
		done(protocol.Done{})
	case asks:
		p.order(ask.Command, func(r msg.Result) { done(protocol.Done{Err: r.Err}) })
	default:
		d.perform(effect, done)
	}
}

// commit calls done when all of the node's writes so far are committed, or can no longer be.
func (p *process) commit(done func(protocol.Done)) {
	if committed, err := p.watermark.Tenure().Watch(p.stream.Offset(), &commitWaiter{p, done}); committed || err != nil {
		done(protocol.Done{Err: err})
	}
}

type commitWaiter struct {
	process *process
	done    func(protocol.Done)
}

func (c *commitWaiter) Settled(err error) {
	c.process.later(0, func() { c.done(protocol.Done{Err: err}) })
}

// masterOf returns a running node that takes writes in a slot, or nil.
func (w *world) masterOf(slot int) *process {
	if writers := w.writers(slot); len(writers) > 0 {
		return writers[0].process
	}
	return nil
}

// tickMoves is the operator, and the network's retransmissions.
func (w *world) tickMoves() {
	m := w.moving
	m.wires = slices.DeleteFunc(m.wires, (*wire).retransmit)
	if m.keyByKey {
		w.advanceReshard()
	} else if !m.halted && !w.config.Plans() && w.oneIn(4) {
		w.beginMove()
	}
}

// checkMovingSlot makes sure that the slot takes writes again, and so also that it has all that was told.
func (w *world) checkMovingSlot() {
	m := w.moving
	m.halted = true
	atRest := func() bool {
		return !m.reshard.running && !slices.ContainsFunc(w.nodes, func(n *node) bool { return n.process == nil || n.process.end != nil || len(n.process.inherited) > 0 })
	}
	if _, ok := w.await(convergenceBound, atRest); !ok && w.excuses == 0 {
		w.violate("a move does not end")
	}
	before := m.writes
	if _, ok := w.await(convergenceBound, func() bool { return m.writes > before+1 }); !ok && w.excuses == 0 {
		w.violate("the moving slot takes no more writes")
	}
}
