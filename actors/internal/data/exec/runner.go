package exec

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/counters"
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/keyspace/stopwatch"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// Why the replies of a batch must not leave.
var (
	ErrLeaseLost = errors.New("this master lost its lease before it could acknowledge a write")
	errBroken    = errors.New("a command failed halfway through a change")
)

// Runner runs commands for one client, one at a time. It is also the message
// that the slots' actors receive, so a command costs no allocation.
//
// Commands run in batches, between Begin and End.
type Runner struct {
	executor *Executor
	client   *Client
	// Client is the runner's own client.
	Client Client
	source Source

	job   job
	visit visit
	// slot is the slot whose turn the runner has, or noSlot.
	slot      int
	exclusive bool
	// inLane is set if an Applier holds the gate for the runner, and appends its commands.
	inLane bool
	reach  reach
	// claims is set while the turn holds more than its own slot, or may.
	claims   *claims
	soleSlot [1]int
	// trial is set while a job runs that may have to be undone.
	trial *trial

	frames   []*call
	depth    int
	entries  []*entry
	opened   int
	keyRefs  []plugins.KeyRef
	scratch  []byte
	effects  effects
	gathered gathered
	// flushedSlots and carrying are for the journal. carrying tells that the turn only moves keys between the ends of a slot's move.
	flushedSlots []int
	carrying     bool

	// readersOnly is set for a poll that may not write, and so serves no waiter that would.
	readersOnly bool

	ready   []*slots.WaitQueue
	wakes   wakes
	notices []commitlog.Notice
	saving  snapshot.Scratch
	tally   counters.Tally

	clock   stopwatch.Watch
	beganAt int64 // Unix nanoseconds
	// waited tells that the clock is stale: the runner has queued for its turn, or
	// done other work that must not count as the next command's time.
	waited bool
	now    int64

	leases     leases
	overMemory bool
	ticket     commitlog.Ticket
	// lastNotice is the number of the runner's last notice in the outbox.
	lastNotice int64
	// wrote and leaseUsed describe the batch so far.
	wrote, leaseUsed, broken bool
}

// job is the work of one turn: a command, or a transaction.
type job struct {
	// lead is the command, or the EXEC.
	lead   *Request
	queued []Request
	watch  *slots.Watch
	reply  *resp.Writer
	flags  plugins.Flags
	slot   int
	// wide tells that the keys are in several slots, and roams that the job may use undeclared ones in any.
	wide, roams bool
	// dry jobs are only checked, as when MULTI queues them.
	transaction, dry bool
	// nodeWide tells that a master's job looks at more than its slot. sawMidTurn tells that
	// it may have seen another slot during a turn, whose write is not in the stream yet.
	nodeWide, sawMidTurn bool

	// turnedAway means that the gate was held exclusively.
	turnedAway bool
	pending    *Pending
	err        error
}

// NewRunner returns a runner for client, which may be the zero Client. Every
// command must have been registered by then.
func (e *Executor) NewRunner(client Client) *Runner {
	r := &Runner{executor: e, Client: client, slot: noSlot}
	r.client, r.ticket = &r.Client, commitlog.Ticket{Tenure: e.Watermark.Tenure(), Position: commitlog.Nothing}
	r.tally = e.Counters.NewTally(e.Commands.Len())
	return r
}

// Begin starts a batch, and returns the time.
func (r *Runner) Begin() time.Time {
	r.releaseKept() // A panic may have ended the last batch.
	began := r.clock.Start()
	r.beganAt, r.leases, r.waited = began.UnixNano(), leases{}, false
	r.ticket = commitlog.Ticket{Tenure: r.executor.Watermark.Tenure(), Position: commitlog.Nothing}
	return began
}

// End finishes a batch. Its replies may be sent only if the error is nil,
// and once the runner's Ticket is committed.
func (r *Runner) End() error {
	r.releaseKept()
	r.gathered.allowed = false
	r.tally.Flush()
	r.shed()
	r.waited = true // Commands may follow once the replies have been sent.
	if r.broken {
		return errBroken
	}
	wrote, leaseUsed := r.wrote, r.leaseUsed
	r.wrote, r.leaseUsed = false, false
	// A read may wait for the write of a batch that is far from its end.
	if wrote || r.ticket.Position > r.ticket.Tenure.Committed() {
		r.executor.Stream.Notify()
	}
	if !wrote || r.client.Identity == nil {
		return nil
	}
	// A tenure without replicas or a file counts every position as committed. If it
	// ended during the batch, that must not cover the writes made under the next one.
	if t := r.ticket.Tenure; t != r.executor.Watermark.Tenure() && t.Committed() > r.executor.Stream.Offset() {
		return commitlog.ErrUncommitted
	}
	if leaseUsed {
		if r.clock.Read(); !r.executor.Lease(r.clock.Time()) {
			return ErrLeaseLost
		}
	}
	return nil
}

