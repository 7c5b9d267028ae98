package testcluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func TestSettleNamesWhatItCannotWaitOut(t *testing.T) {
	type (
		options = testcluster.Options
		cluster = *testcluster.Cluster
	)
	killOwner := func(c cluster) { c.Owner("k").Kill() }
	for name, test := range map[string]struct {
		options options
		fault   func(cluster)
		cause   string
	}{
		"no replica":  {options{Masters: 3}, killOwner, "has no replica that may take over"},
		"no majority": {options{Masters: 2, Replicas: 1}, killOwner, "1 of 2 are gone"},
		"a pair":      {options{Standalone: true, Replicas: 1}, killOwner, "one node is no majority"},
		"a cut":       {options{Masters: 3}, func(c cluster) { c.Cut(c.Nodes()[0], c.Nodes()[1]); awaitSuspicion(t, c.Nodes()[0]) }, "cut off from each other"},
		"a stale replica": {options{Masters: 3}, func(c cluster) {
			master := c.Owner("k")
			replica := c.AddNode(master)
			master.Freeze()
			replica.Restart()
		}, "has no replica that may take over"},
		"a lost copy": {options{Replicas: 1, Config: map[string]string{"replica-ack-timeout": "60000"}}, func(c cluster) {
			c.Nodes()[1].Freeze()
			c.Nodes()[0].Restart()
		}, "may lack writes"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inner := new(exampleT)
			defer inner.end()
			test.options.Transport, test.options.SkipComparison = "tcp", true
			c := testcluster.Start(inner, test.options)
			test.fault(c)
			defer func() { require.Regexp(t, "cannot settle: .*"+test.cause, recover()) }()
			c.Settle()
		})
	}
}

func awaitSuspicion(t *testing.T, n *testcluster.Node) {
	assert.Eventually(t, func() bool { return strings.Contains(fmt.Sprint(n.Do("CLUSTER", "NODES")), "fail") }, time.Minute, 10*time.Millisecond)
}
