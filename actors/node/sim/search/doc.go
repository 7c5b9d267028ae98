// Package search tries every order of events in a small cluster, within bounds,
// and looks for one that undoes a reply. It goes breadth first and visits each
// state once, so the trace that it finds is a shortest one.
//
// The cluster has three shards. In the first, m is the master and a and b are
// its replicas, all in sync at the start; only their data is followed. The other
// masters, v and w, vote on its record, and x may replace v.
//
// The search runs the real quorum.Proposer, quorum.NextVoters, replication.Machine
// and commitlog.Watermark, with appendfsync auto. It does not run topology.Machine,
// whose clocks and sequence numbers would make every state a new one: roles.go
// restates its rules for leading, campaigning and recovering, and must change with them.
//
// What it leaves out, it replaces by "at any time":
//
//   - There is no failure detection and no election of an epoch. Any replica may
//     campaign, and has the votes at once. Any timeout may fire.
//   - There are no leases. A replaced master takes writes until it learns better,
//     so the search says nothing of stale reads.
//   - A node that is down is one that takes no step, so a crash is also a restart.
//     The crash of a mere voter changes nothing, since it saves before it answers.
//   - A ping and its answer show their senders' registers. Any number of pings
//     are lost, and the stream may lag without limit. A ping that arrives is
//     answered at once, and a write acknowledged at once, except for Bounds.Delays.
//     Only pings that can matter are sent: see mover.pings.
//
// Within a node, topology and the replication machine answer each other at once,
// and a full sync is one step. Operators' commands, moves of slots, replica-ack
// none and nodes that keep no records are the seeded simulator's alone.
//
// States are told apart by a 64-bit hash. Among 50 million, the chance that any two share one is below 1 in 10,000.
package search
