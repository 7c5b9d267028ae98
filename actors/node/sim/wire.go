package sim

import "errors"

var errClosed = errors.New("the connection is closed")

// wire is one end of a migration's TCP connection. What it sends arrives in order, also after a cut has healed.
type wire struct {
	p   *process
	far *wire
	// queue holds what is on its way. A function reports false if the far end cannot take it yet.
	queue           []func() (taken bool)
	sending, closed bool
	// onLost is told when either end has closed.
	onLost func()
}

func (w *world) connect(from, to *process) (near, far *wire) {
	near, far = &wire{p: from, onLost: func() {}}, &wire{p: to, onLost: func() {}}
	near.far, far.far = far, near
	w.moving.wires = append(w.moving.wires, near, far)
	return near, far
}

func (x *wire) send(arrive func() (taken bool)) {
	if !x.closed {
		x.queue = append(x.queue, arrive)
		x.transmit()
	}
}

// tell is send for what the far end takes at once.
func (x *wire) tell(arrive func()) {
	x.send(func() bool {
		arrive()
		return true
	})
}

func (x *wire) close() {
	if !x.closed {
		x.tell(x.far.close)
		x.closed = true
		x.p.later(0, x.onLost)
	}
}

func (x *wire) transmit() {
	to := x.far.p
	if x.sending || len(x.queue) == 0 || x.p.off || !to.w.open(x.p.node, to.node) {
		return
	}
	x.sending = true
	to.later(to.w.delay(), func() {
		for x.sending = false; len(x.queue) > 0 && (x.far.closed || x.queue[0]()); {
			x.queue = x.queue[1:]
		}
	})
}

// retransmit also closes the end of a process that is gone. It reports whether the end has nothing more to do.
func (x *wire) retransmit() (finished bool) {
	if x.p.process != x.p {
		x.close()
	}
	x.transmit()
	return x.closed && (len(x.queue) == 0 || x.far.p.process != x.far.p)
}
