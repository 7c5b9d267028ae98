package protocol

import (
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
)

const (
	errNotTheOwner plugins.Error = "TRYAGAIN The sender does not own the slot, or this node is no master"
	errOldToken    plugins.Error = "TRYAGAIN The slot's owner has begun another transfer"
)

// Tokens is the target's end of key-by-key moves. The source takes a token
// before it restores or drops keys, and only a slot's newest token counts. So
// what a sender has given up on, or a dead one has left in a socket, does nothing.
//
// No token outlives the connection that it was given to, so they are not saved.
// Any goroutine may use them.
type Tokens [hashslot.Count]atomic.Uint32

// TakesTokens reports whether a node is one that issues them.
func TakesTokens(n *cluster.Node) bool { return n != nil && !n.Is(cluster.Foreign) }

// Issue returns a new token for a slot's owner, or 0 if this node does not import the slot or know the sender.
func (t *Tokens) Issue(view func() *cluster.View, slot int, sender string) (token uint32, err error) {
	fromOwner := func(view *cluster.View) bool {
		owner := view.Owner(slot)
		return owner != nil && owner.ID == sender && view.Myself().Is(cluster.Master)
	}
	switch before := view(); {
	case before.Node(sender) == nil:
	case !fromOwner(before):
		return 0, errNotTheOwner
	case before.ImportingFrom(slot) != nil:
		// The sender's successor may have taken a token since the view was read.
		if token = t[slot].Add(1); !fromOwner(view()) {
			return 0, errNotTheOwner
		}
	}
	return token, nil
}

// Check returns why a token does not count. It belongs to the slot's turn, so
// that no later token's command can come between it and the change.
func (t *Tokens) Check(view *cluster.View, slot int, token int64) error {
	switch {
	case view.Serves(slot):
		return errNotTheOwner
	case token == 0 || token != int64(t[slot].Load()):
		return errOldToken
	}
	return nil
}
