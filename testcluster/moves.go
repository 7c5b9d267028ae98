package testcluster

import (
	"net"
	"strconv"
)

// MoveSlot moves a slot and its keys to another master, key by key as redis-cli does.
func (c *Cluster) MoveSlot(slot int, to *Node) {
	c.t.Helper()
	c.HoldSlot(slot, to)()
}

// HoldSlot opens a slot's migration to another master, moves the given keys of database 0,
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
		c.must(from, migrateCommand(to, 0, key)...)
	}
	return func() {
		c.t.Helper()
		databases, _ := strconv.Atoi(from.setting("cluster-databases"))
		for database := range max(databases, 1) {
			c.check(from.migrateAll(slot, database, to))
		}
		c.must(to, "CLUSTER", "SETSLOT", slot, "NODE", to.id)
		c.must(from, "CLUSTER", "SETSLOT", slot, "NODE", to.id)
		c.Settle()
	}
}

func (n *Node) migrateAll(slot, database int, to *Node) error {
	do := n.Do
	if database != 0 {
		conn := n.connect(patience)
		defer conn.close()
		if _, err := conn.Do("SELECT", database); err != nil {
			return err
		}
		do = conn.Do
	}
	for {
		reply, err := do("CLUSTER", "GETKEYSINSLOT", slot, 100)
		rest, _ := reply.([]any)
		if len(rest) == 0 {
			return err
		}
		if _, err := do(migrateCommand(to, database, rest...)...); err != nil {
			return err
		}
	}
}

func migrateCommand(to *Node, database int, keys ...any) []any {
	host, port, _ := net.SplitHostPort(to.addr)
	args := []any{"MIGRATE", host, port, "", database, patience.Milliseconds()}
	if password := to.setting("requirepass"); password != "" {
		args = append(args, "AUTH", password)
	}
	return append(append(args, "KEYS"), keys...)
}

func (c *Cluster) must(n *Node, args ...any) any {
	c.t.Helper()
	reply, err := n.Do(args...)
	c.check(err)
	return reply
}
