// Package transcript tests one machine of the control plane by itself, on a virtual clock.
// A test gives it messages, lets time pass, and compares what it has said, and when.
package transcript

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// Run is a machine and its clock.
type Run struct {
	// Replication is what the machine reads of the data plane.
	Replication msg.Replication

	t                *testing.T
	machine          msg.Machine
	began, now, wake time.Time
	said             []string
}

// Start makes a machine whose node timeout is 10 seconds, unless config has another.
func Start[M msg.Machine](t *testing.T, config msg.Config, newMachine func(msg.Env) M) *Run {
	r := &Run{t: t, began: time.Unix(1_700_000_000, 0)}
	if r.now = r.began; config.NodeTimeout == 0 {
		config.NodeTimeout = 10 * time.Second
	}
	r.machine = newMachine(msg.Env{
		Config: config, Log: hclog.NewNullLogger(), Rand: rand.New(rand.NewPCG(1, 2)),
		Replication: func() msg.Replication { return r.Replication },
	})
	r.flush()
	return r
}

// Tell gives the machine a message.
func (r *Run) Tell(message msg.Message) {
	r.machine.Step(r.now, message)
	r.flush()
}

// Show gives the machine a view of a cluster that is up.
func (r *Run) Show(nodes ...*cluster.Node) {
	r.Tell(msg.Viewed{View: cluster.NewView(cluster.Layout{Nodes: nodes, Up: true})})
}

// Until lets the clock run to a time after the start.
func (r *Run) Until(elapsed time.Duration) {
	end := r.began.Add(elapsed)
	for !r.wake.After(end) {
		r.now = r.wake
		r.flush()
	}
	r.now = end
}

// Jump moves the clock without waking the machine on the way, as when its process is frozen.
func (r *Run) Jump(elapsed time.Duration) {
	r.now = r.began.Add(elapsed)
	r.flush()
}

// Says checks all effects since the last call. Each is its time, its type and those of its fields that are set.
func (r *Run) Says(want ...string) {
	r.t.Helper()
	require.Equal(r.t, want, r.said)
	r.said = nil
}

func (r *Run) flush() {
	effects, wake := r.machine.Flush(r.now)
	for _, effect := range effects {
		r.said = append(r.said, fmt.Sprint(r.now.Sub(r.began), " ", describe(effect)))
	}
	r.wake = wake
}

func describe(effect msg.Effect) string {
	value := reflect.ValueOf(effect)
	if tell, ok := effect.(msg.Tell); ok {
		value = reflect.ValueOf(tell.Message)
	}
	words := []string{value.Type().Name()}
	for field, content := range value.Fields() {
		if field.IsExported() && !content.IsZero() && field.Type != reflect.TypeFor[time.Time]() {
			words = append(words, fmt.Sprint(field.Name, "=", content))
		}
	}
	return strings.Join(words, " ")
}

// Master returns a Troupe master with slots.
func Master(id string, flags cluster.Flags) *cluster.Node {
	return &cluster.Node{ID: id, Flags: cluster.Master | cluster.Troupe | flags, SlotCount: 1}
}

// Replica returns a Troupe replica.
func Replica(id, master string, flags cluster.Flags) *cluster.Node {
	return &cluster.Node{ID: id, MasterID: master, Flags: cluster.Replica | cluster.Troupe | flags}
}

// Pong returns a Troupe node's answer to a ping.
func Pong(from string, gossip ...bus.Gossip) msg.Heard {
	header := bus.Header{Sender: from, Troupe: bus.Troupe{Marks: bus.IsTroupe}}
	return msg.Heard{Message: &bus.Message{Type: bus.Pong, Header: header, Gossip: gossip}, Answer: true}
}
