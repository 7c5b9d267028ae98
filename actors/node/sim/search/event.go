package search

import "strings"

// event is something that happens to one node. Its kind says which other fields count.
type event struct {
	kind kind
	peer id
	// number is a position.
	number int8
	voters voters
	copyID uint8
	log    log
	// register indexes space.registers.
	register uint32
}

type kind uint8

const (
	pings kind = iota
	isPinged
	pingIsDelayed
	pongIsDelayed
	hearsLate
	follows
	bids
	campaigns
	givesUp
	plansVoters
	hearsReport
	stopsWaiting

	takesWrite
	writesFile
	syncsFile
	receives
	receivesQuietly
	takesFullCopy
	links
	hearsAck
	unlinks
	findsSilent
	admits

	isKilled
	losesPower
	losesFiles
)

func (e event) String() string {
	text := [...]string{
		pings: "pings %v, which answers", pingIsDelayed: "pings %v; the ping is delayed", pongIsDelayed: "pings %v; the answer is delayed",
		hearsLate: "hears the delayed packet of %v", receivesQuietly: "receives from %v; its ack is delayed",
		follows: "follows %v", bids: "takes a ballot", campaigns: "campaigns", givesUp: "lets its campaign lapse",
		plansVoters: "wants other voters", hearsReport: "hears what data %v has", stopsWaiting: "stops waiting for replicas",
		takesWrite: "takes a write", writesFile: "writes its file", syncsFile: "syncs its file",
		receives: "receives a write from %v", takesFullCopy: "takes a full copy from %v", links: "accepts a link from %v",
		hearsAck: "is acknowledged by %v", unlinks: "loses its link with %v", findsSilent: "finds %v silent", admits: "lets %v join",
		isKilled: "is killed and restarts", losesPower: "loses power and restarts", losesFiles: "loses its data files and restarts",
	}[e.kind]
	if e.peer == everyone {
		return text
	}
	return strings.Replace(text, "%v", e.peer.String(), 1)
}

// own returns an event that involves no other node.
func own(k kind) event { return event{kind: k, peer: everyone} }
