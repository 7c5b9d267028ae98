package sim

import (
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/bus"
)

const dialTimeout = time.Second

var errDialTimeout = errors.New("the dial timed out")

// path is one direction between two nodes.
type path struct{ from, to *node }

// network carries packets in order on each link, like TCP.
type network struct {
	// latency is the longest delay of a packet.
	latency time.Duration
	// loss is the chance that a packet vanishes.
	loss float64
	// cuts hold packets back until they heal. refusals reject connections.
	cuts, refusals map[path]bool
	stalled        []*end
	addresses      int
	packets        int
}

func newNetwork() network {
	return network{latency: time.Millisecond, cuts: map[path]bool{}, refusals: map[path]bool{}}
}

// end is one side of a link.
type end struct {
	owner  *process
	id     msg.LinkID
	target *node
	// far is nil until the link connects.
	far *end
	// unsent waits for the link to connect or a cut to heal; nil stands for the close.
	unsent  []*bus.Message
	arrival time.Duration
	closed  bool
}

func (w *world) delay() time.Duration { return w.latency/10 + w.upTo(w.latency*9/10) }

func (p *process) ends() (ends []*end) {
	for _, id := range slices.Sorted(maps.Keys(p.links)) {
		ends = append(ends, p.links[id])
	}
	return ends
}

func (p *process) dial(e msg.Dial) {
	w := p.w
	near := &end{owner: p, id: e.Link, target: w.byAddr[e.Addr]}
	p.links[e.Link] = near
	w.after(2*w.delay(), func() {
		switch to := near.target; {
		case near.closed || p.process != p:
		case to == nil || to.off || w.cuts[path{p.node, to}] || w.cuts[path{to, p.node}]:
			w.after(dialTimeout, func() { near.down(errDialTimeout) })
		case to.process == nil || w.refusals[path{p.node, to}]:
			near.down(transport.ErrRefused)
		default:
			near.connect(to.process)
		}
	})
}

func (e *end) connect(to *process) {
	to.lastInbound--
	e.far = &end{owner: to, id: to.lastInbound, target: e.owner.node, far: e}
	to.links[e.far.id] = e.far
	for _, side := range []*end{e, e.far} {
		side.owner.post(msg.Topology, msg.LinkUp{Link: side.id, LocalIP: side.owner.ip, RemoteIP: side.target.ip})
	}
	e.retransmit()
}

func (p *process) send(s msg.Send) {
	w, e := p.w, p.links[s.Link]
	w.checkPacket(p, s.Message)
	w.packets++
	if e != nil && (w.tap == nil || w.tap(p.node, e.target, s.Message)) && (w.loss == 0 || w.rand.Float64() >= w.loss) {
		e.transmit(s.Message)
	}
}

func (e *end) transmit(packet *bus.Message) {
	w := e.owner.w
	if e.far == nil || len(e.unsent) > 0 || len(w.cuts) > 0 && w.cuts[path{e.owner.node, e.target}] {
		if e.unsent = append(e.unsent, packet); e.far != nil && len(e.unsent) == 1 {
			w.stalled = append(w.stalled, e)
		}
		return
	}
	e.arrival = max(e.arrival, w.now+w.delay())
	w.after(e.arrival-w.now, func() { e.far.receive(packet) })
}

func (e *end) retransmit() {
	unsent := e.unsent
	e.unsent = nil
	for _, packet := range unsent {
		e.transmit(packet)
	}
}

func (e *end) receive(packet *bus.Message) {
	switch p := e.owner; {
	case e.closed || p.off:
	case p.process != p:
		e.close() // the machine is back, and resets what it does not know
	case packet == nil:
		e.down(io.EOF)
	default:
		p.post(msg.Topology, msg.Packet{Link: e.id, Message: p.falsify(packet)})
	}
}

// down tells the owner that the link is gone.
func (e *end) down(err error) {
	if !e.closed {
		e.closed = true
		delete(e.owner.links, e.id)
		e.owner.post(msg.Topology, msg.LinkDown{Link: e.id, Err: err})
	}
}

func (e *end) close() {
	e.closed = true
	delete(e.owner.links, e.id)
	e.transmit(nil)
}

func (w *world) cut(from, to *node) {
	w.logf("cut %s > %s", from.name, to.name)
	w.cuts[path{from, to}] = true
}

// isolate cuts the nodes off from all others, in both directions.
func (w *world) isolate(nodes ...*node) {
	for _, n := range nodes {
		w.logf("isolate %s", n.name)
		for _, other := range w.nodes {
			if !slices.Contains(nodes, other) {
				w.cuts[path{n, other}], w.cuts[path{other, n}] = true, true
			}
		}
	}
}

// refuse acts as a firewall that resets and rejects what one node dials to another.
func (w *world) refuse(from, to *node) {
	w.logf("refuse %s > %s", from.name, to.name)
	w.refusals[path{from, to}] = true
	if from.process == nil {
		return
	}
	for _, e := range from.process.ends() {
		if e.target == to && !e.id.Inbound() && e.far != nil {
			e.down(io.EOF)
			e.far.down(io.EOF)
		}
	}
}

func (w *world) heal() {
	w.logf("heal the network")
	clear(w.cuts)
	clear(w.refusals)
	stalled := w.stalled
	w.loss, w.stalled = 0, nil
	for _, e := range stalled {
		e.retransmit()
	}
}
