package sim

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/election"
	"github.com/troupekv/troupe/actors/failure"
	"github.com/troupekv/troupe/actors/gossip"
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/planner"
	"github.com/troupekv/troupe/actors/replication"
	"github.com/troupekv/troupe/actors/topology"
)

// epoch is the Unix time at which every run begins.
const epoch = 1_700_000_000

// node is a machine, whose disk outlives its processes.
type node struct {
	w        *world
	name, id string
	ip       string
	config   msg.Config
	seeds    []*node
	// drift is how much faster its clock runs, in thousandths.
	drift time.Duration
	disk  []byte
	// off means that the machine is silent, instead of refusing connections.
	off     bool
	process *process
	files
	// shard is that of its last view. A detached replica cannot reach its master's stream.
	shard    string
	detached bool
	// servedMovingSlot is as of its last view.
	servedMovingSlot bool
}

// process is one run of a node.
type process struct {
	*node
	actors      [msg.Roles]actor
	links       map[msg.LinkID]*end
	lastInbound msg.LinkID
	view        *cluster.View
	lease       msg.Lease
	leadership  msg.Leadership
	activity    msg.Activity
	data
	migration
	paused bool
	frozen bool
	// overdue is what waits for a frozen process to wake.
	overdue []func()
	replies map[chan<- msg.Result]func(msg.Result)
}

type actor struct {
	machine msg.Machine
	mailbox []msg.Message
	// busy is set from when a turn is scheduled until its effects are done.
	busy bool
	// alarm is the time of the earliest wake-up that is scheduled.
	alarm time.Time
}

func (w *world) addNode() *node {
	n := &node{w: w, name: fmt.Sprintf("n%d", len(w.nodes)), config: w.config, files: files{durable: true, policy: commitlog.SyncAuto}}
	n.config.Announce = cluster.Address{Port: 6379, BusPort: 16379}
	w.nodes = append(w.nodes, n)
	n.relocate()
	return n
}

// relocate gives the node an address that no node has had.
func (n *node) relocate() {
	delete(n.w.byAddr, n.address().BusAddr())
	n.w.addresses++
	n.ip = fmt.Sprintf("10.0.%d.%d", n.w.addresses/256, n.w.addresses%256)
	n.w.byAddr[n.address().BusAddr()] = n
}

func (n *node) address() cluster.Address {
	a := n.config.Announce
	a.IP = n.ip
	return a
}

func (n *node) clock() time.Time {
	return time.Unix(epoch, int64(n.w.now+n.w.now*n.drift/1000))
}

// until returns how long the world takes to bring the node's clock just past a time.
func (n *node) until(t time.Time) time.Duration {
	return max(t.Sub(n.clock()), 0)*1000/(1000+n.drift) + time.Microsecond
}

func (n *node) running() bool { return n.process != nil && !n.process.frozen }

func (p *process) env(role msg.Role) msg.Env {
	return msg.Env{
		Config: p.config, Log: p.logger(role.String()), Rand: rand.New(rand.NewPCG(p.w.rand.Uint64(), 0)),
		Replication: p.replication, HasKeys: p.hasKeys,
	}
}

func (n *node) logger(name string) hclog.Logger {
	if n.w.trace == nil {
		return hclog.NewNullLogger()
	}
	return hclog.New(&hclog.LoggerOptions{Name: name, Output: nodeLog{n}, DisableTime: true})
}

// nodeLog writes a node's log into the trace, with names in place of ids.
type nodeLog struct{ *node }

func (l nodeLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	for _, n := range l.w.nodes {
		if n.id != "" {
			text = strings.ReplaceAll(text, n.id, n.name)
		}
	}
	l.w.logf("%-3s %s", l.name, text)
	return len(line), nil
}

func (n *node) start() {
	if n.process != nil {
		return
	}
	n.w.logf("start %s", n.name)
	n.off = false
	p := &process{node: n, links: map[msg.LinkID]*end{}, replies: map[chan<- msg.Result]func(msg.Result){}}
	p.openData()
	top, err := topology.New(p.env(msg.Topology), n.clock(), n.disk)
	if err != nil {
		n.w.violate("%s cannot read its own nodes.conf: %v", n.name, err)
		return
	}
	if p.view = top.View(); p.view.Myself().Is(cluster.Master) {
		p.stream.Branch(n.w.newHistory())
	}
	p.actors[msg.Topology].machine = top
	p.actors[msg.Gossip].machine = gossip.New(p.env(msg.Gossip))
	p.actors[msg.Failure].machine = failure.New(p.env(msg.Failure))
	p.actors[msg.Election].machine = election.New(p.env(msg.Election))
	p.actors[msg.InSync].machine = replication.NewMachine(p.env(msg.InSync), p.stream, p.watermark)
	if p.config.Plans() {
		p.actors[msg.Planner].machine = planner.New(p.env(msg.Planner))
	}
	n.process, n.id, n.shard = p, p.view.Myself().ID, p.view.Myself().ShardID
	// A node tells by its keys whether its files hold its present shard.
	p.synced = len(p.log) > 0 && p.copyOf == n.shard
	p.schedule(msg.Topology)
	p.followMoves(nil)
}

