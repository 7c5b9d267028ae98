package replication_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAResyncThatWouldNotFitDropsTheOldDataUnlessItIsTheOnlyOtherCopy(t *testing.T) {
	const megabyte = 1 << 20
	for _, c := range []struct {
		name                 string
		replicas             int
		room, growth         int
		dropped, shortOfRoom bool
	}{
		{name: "it fits", replicas: 2, room: 20},
		{name: "it does not", replicas: 2, room: 1, dropped: true},
		{name: "the data has grown", replicas: 2, room: 4, growth: 8, dropped: true},
		{name: "the only other copy", replicas: 1, room: 1, shortOfRoom: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			cluster, master := shard(t, c.replicas, map[string]string{"repl-backlog-size": "16kb"})
			replica := cluster.Nodes()[1]
			fill := func(prefix string, megabytes int) {
				for i := range megabytes {
					do(t, master, "SET", fmt.Sprint(prefix, i), strings.Repeat("x", megabyte))
				}
			}
			fill("old", 2)
			awaitEqual(t, master, replica)
			used, _ := strconv.Atoi(replica.Info("used_memory"))
			do(t, replica, "CONFIG", "SET", "maxmemory", used+c.room*megabyte)

			do(t, replica, "CONFIG", "SET", "masterauth", "keeps it out")
			do(t, replica, "CLIENT", "KILL", "TYPE", "master")
			eventually(t, "it leaves the set", func() bool { return replica.Info("in_sync") == "0" })
			fill("old", 2)
			fill("new", c.growth)
			do(t, replica, "CONFIG", "SET", "masterauth", "")
			awaitEqual(t, master, replica)
			cluster.Settle()
			require.Equal(t, c.dropped, strings.Contains(replica.Log(), "dropping the old data"))
			require.Equal(t, c.shortOfRoom, strings.Contains(replica.Log(), "which stays"))
		})
	}
}
