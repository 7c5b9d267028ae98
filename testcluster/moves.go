package testcluster

import (
	"net"
)

// MoveSlot moves a slot and its keys to another master, key by key as redis-cli does.
func (c *Cluster) MoveSlot(slot int, to *Node) {
	c.t.Helper()
	c.HoldSlot(slot, to)()
}

// HoldSlot opens a slot's migration to another master, moves the given keys,
// and leaves it open. The source then answers ASK for those keys and for new
// ones. finish moves the rest and closes the migration.
func (c *Cluster) HoldSlot(slot int, to *Node, keys ...string) (finish func()) {
	c.t.Helper()
	from := c.slotOwner(slot)
	if from == to {
		return func() {}
	}
	c.must(to, "CLUSTER", "SETSLOT", slot, "IMPORTING", from.id)
	c.must(from, "CLUSTER", "SETSLOT", slot, "MIGRATING", to.id)
	for _, key := range keys {
		c.migrate(from, to, key)
	}
	return func() {
		c.t.Helper()
		for {
			rest, _ := c.must(from, "CLUSTER", "GETKEYSINSLOT", slot, 100).([]any)
			if len(rest) == 0 {
				break
			}
			c.migrate(from, to, rest...)
		}
		c.must(to, "CLUSTER", "SETSLOT", slot, "NODE", to.id)
		c.must(from, "CLUSTER", "SETSLOT", slot, "NODE", to.id)
		c.Settle()
	}
}

func (c *Cluster) migrate(from, to *Node, keys ...any) {
	c.t.Helper()
	host, port, _ := net.SplitHostPort(to.addr)
	args := []any{"MIGRATE", host, port, "", 0, patience.Milliseconds()}
	if password := to.setting("requirepass"); password != "" {
		args = append(args, "AUTH", password)
	}
	c.must(from, append(append(args, "KEYS"), keys...)...)
}

func (c *Cluster) must(n *Node, args ...any) any {
	c.t.Helper()
	reply, err := n.Do(args...)
	c.check(err)
	return reply
}
