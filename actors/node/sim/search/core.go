package search

import (
	"reflect"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/replication"
)

const ackTimeout = 500 * time.Millisecond

// core is one state of a process's replication machine and watermark. They
// cannot be copied, so a step from it replays the inputs that first led to it.
type core struct {
	parent *core
	input  input
	next   map[input]*core
	outputs
}

// outputs is what the machine and the watermark show of themselves.
type outputs struct {
	proposal           int8
	proposed           copies
	fenced, syncWanted bool
	committed, stored  int8
}

// input is something that a process does to its machine and watermark. Its values must be comparable.
type input interface{ apply(*process) }

type (
	// progress is how much of the stream there is, and how much of it the file has.
	progress   struct{ applied, written, synced int8 }
	leadership struct {
		leading   bool
		first     copies
		saved     int8
		answering [holders]bool
	}
	linked struct {
		replica id
		copyID  uint8
	}
	acknowledged struct {
		replica  id
		position int8
	}
	unlinked id
	fence    bool
	// timeout lets replica-ack-timeout pass.
	timeout struct{}
)

func (in progress) apply(p *process) {
	p.stream.Restart("", int64(in.applied))
	p.watermark.SetFile(commitlog.File{InUse: true, Written: int64(in.written), Synced: int64(in.synced), Policy: commitlog.SyncAuto})
}

func (in leadership) apply(p *process) {
	next := msg.Leadership{Members: in.first.members(), Saved: int(in.saved), Replicated: true}
	if in.leading {
		next.Tenure, next.InSyncEpoch = 1, 1
	} else {
		p.proposal, p.proposed = 0, copies{}
	}
	for replica := range holders {
		if in.answering[replica] {
			next.Answering = append(next.Answering, replica.String())
		}
	}
	p.machine.Step(p.now, next)
}

func (in linked) apply(p *process) {
	p.machine.Step(p.now, msg.ReplicaLinked{Node: in.replica.String(), Copy: uint64(in.copyID)})
}

func (in acknowledged) apply(p *process) {
	p.watermark.Acknowledge(in.replica.String(), int64(in.position))
}

func (in unlinked) apply(p *process) {
	p.watermark.Unlink(id(in).String())
	p.machine.Step(p.now, msg.ReplicaUnlinked{Node: id(in).String()})
}

func (up fence) apply(p *process) {
	if p.fenced = false; up {
		p.machine.Step(p.now, msg.Fence{Number: 1})
	} else {
		p.machine.Step(p.now, msg.Unfence{})
	}
}

func (timeout) apply(p *process) {
	p.look(ackTimeout / 2)
	p.look(ackTimeout / 2)
}

// process is a running machine and watermark.
type process struct {
	now       time.Time
	stream    *commitlog.Stream
	watermark *commitlog.Watermark
	machine   *replication.Machine
	outputs
}

func (c *core) replay() *process {
	if c.parent != nil {
		p := c.parent.replay()
		p.take(c.input)
		return p
	}
	p := &process{now: time.Unix(0, 0), stream: commitlog.NewStream(func() int64 { return 0 })}
	p.watermark = commitlog.NewWatermark(p.stream)
	p.machine = replication.NewMachine(msg.Env{Config: msg.Config{AckTimeout: ackTimeout}, Log: hclog.NewNullLogger()}, p.stream, p.watermark)
	p.look(0)
	return p
}

// take applies an input and lets the machine come to rest. Its looks are an hour
// apart, which it takes for a freeze: every pause is over, and no replica is late.
// So the times that it keeps decide nothing, and are no part of its state.
func (p *process) take(in input) {
	in.apply(p)
	for range 3 { // a replica goes from leaving to outside, to joining, to member
		p.look(time.Hour)
	}
	p.committed = int8(min(p.watermark.Tenure().Committed(), p.stream.Offset()))
	p.stored, p.syncWanted = int8(p.watermark.Stored()), p.watermark.SyncWanted()
}

func (p *process) look(after time.Duration) {
	p.now = p.now.Add(after)
	effects, _ := p.machine.Flush(p.now)
	for _, effect := range effects {
		switch told := effect.(msg.Tell).Message.(type) {
		case msg.ProposeInSync:
			p.proposal, p.proposed = int8(told.Number), copiesOf(told.Members)
		case msg.Fenced:
			p.fenced = true
		}
	}
}

// cores holds the states met so far, by fingerprint.
type cores map[string]*core

func (known cores) after(c *core, in input) *core {
	if next := c.next[in]; next != nil {
		return next
	}
	p := c.replay()
	p.take(in)
	var f fingerprint
	f.add(reflect.ValueOf(p))
	f.add(reflect.ValueOf(p.watermark.Tenure()))
	next := known[string(f.text)]
	if next == nil {
		next = &core{parent: c, input: in, next: map[input]*core{}, outputs: p.outputs}
		known[string(f.text)] = next
	}
	c.next[in] = next
	return next
}
