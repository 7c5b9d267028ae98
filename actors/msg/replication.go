package msg

// What the data plane tells the replication machine.

// ReplicaLinked says that a replica which has proved its id acknowledges to
// the watermark from now on, for the copy that it has named.
type ReplicaLinked struct {
	input
	Node string
	Copy uint64
}

// ReplicaUnlinked says that the link of a ReplicaLinked has ended. It comes before that node's next one.
type ReplicaUnlinked struct {
	input
	Node string
}
