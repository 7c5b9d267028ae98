package topology

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/news"
)

// parts are the rules of the protocol. Each has the table and uses only parts before it in this list.
type parts struct {
	*table

	network     *network
	records     *records
	role        *role
	ownChange   *ownChange
	sender      *sender
	lease       *lease
	health      *health
	membership  *membership
	proposer    *proposer
	fence       *fence
	leader      *leader
	waiters     *waiters
	pauser      *pauser
	leaver      *leaver
	epochs      *epochs
	bidder      *bidder
	imports     *imports
	assignments *assignments
	follower    *follower
	claims      *claims
	recoverer   *recoverer
	candidate   *candidate
	profiles    *profiles
	founder     *founder
	voter       *voter
	presenter   *presenter
	receiver    *receiver
	slotEditor  *slotEditor
}

func newParts(env msg.Env, now time.Time) (p parts) {
	t := &table{
		step: step{env: env, now: now}, byID: map[string]*member{}, bans: news.NewBans(), none: new(cluster.SlotSet),
		moves: map[int]cluster.Move{},
	}
	p.table = t
	p.network = &network{table: t, links: map[msg.LinkID]*link{}, run: env.Rand.Uint32()}
	p.records = &records{table: t}
	p.role = &role{table: t, records: p.records}
	p.ownChange = &ownChange{table: t, network: p.network}
	p.sender = &sender{table: t, network: p.network, role: p.role, ownChange: p.ownChange}
	p.lease = &lease{table: t, role: p.role, sender: p.sender}
	p.health = &health{table: t, sender: p.sender}
	p.membership = &membership{table: t, records: p.records, network: p.network, health: p.health}
	p.proposer = &proposer{table: t, records: p.records, role: p.role, sender: p.sender}
	p.fence = &fence{table: t, records: p.records, role: p.role}
	p.leader = &leader{table: t, records: p.records, role: p.role, ownChange: p.ownChange, lease: p.lease, proposer: p.proposer}
	p.waiters = &waiters{table: t, network: p.network, role: p.role, ownChange: p.ownChange, sender: p.sender, leader: p.leader}
	p.pauser = &pauser{table: t, role: p.role, sender: p.sender, lease: p.lease}
	p.leaver = &leaver{table: t, network: p.network, role: p.role, sender: p.sender, lease: p.lease}
	p.epochs = &epochs{table: t, role: p.role, lease: p.lease}
	p.bidder = &bidder{table: t, network: p.network, records: p.records, role: p.role, sender: p.sender, epochs: p.epochs}
	p.imports = &imports{table: t, records: p.records, role: p.role, ownChange: p.ownChange, sender: p.sender, epochs: p.epochs}
	p.assignments = &assignments{table: t, sender: p.sender, epochs: p.epochs}
	p.follower = &follower{
		table: t, network: p.network, records: p.records, role: p.role, lease: p.lease, pauser: p.pauser, assignments: p.assignments,
		imports: p.imports, sender: p.sender, proposer: p.proposer, leader: p.leader,
	}
	p.claims = &claims{
		table: t, records: p.records, role: p.role, ownChange: p.ownChange, lease: p.lease, epochs: p.epochs,
		imports: p.imports, assignments: p.assignments, follower: p.follower,
	}
	p.recoverer = &recoverer{
		table: t, records: p.records, role: p.role, sender: p.sender, lease: p.lease, proposer: p.proposer, fence: p.fence,
		leader: p.leader, follower: p.follower,
	}
	p.candidate = &candidate{
		table: t, network: p.network, records: p.records, role: p.role, sender: p.sender, lease: p.lease,
		proposer: p.proposer, fence: p.fence, leader: p.leader, epochs: p.epochs,
	}
	p.profiles = &profiles{table: t, records: p.records, role: p.role}
	p.founder = &founder{table: t, sender: p.sender, membership: p.membership, follower: p.follower, role: p.role, candidate: p.candidate}
	p.voter = &voter{table: t, network: p.network, records: p.records, role: p.role, sender: p.sender}
	p.presenter = &presenter{table: t, records: p.records, role: p.role, lease: p.lease, membership: p.membership}
	p.receiver = &receiver{
		table: t, network: p.network, records: p.records, role: p.role, sender: p.sender, lease: p.lease, health: p.health,
		membership: p.membership, waiters: p.waiters, pauser: p.pauser, claims: p.claims, recoverer: p.recoverer,
		candidate: p.candidate, voter: p.voter, founder: p.founder, profiles: p.profiles,
	}
	p.slotEditor = &slotEditor{table: t, epochs: p.epochs, assignments: p.assignments, claims: p.claims}
	return p
}
