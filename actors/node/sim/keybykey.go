package sim

import (
	"errors"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/migration/protocol"
)

// departure is the source's state of a slot that leaves key by key.
type departure struct {
	// doubt is set while the slot is in doubt.
	doubt *driver
}

func (p *process) inDoubt() bool { return p.departure == nil || p.departure.doubt != nil }

func (p *process) reviewDeparture(cause protocol.Cause) {
	slot := p.w.moving.slot
	switch departing := p.view.Serves(slot) && p.view.MigratingTo(slot) != nil; {
	case departing && p.departure == nil:
		p.departure = &departure{}
		p.doubt(p.departure, cause)
	case !departing && p.departure != nil:
		if p.departure.doubt != nil {
			p.departure.doubt.over = true
		}
		p.departure = nil
	}
}

func (p *process) doubt(d *departure, cause protocol.Cause) {
	perform := func(effect protocol.Effect, done func(protocol.Done)) {
		if _, commits := effect.(protocol.Commit); commits {
			p.commit(done)
		} else {
			p.dropCopy(done)
		}
	}
	d.doubt = p.drive(protocol.NewDoubt(p.protocolEnv(), p.clock(), p.w.moving.slot, cause), perform, func(protocol.End) { d.doubt = nil })
}

// dropCopy has the target delete the key, if it is still here.
func (p *process) dropCopy(done func(protocol.Done)) {
	var target *node
	if peer := p.view.MigratingTo(p.w.moving.slot); peer != nil {
		target = p.w.byAddr[peer.BusAddr()]
	}
	if target == nil || target.process == nil {
		done(protocol.Done{Err: errClosed})
		return
	}
	c, stayed := p.dialTarget(target.process), p.movingValue() != nil
	finish := func(result protocol.Done) {
		c.wire.close()
		done(result)
	}
	c.takeToken(func(token protocol.Done) {
		switch {
		case token.Err != nil || token.Empty:
			finish(token)
		case stayed:
			c.call(c.drop, finish)
		default:
			c.call(c.commit, finish)
		}
	})
}

// migrate is MIGRATE of the key. It reports whether the key is known to be gone.
func (p *process) migrate(target *process, reply func(gone bool)) {
	value, d := p.movingValue(), p.departure
	switch {
	case !p.serves(true) || !p.gateOpen() || p.locked || d == nil:
		reply(false)
		return
	case value == nil:
		p.await(p.lastWrite[movingKey], func() { reply(true) })
		return
	}
	p.locked = true
	p.underWay++
	unlock := func() {
		p.locked = false
		p.underWay--
		reply(false)
	}
	p.commit(func(committed protocol.Done) {
		if committed.Err != nil || p.departure != d || d.doubt != nil {
			unlock()
			return
		}
		c := p.dialTarget(target)
		c.value = value
		p.drive(protocol.NewTransfer(p.protocolEnv(), p.clock(), false), c.perform, func(end protocol.End) {
			p.w.logf("%s ends a transfer to %s: %+v", p.name, target.name, end)
			c.wire.close()
			if end.InDoubt && p.departure == d {
				p.doubt(d, protocol.Unanswered)
			}
			if end.Confirmed && p.view.Myself().Is(cluster.Master) {
				p.storeMovingValue(nil)
			}
			unlock()
		})
	})
}

// caller is a source's connection to the target of a key-by-key move.
type caller struct {
	wire   *wire
	target *process
	token  uint32
	value  log
}

// handler runs a command on the target. It reports false if the command has to wait.
type handler func(answer func(protocol.Done)) (taken bool)

func (p *process) dialTarget(target *process) *caller {
	near, _ := p.w.connect(p, target)
	return &caller{wire: near, target: target}
}

func (c *caller) perform(effect protocol.Effect, done func(protocol.Done)) {
	switch effect.(type) {
	case protocol.TakeToken:
		c.takeToken(done)
	case protocol.Restore:
		c.call(c.restore, func(restored protocol.Done) { done(protocol.Done{Err: restored.Err, Empty: restored.Err != nil}) })
	case protocol.AwaitTarget:
		c.call(c.commit, done)
	}
}

// call gives up after a while, though the command may still run later.
func (c *caller) call(command handler, done func(protocol.Done)) {
	answered := false
	answer := func(result protocol.Done) {
		if !answered {
			answered = true
			done(result)
		}
	}
	p := c.wire.p
	c.wire.onLost = func() { answer(protocol.Done{Err: errClosed}) }
	p.later(p.config.NodeTimeout/2, func() { answer(protocol.Done{Err: errors.New("the target did not answer in time")}) })
	c.wire.send(func() bool {
		return command(func(result protocol.Done) {
			if result.Err != nil {
				result.Err = protocol.Refusal(result.Err.Error())
			}
			c.wire.far.tell(func() { answer(result) })
		})
	})
}

func (c *caller) takeToken(done func(protocol.Done)) {
	t := c.target
	c.call(func(answer func(protocol.Done)) bool {
		if t.tokens == nil {
			t.tokens = new(protocol.Tokens)
		}
		token, err := t.tokens.Issue(func() *cluster.View { return t.view }, t.w.moving.slot, c.wire.p.id)
		c.token = token
		answer(protocol.Done{Err: err, Empty: token == 0})
		return true
	}, done)
}

// write runs a change of the key on the target, as a command with ASKING. Its reply waits for the commit.
func (c *caller) write(answer func(protocol.Done), change func() error) (taken bool) {
	t, slot := c.target, c.target.w.moving.slot
	if !t.gateOpen() {
		return false
	}
	var err error
	switch {
	case !t.serves(true) || !t.view.Serves(slot) && t.view.ImportingFrom(slot) == nil:
		err = errNotNow
	case c.token != 0:
		err = t.tokens.Check(t.view, slot, int64(c.token))
	}
	if err == nil {
		err = change()
	}
	if err != nil {
		answer(protocol.Done{Err: err})
	} else {
		t.await(t.lastWrite[movingKey], func() { answer(protocol.Done{}) })
	}
	return true
}

func (c *caller) restore(answer func(protocol.Done)) bool {
	return c.write(answer, func() error {
		if c.target.movingValue() != nil {
			return errors.New("BUSYKEY")
		}
		c.target.storeMovingValue(c.value)
		return nil
	})
}

func (c *caller) drop(answer func(protocol.Done)) bool {
	return c.write(answer, func() error {
		c.target.storeMovingValue(nil)
		return nil
	})
}

func (c *caller) commit(answer func(protocol.Done)) bool {
	c.target.commit(answer)
	return true
}
