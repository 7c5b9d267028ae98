package cluster

import "sync/atomic"

// Current holds the view by which a node routes commands.
type Current struct {
	view    atomic.Pointer[View]
	changed atomic.Pointer[chan struct{}]
}

// NewCurrent returns a holder without a view.
func NewCurrent() *Current {
	c := &Current{}
	c.changed.Store(new(make(chan struct{})))
	return c
}

// View returns the latest view.
func (c *Current) View() *View { return c.view.Load() }

// SetView replaces the view. It does not block.
func (c *Current) SetView(view *View) {
	c.view.Store(view)
	close(*c.changed.Swap(new(make(chan struct{}))))
}

// ViewChanged returns a channel that the next SetView closes.
func (c *Current) ViewChanged() <-chan struct{} { return *c.changed.Load() }

// IsReplica reports whether the node's writes come from a master.
func (c *Current) IsReplica() bool { return c.View().Myself().Is(Replica) }
