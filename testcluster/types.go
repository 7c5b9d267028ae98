package testcluster

import (
	"fmt"
	"slices"
	"testing"
)

// CheckType checks that a value of a plugin's type survives replication, DUMP
// and RESTORE, a snapshot file, a full sync and both kinds of slot move.
//
// It starts a cluster of its own shape with the given options, and runs the
// commands in writes, which must create key. After each journey the commands in
// reads must answer as they did at first, so they must change nothing and
// depend on neither time nor chance.
func CheckType(t testing.TB, options Options, key string, writes, reads [][]any) {
	t.Helper()
	options.Masters, options.Replicas = 2, 0
	c := Start(t, options)
	home, other := c.Owner(key), c.Nodes()[0]
	if other == home {
		other = c.Nodes()[1]
	}
	replica := c.AddNode(home)
	for _, command := range writes {
		c.must(home, command...)
	}
	if c.must(home, "EXISTS", key) != int64(1) {
		t.Fatalf("testcluster: the writes did not create the key %q", key)
	}
	want := c.observe(key, reads)
	after := func(journey string) {
		t.Helper()
		if got := c.observe(key, reads); !slices.Equal(got, want) {
			t.Fatalf("testcluster: after %s, the key %q reads\n%q\nand not\n%q", journey, key, got, want)
		}
	}

	c.FailOver(replica)
	after("replication")
	c.must(replica, "RESTORE", key, c.expiry(replica, key), c.must(replica, "DUMP", key), "REPLACE", "ABSTTL")
	after("DUMP and RESTORE")
	c.must(replica, "DEBUG", "RELOAD")
	after("a snapshot was saved and loaded")
	late := c.AddNode(replica)
	c.FailOver(late)
	after("a full sync")
	c.MoveSlot(Slot(key), other)
	after("MIGRATE")
	c.moveAtomically(Slot(key), other, late)
	after("an atomic slot move")
}

func (c *Cluster) expiry(n *Node, key string) int64 {
	c.t.Helper()
	at, _ := c.must(n, "PEXPIRETIME", key).(int64)
	return max(at, 0)
}

// observe notes only whether the key expires, because MIGRATE shifts the instant.
func (c *Cluster) observe(key string, reads [][]any) []string {
	c.t.Helper()
	owner := c.Owner(key)
	seen := []string{fmt.Sprint("type ", c.must(owner, "TYPE", key)), fmt.Sprint("expires ", c.expiry(owner, key) > 0)}
	for _, command := range reads {
		seen = append(seen, fmt.Sprint(c.must(owner, command...)))
	}
	return seen
}

func (c *Cluster) moveAtomically(slot int, from, to *Node) {
	c.t.Helper()
	c.must(from, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", to.id)
	c.check(await(func() error {
		if members, _ := from.members(); members[to.id].Owns(slot) {
			return nil
		}
		moves, err := from.Do("CLUSTER", "GETSLOTMIGRATIONS")
		if err != nil {
			return err
		}
		return fmt.Errorf("slot %d did not move: %v", slot, moves)
	}))
	c.Settle()
}