// shed lets go of buffers that one large command grew.
func (r *Runner) shed() {
	const items, bytes = 256, 256 << 10
	if len(r.entries) > items || cap(r.keyRefs) > items || cap(r.notices) > items {
		r.entries, r.keyRefs, r.notices = nil, nil, nil
	}
	if cap(r.scratch) > bytes || cap(r.effects.commands) > bytes || cap(r.effects.removals) > bytes {
		r.scratch, r.effects = nil, effects{}
	}
}

// Run runs a prepared request and writes its reply, unless it has to wait.
func (r *Runner) Run(req *Request, reply *resp.Writer) *Pending {
	req.database = r.client.Database
	r.single(req, reply)
	return r.dispatch()
}

// Check is Run, in a given database, up to the point where the command would start. It writes any
// refusal to reply and reports whether there was none.
func (r *Runner) Check(req *Request, database int, reply *resp.Writer) bool {
	req.database = database
	r.single(req, reply)
	r.job.dry = true
	r.dispatch()
	return r.job.err == nil
}

// Reject answers a request with an error, and counts it as refused.
func (r *Runner) Reject(req *Request, err error, reply *resp.Writer) {
	if req.Spec != nil {
		r.tally.Rejected(req.Spec.ID)
	}
	r.executor.Counters.ReplyError(reply, err)
	r.waited = true
}

func (r *Runner) single(req *Request, reply *resp.Writer) {
	j := &r.job
	j.lead, j.reply, j.slot, j.err = req, reply, req.slot, r.invalid(req)
	j.transaction, j.dry, j.wide = false, false, req.wide
	if j.err == nil {
		j.flags, j.roams = req.flags(), !req.Spec.DeclaredKeysOnly
	}
}

func (r *Runner) invalid(req *Request) error {
	switch {
	case req.err == nil:
		return nil
	case req.Spec == nil:
		return r.executor.Commands.Unknown(req.Args)
	}
	return req.Spec.WrongArity()
}

// dispatch takes the job to where it runs: its slot's actor, the exclusive
// gate, or, if it has no keys, the client's own actor.
func (r *Runner) dispatch() *Pending {
	j := &r.job
	j.pending, j.nodeWide, j.sawMidTurn = nil, false, false
	if !r.mayGather() {
		r.releaseKept()
	}
	if j.err == nil && r.source == fromClient {
		j.err = r.admit()
	}
	switch {
	case j.err != nil || j.pending != nil:
	case j.flags&plugins.Exclusive != 0 && !j.dry:
		r.releaseKept()
		r.Exclusively(r.performAlone)
	case j.slot >= 0:
		r.takeTurn(j.slot, r.reachOfJob())
	default:
		r.tally.Flush() // The command may be INFO.
		r.perform()
	}
	if j.nodeWide {
		r.releaseKept()
		r.dependOnAll()
	}
	if j.err != nil && r.source == fromClient {
		r.refuse()
	}
	return j.pending
}

func (r *Runner) refuse() {
	j := &r.job
	err := j.err
	if j.transaction && !isRedirect(err) {
		err = plugins.Error("EXECABORT Transaction discarded because of: " + withoutPlainCode(err))
	}
	r.Reject(j.lead, err, j.reply)
}

func (r *Runner) reachOfJob() reach {
	switch j := &r.job; {
	case j.dry:
	case j.roams && r.executor.View().Standalone():
		return anySlot
	case j.wide || j.transaction && j.watches():
		// Two transactions that each watch the other's key must not both go ahead.
		return listedSlots
	}
	return ownSlot
}

func (r *Runner) takeTurn(index int, reach reach) {
	r.slot, r.reach = index, reach
	r.send()
	if r.job.turnedAway {
		r.waited = true
		r.releaseKept()
		r.gathered.allowed = false
		r.executor.Gate.Shared(r.send)
	}
	r.slot = noSlot
}

