package migration_test

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func library(answer string) string {
	return fmt.Sprintf("#!lua name=shop\nredis.register_function('price', function() return %q end)", answer)
}

func withPassword(masters int) testcluster.Options {
	return testcluster.Options{Masters: masters, Config: map[string]string{"requirepass": "word"}}
}

func addUser(t *testing.T, n *testcluster.Node, name string, rules ...any) {
	t.Helper()
	do(t, n, append([]any{"ACL", "SETUSER", name, "reset", "on", ">pw"}, rules...)...)
}

func TestANewMasterGetsWhatTheSlotsClientsNeed(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, withPassword(1))
	source := c.Nodes()[0]
	do(t, source, "FUNCTION", "LOAD", library("3"))
	addUser(t, source, "shop", "~shop:*", "+get", "(+set ~cart:*)")
	addUser(t, source, "watcher", "+info")
	want := do(t, source, "ACL", "GETUSER", "shop")

	for tag, move := range map[string]func(target *testcluster.Node){
		"b": func(target *testcluster.Node) {
			startMove(t, source, target, "b")
			requireEnd(t, target, "success")
		},
		"c": func(target *testcluster.Node) { c.MoveSlot(testcluster.Slot("c"), target) },
	} {
		target := c.AddNode(nil)
		replica := c.AddNode(target)
		move(target)
		assert.Equal(t, "3", do(t, target, "FCALL", "price", 1, tag))
		for _, n := range []*testcluster.Node{target, replica} {
			eventually(t, do(t, source, "FUNCTION", "DUMP"), n, "FUNCTION", "DUMP")
			assert.Equal(t, want, do(t, n, "ACL", "GETUSER", "shop"))
			assert.Equal(t, []any{"default", "shop"}, do(t, n, "ACL", "USERS"))
		}
	}
}

func TestAMoveOverwritesNothingAndWidensNoRights(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, withPassword(2))
	source, target := ends(c, "b")
	fill(t, source, "b", 3)
	requireRefusal := func(cause string) {
		t.Helper()
		state := func() []any { return []any{do(t, target, "ACL", "LIST"), do(t, target, "FUNCTION", "DUMP")} }
		before := state()
		assert.Contains(t, refused(t, source, "CLUSTER", "SETSLOT", 3300, "MIGRATING", target.ID()), cause)
		startMove(t, source, target, "b")
		assert.Contains(t, requireEnd(t, source, "failed")["message"], cause)
		require.Equal(t, before, state())
	}

	addUser(t, source, "shop", "~a", "~b", "+get", "+set")
	requireRefusal("'shop' is missing, and was not created: that would let it use the slots")
	addUser(t, target, "shop", "~a", "~b", "+get", "+set", "+del")
	requireRefusal("'shop' has other passwords or rights")
	addUser(t, target, "shop", "~b", "~a", "+set", "+get")

	do(t, source, "FUNCTION", "LOAD", library("3"))
	do(t, target, "FUNCTION", "LOAD", library("4"))
	requireRefusal("Library 'shop' already exists")
	do(t, target, "FUNCTION", "FLUSH")

	for _, n := range c.Nodes() {
		addUser(t, n, "mover", "+cluster|importslots", "+cluster|importkeys")
	}
	do(t, source, "CONFIG", "SET", "masteruser", "mover", "masterauth", "pw")
	requireRefusal("no permissions to run the 'function|load' command")
	addUser(t, source, "late", "~*", "+get")
	requireRefusal("no permissions to run the 'acl|setuser' command")

	// Without a login of its own, the source checks with that of MIGRATE.
	do(t, source, "CONFIG", "SET", "masteruser", "", "masterauth", "")
	finish := c.HoldSlot(3300, target)
	assert.Contains(t, refused(t, source, migrate(target.Addr(), "{b}0")...), "NOAUTH")
	assert.Contains(t, refused(t, source, migrate(target.Addr(), "{b}0", "AUTH", "word")...), "'late' is missing")
	do(t, source, "ACL", "DELUSER", "late")
	finish()
	assert.Equal(t, "3", do(t, target, "FCALL", "price", 1, "b"))
}

func TestALibraryThatComesDuringAMoveGoesAlong(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2})
	source, target := ends(c, "b")
	hold := holdAt(t, beforeSync, source, target)
	startMove(t, source, target, "b")
	hold.await(t)
	do(t, source, "FUNCTION", "LOAD", library("3"))
	hold.release()
	requireEnd(t, target, "success")
	assert.Equal(t, "3", do(t, target, "FCALL", "price", 1, "b"))
}

func TestAStrangerAtTheTargetsAddressIsSentNoSecret(t *testing.T) {
	t.Parallel()
	options := withPassword(2)
	options.Config["masterauth"] = "word"
	c := testcluster.Start(t, options)
	source, target := ends(c, "b")
	fill(t, source, "b", 3)

	// The stranger passes on what the target has signed before.
	signed := do(t, target, "CLUSTER", "PROVEID", "earlier").(string)
	assert.Contains(t, refused(t, target, "CLUSTER", "PROVEID", strings.Repeat("n", 65)), "nonce is longer")
	answers := []string{"+OK\r\n", "-NOAUTH Authentication required.\r\n", fmt.Sprintf("$%d\r\n%s\r\n", len(signed), signed)}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var heard strings.Builder
	var listening sync.WaitGroup
	listening.Go(func() {
		for _, answer := range answers {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			for buf := make([]byte, 4096); err == nil; {
				var n int
				n, err = conn.Read(buf)
				heard.Write(buf[:n])
				_, _ = conn.Write([]byte(answer)) // The source hangs up.
			}
			conn.Close()
		}
	})
	defer listening.Wait()
	defer listener.Close()
	announce := func(addr string) {
		_, port, _ := net.SplitHostPort(addr)
		do(t, target, "CONFIG", "SET", "cluster-announce-port", port)
		require.Eventually(t, func() bool {
			nodes, _ := source.Do("CLUSTER", "NODES")
			return strings.Contains(fmt.Sprint(nodes), addr+"@")
		}, patience, 5*time.Millisecond)
	}
	announce(listener.Addr().String())

	const cause = "cannot prove that it is that member"
	assert.Contains(t, refused(t, source, "CLUSTER", "SETSLOT", 3300, "MIGRATING", target.ID()), cause)
	for range answers[1:] {
		startMove(t, source, target, "b")
		assert.Contains(t, requireEnd(t, source, "failed")["message"], cause)
	}
	listening.Wait()
	assert.Equal(t, len(answers), strings.Count(heard.String(), "PROVEID"))
	assert.Equal(t, len(answers), strings.Count(heard.String(), "*"), "nothing else was sent")

	announce(target.Addr())
	startMove(t, source, target, "b")
	requireEnd(t, target, "success")
}
