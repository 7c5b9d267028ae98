package control

import "github.com/troupekv/troupe/plugins"

// Commands declares CLUSTER before its plane is open; plane is called each time one runs.
func Commands(plane func() *Plane) []plugins.Command {
	const (
		query     = plugins.Stale | plugins.Loading
		admin     = plugins.Admin | plugins.Stale
		keyspace  = plugins.NodeWide
		nodeID    = "node-id"
		slotList  = "slot [slot ...]"
		rangeList = "start-slot end-slot [start-slot end-slot ...]"
	)
	// No write may come between such a command's finding the node empty and its change of the view.
	const ifEmpty = admin | keyspace | plugins.Exclusive
	varying := []string{"nondeterministic_output"}
	on := func(run func(*Plane, plugins.Call) error) plugins.Handler {
		return func(c plugins.Call) error { return run(plane(), c) }
	}
	return []plugins.Command{{Name: "cluster", Arity: -2, Summary: "Inspects and changes the cluster.", Subcommands: []plugins.Command{
		{Name: "addslots", Syntax: slotList, Arity: -3, Flags: admin, Run: on((*Plane).addSlots), Summary: "Gives unowned slots to this node."},
		{Name: "addslotsrange", Syntax: rangeList, Arity: -4, Flags: admin, Run: on((*Plane).addSlotRanges), Summary: "Gives ranges of unowned slots to this node."},
		{Name: "bumpepoch", Arity: 2, Flags: admin, Tips: varying, Run: on((*Plane).bumpEpoch), Summary: "Takes a new highest config epoch unless this node has it."},
		{Name: "count-failure-reports", Syntax: nodeID, Arity: 3, Flags: admin, Tips: varying, Run: on((*Plane).countFailureReports), Summary: "Counts the masters that report a node as failing."},
		{Name: "countkeysinslot", Syntax: "slot", Arity: 3, Flags: plugins.Stale | keyspace, Databases: plugins.SelectedDatabase, Run: countKeysInSlot, Summary: "Counts this node's keys in a slot."},
		{Name: "delslots", Syntax: slotList, Arity: -3, Flags: admin, Run: on((*Plane).delSlots), Summary: "Makes this node forget who owns slots."},
		{Name: "delslotsrange", Syntax: rangeList, Arity: -4, Flags: admin, Run: on((*Plane).delSlotRanges), Summary: "Makes this node forget who owns ranges of slots."},
		{Name: "failover", Syntax: "[FORCE | TAKEOVER]", Arity: -2, Flags: admin, Run: on((*Plane).failover), Summary: "Has this replica replace its master."},
		{Name: "flushslots", Arity: 2, Flags: ifEmpty, Run: on((*Plane).flushSlots), Summary: "Gives up all slots of this empty node."},
		{Name: "forget", Syntax: nodeID, Arity: 3, Flags: admin | plugins.Loading, Run: on((*Plane).forget), Summary: "Removes a node and keeps it out for a minute."},
		{Name: "getkeysinslot", Syntax: "slot count", Arity: 4, Flags: plugins.Stale | keyspace, Databases: plugins.SelectedDatabase, Tips: varying, Run: getKeysInSlot, Summary: "Lists some of this node's keys in a slot."},
		{Name: "info", Arity: 2, Flags: query, Tips: varying, Run: on((*Plane).info), Summary: "Shows the cluster's state and the counters of the bus."},
		{Name: "keyslot", Syntax: "key", Arity: 3, Flags: query, Run: keySlot, Summary: "Returns the slot of a key."},
		{Name: "links", Arity: 2, Flags: query, Tips: varying, Run: on((*Plane).listLinks), Summary: "Lists this node's bus links."},
		{Name: "meet", Syntax: "ip port [cluster-bus-port]", Arity: -4, Flags: admin | plugins.Loading, Run: on((*Plane).meet), Summary: "Introduces this node to another."},
		{Name: "myid", Arity: 2, Flags: query, Run: on((*Plane).myID), Summary: "Returns this node's id."},
		{Name: "myshardid", Arity: 2, Flags: query, Tips: varying, Run: on((*Plane).myShardID), Summary: "Returns the id of this node's shard."},
		{Name: "nodes", Arity: 2, Flags: query, Tips: varying, Run: on((*Plane).nodes), Summary: "Lists the known nodes, one a line."},
		{Name: "replicas", Syntax: nodeID, Arity: 3, Flags: admin | plugins.Loading, Tips: varying, Run: on((*Plane).replicas), Summary: "Lists a master's replicas."},
		{Name: "replicate", Syntax: "<node-id | NO ONE>", Arity: -3, Flags: ifEmpty, Run: on((*Plane).replicate), Summary: "Makes this node a replica of a master, or this replica an empty master."},
		{Name: "reset", Syntax: "[HARD | SOFT]", Arity: -2, Flags: ifEmpty | plugins.NoScript, Run: on((*Plane).reset), Summary: "Forgets all other nodes and slots; HARD also takes a new id."},
		{Name: "saveconfig", Arity: 2, Flags: admin, Run: on((*Plane).saveConfig), Summary: "Writes nodes.conf."},
		{Name: "set-config-epoch", Syntax: "config-epoch", Arity: 3, Flags: admin, Run: on((*Plane).setConfigEpoch), Summary: "Sets the config epoch of a new node."},
		{Name: "setslot", Syntax: "slot <IMPORTING node-id | MIGRATING node-id | NODE node-id | STABLE> [TIMEOUT milliseconds]", Arity: -4, Flags: admin | keyspace, Run: on((*Plane).setSlot), Summary: "Opens, closes or finishes the migration of a slot."},
		{Name: "shards", Arity: 2, Flags: query, Tips: varying, Run: on((*Plane).shards), Summary: "Lists the shards with their slots and nodes."},
		{Name: "slaves", Syntax: nodeID, Arity: 3, Flags: admin | plugins.Loading, Tips: varying, Run: on((*Plane).replicas), Summary: "Is the old name of CLUSTER REPLICAS."},
		{Name: "slots", Arity: 2, Flags: query, Tips: varying, Run: on((*Plane).slots), Summary: "Lists the ranges of slots with the nodes that serve them."},
	}}}
}