// kill ends the process. Its peers see their links close.
func (n *node) kill() {
	if p := n.stop("kill"); p != nil {
		for _, e := range p.ends() {
			e.close()
		}
		p.hangUp()
	}
}

// powerOff ends the process without a word to its peers.
func (n *node) powerOff() {
	if p := n.stop("power off"); p != nil {
		n.off, p.upstream = true, nil
	}
	n.loseUnsynced()
}

func (n *node) stop(how string) *process {
	p := n.process
	if p != nil {
		n.w.logf("%s %s", how, n.name)
		n.process, p.feeds = nil, nil
		if !n.durable {
			n.wipe()
		}
		if n.w.unsyncedVotes {
			n.disk = regexp.MustCompile(`lastVoteEpoch \d+`).ReplaceAll(n.disk, []byte("lastVoteEpoch 0"))
		}
	}
	return p
}

func (n *node) freeze() {
	if n.running() {
		n.w.logf("freeze %s", n.name)
		n.process.frozen = true
	}
}

func (n *node) thaw() {
	p := n.process
	if p == nil || !p.frozen {
		return
	}
	n.w.logf("thaw %s", n.name)
	p.frozen = false
	n.w.checkWriters()
	p.serveClients()
	for _, run := range p.overdue {
		p.later(n.w.upTo(time.Millisecond), run)
	}
	p.overdue = nil
}

// later runs a function in the process, if and when that runs.
func (p *process) later(d time.Duration, run func()) {
	p.w.after(d, func() {
		switch {
		case p.process != p:
		case p.frozen:
			p.overdue = append(p.overdue, run)
		default:
			run()
		}
	})
}

func (p *process) post(role msg.Role, m msg.Message) {
	p.actors[role].mailbox = append(p.actors[role].mailbox, m)
	p.schedule(role)
}

// order gives an operator's command to the node; then, if not nil, gets the result.
func (n *node) order(c msg.Command, then func(msg.Result)) {
	if n.process == nil {
		return
	}
	role, to := msg.Topology, make(chan msg.Result)
	if _, ok := c.(msg.CountReports); ok {
		role = msg.Failure
	}
	n.process.replies[to] = then
	n.process.post(role, msg.Request{Command: c, ReplyTo: to})
}

func (p *process) schedule(role msg.Role) {
	if a := &p.actors[role]; !a.busy {
		a.busy = true
		p.later(p.w.upTo(p.w.jitter), func() { p.turn(role) })
	}
}

func (p *process) turn(role msg.Role) {
	a, now := &p.actors[role], p.clock()
	for _, m := range a.mailbox {
		a.machine.Step(now, m)
	}
	clear(a.mailbox)
	a.mailbox = a.mailbox[:0]
	effects, wake := a.machine.Flush(now)
	if !a.alarm.After(now) || wake.Before(a.alarm) {
		a.alarm = wake
		p.later(p.until(wake), func() {
			if a.alarm.Equal(wake) {
				a.alarm = time.Time{}
				p.schedule(role)
			}
		})
	}
	p.perform(role, effects)
}

// perform carries out effects. A save takes time, in which the process may die.
func (p *process) perform(role msg.Role, effects []msg.Effect) {
	for i, effect := range effects {
		if save, ok := effect.(msg.Save); ok {
			p.later(p.w.upTo(p.w.diskDelay), func() {
				p.disk = save.Data
				p.perform(role, effects[i+1:])
			})
			return
		}
		if p.apply(effect); p.process != p {
			return
		}
	}
	if p.actors[role].busy = false; len(p.actors[role].mailbox) > 0 || p.actors[role].alarm.IsZero() {
		p.schedule(role)
	}
}

func (p *process) apply(effect msg.Effect) {
	switch e := effect.(type) {
	case msg.Tell:
		p.pass(e)
	case msg.Send:
		p.send(e)
	case msg.Dial:
		p.dial(e)
	case msg.Hangup:
		if end := p.links[e.Link]; end != nil {
			end.close()
		}
	case msg.Lease:
		p.lease = e
	case msg.Show:
		p.w.checkView(p, e.View)
		last := p.view
		p.view = e.View
		p.followView(last)
		p.w.checkWriters()
	case msg.Pause:
		p.pause(e.Number)
	case msg.Resume:
		p.paused = false
	case msg.Reply:
		then := p.replies[e.To]
		if delete(p.replies, e.To); then != nil {
			then(e.Result)
		}
	case msg.MoveSlots:
		p.movePlanned(e)
	case msg.Activity:
		p.activity = e
	case msg.FindSeeds:
		p.findSeeds()
	}
}

func (p *process) findSeeds() {
	var addrs []string
	for _, seed := range p.seeds {
		addrs = append(addrs, seed.address().BusAddr())
	}
	p.post(msg.Topology, msg.SeedsFound{Needed: addrs})
	for _, addr := range addrs {
		p.post(msg.Topology, msg.Visit{Addr: addr})
	}
}
