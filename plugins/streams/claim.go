package streams

import (
	"math"

	"github.com/troupekv/troupe/plugins"
)

// claim is one XCLAIM or XAUTOCLAIM at work.
type claim struct {
	editor
	group    *group
	claimant *consumer

	minIdle       int64
	time, retries int64 // for the new deliveries; negative retries count on from the old
	force, justID bool
	last          id

	claimed array
	gone    []id // pending entries that turned out to be deleted
}

func (k *claim) open(c plugins.Call) (err error) {
	k.editor, k.group, err = editWithGroup(c, c.Args()[1], c.Args()[2])
	k.time, k.retries = c.Now(), unknown
	return err
}

func (k *claim) begin() {
	k.claimant = k.join(k.group, k.call.Args()[3])
	k.claimed = beginArray(k.call.Reply())
}

// try claims an entry if it has been idle for long enough.
func (k *claim) try(wanted id) {
	e, exists := k.find(wanted)
	old, d := k.group.pending.get(wanted), delivery{owner: k.claimant, time: k.time, count: 1}
	switch {
	case old == nil && (!exists || !k.force):
		return
	case !exists:
		if d = *old; k.group.isReleased(old) {
			d.owner = k.claimant // The effect must name a consumer.
		}
		k.replicateClaim(k.group, wanted, d)
		k.release(k.group, wanted)
		k.gone = append(k.gone, wanted)
		return
	case old != nil && !k.group.isReleased(old) && old.idle(k.call.Now()) < k.minIdle:
		return
	case old != nil:
		d.count = old.count
	}
	if k.retries >= 0 {
		d.count = k.retries
	} else if !k.justID {
		d.count = oneMore(d.count)
	}
	k.deliver(k.group, wanted, d)
	k.claimant.active = k.call.Now()
	if k.claimed.len++; k.justID {
		wanted.write(k.claimed.reply)
	} else {
		e.write(k.claimed.reply)
	}
}

func xclaim(c plugins.Call) (err error) {
	var k claim
	if err = k.open(c); err != nil {
		return err
	}
	args := c.Args()
	if k.minIdle, err = intOr(args[4], "ERR Invalid min-idle-time argument for XCLAIM"); err != nil {
		return err
	}
	ids, _ := parseIDs(make([]id, 0, fewIDs), args[5:]) // The options start at the first that is no id.
	if err = k.parseOptions(args[5+len(ids):]); err != nil {
		return err
	}
	moved := k.group.last.before(k.last)
	if moved {
		k.group.last = k.last
	}
	k.begin()
	for _, wanted := range ids {
		k.try(wanted)
	}
	k.claimed.end()
	if moved && k.claimed.len+len(k.gone) == 0 {
		k.replicatePosition(k.group)
	}
	return nil
}

func (k *claim) parseOptions(options [][]byte) (err error) {
	now := k.call.Now()
	for ; len(options) > 0 && err == nil; options = options[1:] {
		switch name, valued := options[0], len(options) > 1; {
		case plugins.Is(name, "FORCE"):
			k.force = true
			continue
		case plugins.Is(name, "JUSTID"):
			k.justID = true
			continue
		case valued && plugins.Is(name, "IDLE"):
			var idle int64
			idle, err = intOr(options[1], "ERR Invalid IDLE option argument for XCLAIM")
			k.time = now - idle
		case valued && plugins.Is(name, "TIME"):
			k.time, err = intOr(options[1], "ERR Invalid TIME option argument for XCLAIM")
		case valued && plugins.Is(name, "RETRYCOUNT"):
			k.retries, err = intOr(options[1], "ERR Invalid RETRYCOUNT option argument for XCLAIM")
		case valued && plugins.Is(name, "LASTID"):
			k.last, err = parseID(options[1])
		default:
			return plugins.Errorf("ERR Unrecognized XCLAIM option '%s'", name)
		}
		options = options[1:]
	}
	// A client's clock may be off, but a master's times are stored as they come.
	if k.time < 0 || k.time > now && !k.call.Replaying() {
		k.time = now
	}
	return err
}

// attemptsPerClaim bounds how far XAUTOCLAIM looks for idle entries.
const attemptsPerClaim = 10

func (k *claim) parseAutomatic(args [][]byte) (start id, count int64, err error) {
	const errCount plugins.Error = "ERR COUNT must be > 0"
	if k.minIdle, err = intOr(args[4], "ERR Invalid min-idle-time argument for XAUTOCLAIM"); err == nil {
		start, err = parseStart(args[5])
	}
	count = 100
	for options := args[6:]; len(options) > 0 && err == nil; options = options[1:] {
		switch {
		case plugins.Is(options[0], "JUSTID"):
			k.justID = true
		case len(options) > 1 && plugins.Is(options[0], "COUNT"):
			options = options[1:]
			if count, err = plugins.Int(options[0]); err != nil || count < 1 || count > math.MaxInt64/idBinarySize {
				err = errCount
			}
		default:
			err = plugins.ErrSyntax
		}
	}
	return start, count, err
}

func xautoclaim(c plugins.Call) error {
	var k claim
	start, count, err := k.parseAutomatic(c.Args())
	if err != nil {
		return err
	}
	if err = k.open(c); err != nil {
		return err
	}
	reply := c.Reply()
	reply.Array(3)
	k.begin()
	next := k.group.pending.ceiling(start)
	for attempts := count * attemptsPerClaim; next != nil && attempts > 0 && int64(k.claimed.len+len(k.gone)) < count; attempts-- {
		wanted := next.id
		k.try(wanted)
		next = k.group.pending.after(wanted)
	}
	k.claimed.end()
	var cursor id
	if next != nil {
		cursor = next.id
	}
	// The cursor comes first in the reply, but is known last.
	end := reply.Len()
	cursor.write(reply)
	reply.Rotate(k.claimed.start, end)
	reply.Array(len(k.gone))
	for _, deleted := range k.gone {
		deleted.write(reply)
	}
	return nil
}
