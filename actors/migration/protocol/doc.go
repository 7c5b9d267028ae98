// Package protocol is the rules by which data moves between shards, as pure
// machines: they do no I/O and read no clock. The migration actor carries out
// their effects with sockets and slots, and the simulator with stand-ins.
//
// In either kind of move the source lets go of data only once the target has
// committed it.
//
// # Whole slots
//
// After a snapshot of the slots, [NewSource] and [NewTarget] talk over one link:
//
//	commands     the writes to the slots since
//	SYNC         answered once the target has committed all that
//	             (both ends record the handover; the source pauses the
//	             slots, commits their writes, and repeats the last two)
//	CLAIM        the target pauses the slots and claims them under a new epoch;
//	             answered once its in-sync set and a majority know
//	DONE         the source's in-sync set knows too; the target serves the slots
//
// Between CLAIM and DONE both ends hold the same data and neither changes it, so
// it does not matter which of them gets the slots. An end that loses the other
// there stays paused until it has lost the slots or won a bid for them, which only
// one end can. An end that restarts, or its successor, finds the record and does
// the same: see [NewSuccessor].
//
// # Key by key
//
// A key counts on the source until its deletion there is committed. [NewTransfer]
// is one MIGRATE. A source that cannot tell whether the target has a copy is in
// doubt, and changes nothing in the slot until [NewDoubt] has had the target drop
// it. [Tokens] keep a transfer that was given up from taking effect later.
package protocol
