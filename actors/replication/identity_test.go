package replication

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
)

// identifyTo has a replica with a password identify a master that gives the answers. It returns the names of the commands sent.
func identifyTo(t *testing.T, key cluster.LinkKey, answer func(command []string) string) (sent string, err error) {
	r := newRig(t, "replica")
	require.NoError(t, r.settings.password.Set("secret"))
	master, conn := newPeer(t)
	l := &link{replication: r.Replication, master: "master"}
	l.attach(conn)
	done := make(chan error)
	go func() {
		err := l.identify(key)
		conn.Close()
		done <- err
	}()
	for command := master.command(); len(command) > 0; command = master.command() {
		sent += " " + command[0]
		fmt.Fprint(master, answer(command), "\r\n")
	}
	return strings.TrimSpace(sent), <-done
}

func TestOnlyTheMasterIsSentThePassword(t *testing.T) {
	for name, c := range map[string]struct {
		alter func(*challenge)
		sent  string
	}{
		"the master":         {func(*challenge) {}, "REPLHELLO AUTH REPLCONF"},
		"another key":        {func(c *challenge) { c.key[0]++ }, "REPLHELLO"},
		"another node":       {func(c *challenge) { c.master = "stranger" }, "REPLHELLO"},
		"an earlier answer":  {func(c *challenge) { c.replicaNonce = "earlier" }, "REPLHELLO"},
		"a sibling's answer": {func(c *challenge) { c.replica = "sibling" }, "REPLHELLO"},
	} {
		var h handshake
		sent, err := identifyTo(t, testKey, func(command []string) string {
			switch command[0] {
			case "REPLHELLO":
				h.challenge = challenge{key: testKey, master: "master", replica: command[1], masterNonce: "n", replicaNonce: command[2]}
				c.alter(&h.challenge)
				return "+n " + h.challenge.proof(cluster.Master)
			case "REPLCONF":
				require.NoError(t, h.takeProof(command[2]))
			}
			return "+OK"
		})
		require.Equal(t, c.sent, sent, name)
		if name == "the master" {
			require.NoError(t, err)
			require.Equal(t, "replica", h.node)
		} else {
			require.ErrorIs(t, err, errWrongProof, name)
		}
	}
	for _, answer := range []string{"+OK", "+", "-NOAUTH Authentication required.", "-ERR unknown command 'REPLHELLO'"} {
		sent, err := identifyTo(t, testKey, func([]string) string { return answer })
		require.ErrorIs(t, err, errWrongProof, answer)
		require.Equal(t, "REPLHELLO", sent, answer)
	}
}

func TestAReplicaHasOneTryToProveItself(t *testing.T) {
	c := challenge{key: testKey, master: "master", replica: "replica", masterNonce: "m", replicaNonce: "r"}
	h := handshake{challenge: c}
	require.Error(t, h.takeProof(c.proof(cluster.Master)), "the master's own proof")
	require.Error(t, h.takeProof(c.proof(cluster.Replica)), "a second try")
	require.Error(t, h.takeProof(challenge{}.proof(cluster.Replica)), "a proof of no challenge")
	require.Empty(t, h.node)
}

func TestAForeignMasterIsAskedForItsID(t *testing.T) {
	const master, stranger, noAuth, noPerm = "$6\r\nmaster", "$8\r\nstranger", "-NOAUTH", "-NOPERM"
	for _, c := range []struct{ beforeLogin, afterLogin, sent, err string }{
		{master, "", "CLUSTER AUTH", ""},
		{stranger, "", "CLUSTER", `is "stranger"`},
		{noAuth, master, "CLUSTER AUTH CLUSTER", ""},
		{noAuth, stranger, "CLUSTER AUTH CLUSTER", `is "stranger"`},
		{noPerm, stranger, "CLUSTER AUTH CLUSTER", `is "stranger"`},
		{noAuth, noPerm, "CLUSTER AUTH CLUSTER", ""},
		{noAuth, "-LOADING", "CLUSTER AUTH CLUSTER", "LOADING"},
		{"-ERR unknown command 'CLUSTER'", "", "CLUSTER AUTH", ""},
		{"-ERR This instance has cluster support disabled", "", "CLUSTER", "disabled"},
	} {
		id := c.beforeLogin
		sent, err := identifyTo(t, cluster.LinkKey{}, func(command []string) string {
			if command[0] == "AUTH" {
				id = c.afterLogin
				return "+OK"
			}
			return id
		})
		require.Equal(t, c.sent, sent, c)
		if c.err == "" {
			require.NoError(t, err, c)
		} else {
			require.ErrorContains(t, err, c.err, c)
		}
	}
}
