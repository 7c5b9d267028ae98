package cluster

// PromiseState tells whether what a shard's master says to clients stays true.
type PromiseState string

const (
	// PromiseOn holds while replies wait for the in-sync set, and only its members can be elected.
	PromiseOn PromiseState = "on"
	// PromiseOff holds while the shard replicates as Redis does, so that a failover may undo replies.
	PromiseOff PromiseState = "off"
	// PromiseWaiting holds while the shard answers nothing, because that might undo a reply.
	PromiseWaiting PromiseState = "waiting"
)

// AcceptLoss is the command by which an operator has a waiting shard go on with the data of one node.
const AcceptLoss = "CLUSTER FAILOVER TAKEOVER"

// Promise is the state of a node's own shard.
type Promise struct {
	State PromiseState
	// Reason is a clause that says why the state is off or waiting.
	Reason string
	// WaitingFor holds the ids of the nodes that a waiting shard needs.
	WaitingFor []string
	// Voters holds, on a master that keeps an in-sync set, the voters of its last saved record.
	Voters []string
}

// LinkKey is a secret that a master gives a replica over the bus. With it the
// two prove their node ids on the replication link. The zero value is no key.
type LinkKey [16]byte

// AsynchronousPromise is that of standalone nodes of which one replicates the other.
func AsynchronousPromise() Promise {
	return Promise{State: PromiseOff, Reason: "REPLICAOF replicates as Redis does, so a promoted replica may lack the last writes"}
}