func (r *Runner) send() {
	if r.job.turnedAway = false; r.reach == ownSlot {
		r.sendToOne()
	}
	if r.reach != ownSlot {
		r.releaseKept()
		r.sendToSeveral()
	}
}

func (r *Runner) sendToOne() {
	box := r.executor.Slots.Actor(r.slot)
	if r.visit.work == nil && r.mayGather() && r.gatherTurn(box) {
		return
	}
	r.releaseKept()
	var handled bool
	if box.TryClaim() {
		handled = box.RunClaimed(r)
	} else {
		r.waited = true
		handled = box.Run(r)
	}
	r.broken = r.broken || !handled
}

// Turn is what a slot's actor does with the runner.
func (r *Runner) Turn() {
	switch {
	case r.executor.Gate.Closed()&commitlog.Exclusive != 0 && !r.inLane:
		r.job.turnedAway = true
	case r.reach != anySlot && r.meetsRoamers():
		r.reach = anySlot
	case r.visit.work != nil:
		r.performVisit()
	default:
		r.perform()
	}
}

// Exclusively runs fn while the runner alone may touch data.
func (r *Runner) Exclusively(fn func()) {
	if r.exclusive {
		fn()
		return
	}
	r.executor.Gate.Exclusively(func() {
		r.exclusive, r.waited = true, true
		defer func() { r.exclusive = false }()
		fn()
	})
}

// performAlone is perform under the gate, where no slot's supervisor stops the node for a panic outside the handler.
func (r *Runner) performAlone() {
	defer func() {
		if reason := recover(); reason != nil {
			r.executor.Logger.Error("command panicked", "command", r.job.lead.Spec.FullName, "reason", fmt.Sprint(reason), "stack", string(debug.Stack()))
			r.stopNode(fmt.Errorf("command %s panicked while it had all the data: %v", r.job.lead.Spec.FullName, reason))
		}
	}()
	r.perform()
}

// perform runs the job, once the runner may touch what it needs.
func (r *Runner) perform() {
	j := &r.job
	if r.waited {
		r.waited, r.leases = false, leases{}
		r.clock.Read()
	}
	r.freezeClock()
	if j.pending, j.err = r.admitInTurn(); j.err != nil || j.pending != nil || j.dry {
		return
	}
	if j.slot >= 0 && r.source == fromClient {
		r.executor.Slots.At(j.slot).Commands.Add(uint32(max(len(j.queued), 1)))
	}
	if view := r.executor.View(); len(view.Moves()) > 0 {
		r.performDuringMoves(view)
	} else {
		r.performAdmitted()
	}
	if r.source == fromMaster && j.err == nil && !r.inLane {
		r.appendRequest(j.lead)
		r.wrote = true
	}
	r.conclude()
}

func (r *Runner) performDuringMoves(view *cluster.View) {
	j := &r.job
	r.carrying = j.carries(view)
	if r.needsTrial(view) {
		j.err = r.try(view, j.lead, j.transactionRequests(), j.reply, r.performAdmitted)
	} else {
		r.performAdmitted()
	}
}

func (r *Runner) performAdmitted() {
	if r.job.transaction {
		r.performTransaction()
	} else {
		r.performCommand()
	}
}

// conclude ends a turn's changes: they enter the stream, then wake blocked clients.
func (r *Runner) conclude() {
	if r.effects.count > 0 || len(r.effects.removals) > 0 {
		r.commit()
	}
	concluded := r.executor.Hooks.Concluded.List()
	if len(r.ready)+len(r.notices)+len(concluded) > 0 {
		r.appendGathered() // Whoever is told of a write needs its position.
	}
	if r.carrying = false; len(r.ready) > 0 {
		r.serveWaiters()
		r.waited = true
	}
	if len(r.notices) > 0 {
		r.postNotices()
	}
	if r.wrote {
		for _, tell := range concluded {
			(*tell)()
		}
	}
}

// Clock is the time by which keys expire. Unlike Call.Now, it goes on during a turn.
func (r *Runner) Clock() time.Time {
	return time.Now().Add(time.Duration(r.executor.skew.Load()) * time.Millisecond)
}

func (r *Runner) freezeClock() {
	r.now = (r.beganAt+int64(r.clock.Elapsed()))/int64(time.Millisecond) + r.executor.skew.Load()
}
