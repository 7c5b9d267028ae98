// Package control is the control plane as its node sees it: the topology,
// gossip, failure and election actors behind one facade, and the CLUSTER command.
package control

import (
	"context"
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupekv/troupe/actors/cluster"
)

var errNotWired = errors.New("the control plane is not wired yet")

// Plane is one node's control plane.
type Plane struct{}

// Open locks and loads nodes.conf, or creates it.
func Open(Options) (*Plane, error) { return nil, errNotWired }

// Spawn listens on the bus and starts the actors as children of ctx's actor.
// Load the data first: a restarted master compares it with its replicas'.
func (p *Plane) Spawn(actor.Context) error { return errNotWired }

// Close stops the actors, closes the transport and unlocks nodes.conf. It must
// not be called from an actor.
func (p *Plane) Close() {}

// View returns the present view. It is valid from Open on.
func (p *Plane) View() *cluster.View { return nil }

// LeaseValid reports whether a master may acknowledge writes at now, which
// must come from time.Now.
func (p *Plane) LeaseValid(now time.Time) bool { return false }

// Publish sends a message to the other nodes, waiting while a healthy peer's link is full.
func (p *Plane) Publish(Message) {}

// OnPublish sets, before Spawn, the receiver of other nodes' messages. It runs
// on the transport's goroutines, in order for each sender.
func (p *Plane) OnPublish(func(Message)) {}

// SendPlugin sends a payload to a plugin on one Troupe peer, or on all if nodeID is empty.
func (p *Plane) SendPlugin(nodeID, plugin string, payload []byte) error { return errNotWired }

// OnPlugin sets, before Spawn, the receiver of plugins' messages.
func (p *Plane) OnPlugin(func(fromID, plugin string, payload []byte)) {}

// Stats returns the counters of the bus.
func (p *Plane) Stats() Stats { return Stats{} }

// SetSlot is CLUSTER SETSLOT; action is importing, migrating, stable or node.
// A master tells its Troupe replicas over the bus and waits for them, so
// nothing needs to go into the replication stream.
func (p *Plane) SetSlot(slot int, action, nodeID string) error { return errNotWired }

// FollowSetSlot applies a CLUSTER SETSLOT found in a master's stream.
func (p *Plane) FollowSetSlot(slot int, action, nodeID string) error { return errNotWired }

// ClaimSlots makes this master the owner of slots under a new highest epoch,
// provided that fromID still owns them all, and tells every node.
func (p *Plane) ClaimSlots(slots *cluster.SlotSet, fromID string) error { return errNotWired }

// Handover gives this master's shard to its freshest healthy replica, and
// returns nil once that is done or if there is nothing to hand over.
func (p *Plane) Handover(context.Context) error { return errNotWired }
