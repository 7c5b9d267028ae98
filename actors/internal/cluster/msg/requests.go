package msg

import (
	"errors"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
)

// Request is an operator's command. Its Reply comes after its other effects.
type Request struct {
	input
	Command Command
	// ReplyTo needs room for one result.
	ReplyTo chan<- Result
}

// Result is the outcome of a command. An error's text is Redis's, with its prefix.
type Result struct {
	Err    error
	Text   string
	Number int
	Report *Report
}

// Command is one of the types below. CountReports goes to the failure machine,
// and all others to topology.
type Command interface{ command() }

type order struct{}

func (order) command() {}

// Meet is CLUSTER MEET.
type Meet struct {
	order
	Address cluster.Address
}

// Forget is CLUSTER FORGET.
type Forget struct {
	order
	Node string
}

// Reset is CLUSTER RESET.
type Reset struct {
	order
	Hard, HasKeys bool
}

// Replicate is CLUSTER REPLICATE.
type Replicate struct {
	order
	Master  string
	HasKeys bool
}

// ReplicateNoOne is CLUSTER REPLICATE NO ONE.
type ReplicateNoOne struct{ order }

// AddSlots is CLUSTER ADDSLOTS.
type AddSlots struct {
	order
	Slots *cluster.SlotSet
}

// DelSlots is CLUSTER DELSLOTS, or with nil Slots CLUSTER FLUSHSLOTS.
type DelSlots struct {
	order
	Slots *cluster.SlotSet
	// InTransaction keeps the change from other nodes for a while, since more may follow.
	InTransaction bool
}

// SlotAction is the verb of CLUSTER SETSLOT.
type SlotAction string

// The actions.
const (
	Importing SlotAction = "importing"
	Migrating SlotAction = "migrating"
	Stable    SlotAction = "stable"
	Assign    SlotAction = "node"
)

// SetSlot is CLUSTER SETSLOT.
type SetSlot struct {
	order
	Slot    int
	Action  SlotAction
	Node    string
	HasKeys bool
	// Replicated marks a command from the master's stream.
	Replicated bool
}

// AwaitReplicas is answered once this master's in-sync and reachable replicas know
// its present configuration, and a majority of the masters its slots, or with NOREPLICAS after the timeout.
type AwaitReplicas struct {
	order
	Timeout time.Duration
}

// ErrNoReplicas is the answer to an AwaitReplicas that has run out of time.
var ErrNoReplicas = errors.New("NOREPLICAS Not enough good replicas to write.")

// ClaimSlots takes slots that From owns, under a new epoch.
type ClaimSlots struct {
	order
	Slots *cluster.SlotSet
	From  string
	// EpochLimit, unless 0, refuses the claim once the current epoch is higher.
	EpochLimit uint64
}

// SetConfigEpoch is CLUSTER SET-CONFIG-EPOCH.
type SetConfigEpoch struct {
	order
	Epoch uint64
}

// Bid is answered without an error once no claim that another node has made,
// heard or not, can take the slots that this master has by then.
type Bid struct{ order }

// BidMargin is how many epochs a bid skips, for those that the other end of a move may have taken unheard.
const BidMargin = 16

// BumpEpoch is CLUSTER BUMPEPOCH; its reply is in Text.
type BumpEpoch struct{ order }

// SaveConfig is CLUSTER SAVECONFIG.
type SaveConfig struct{ order }

// Failover is CLUSTER FAILOVER.
type Failover struct {
	order
	Force, Takeover bool
}

// Handover is answered once this node, which is about to stop, owns no slots
// or has nobody to give them to.
type Handover struct{ order }

// Stay takes a Handover back, for a node that does not stop after all.
type Stay struct{ order }

// Invite has a replica of this master begin a manual failover: the named one, or else the freshest.
type Invite struct {
	order
	Replica string
}

// CountReports is CLUSTER COUNT-FAILURE-REPORTS; its reply is in Number.
type CountReports struct {
	order
	Node string
}

// ListNodes is CLUSTER NODES, or with a Master CLUSTER REPLICAS; its reply is in Text.
type ListNodes struct {
	order
	Master string
	// TLS puts TLS ports first, and IPv6 chooses among the addresses for clients.
	TLS, IPv6 bool
	// OwnIP stands in for an IP that this node has yet to learn.
	OwnIP string
}

// Inspect asks for a Report.
type Inspect struct{ order }

// Report is what topology knows beyond the view.
type Report struct {
	View    *cluster.View
	Offsets map[string]int64
	Links   []LinkInfo
}

// LinkInfo describes a link with a known peer.
type LinkInfo struct {
	Link    LinkID
	Peer    string
	Created time.Time
}
