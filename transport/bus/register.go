package bus

// Register is what a node keeps for one shard: the highest ballot that it has
// heard of, and the newest record. Package quorum has the rules.
type Register struct {
	Shard    string
	Promised Ballot
	// Record is nil until one is known. It is never changed.
	Record *Record
}

// Ballot is a node's bid to write a shard's record.
type Ballot struct {
	// Generation changes only when a record is written without the voters' consent.
	Generation, Term uint64
	Node             string
}

// MaxVoters bounds a record, and so the traffic and the files of a large cluster.
const MaxVoters = 15

// Record says who may serve a shard, who may be elected, and who votes on the next record.
type Record struct {
	// Ballot is the one under which the record was written, and Version counts that ballot's records.
	Ballot  Ballot
	Version uint64
	Master  string
	// Members is the in-sync set, and Voters holds node ids. Both are in order of id.
	Members []Member
	Voters  []string
	// Open lets any replica be elected, as in Redis.
	Open bool
}

// Member is one copy of a shard's data, on one node.
type Member struct {
	Node string
	Copy uint64
}

func (w *writer) ballot(b Ballot) {
	w.u64(b.Generation)
	w.u64(b.Term)
	w.text(b.Node, IDLen)
}

func (r *reader) ballot() Ballot {
	return Ballot{Generation: r.u64(), Term: r.u64(), Node: r.optionalID()}
}

func (w *writer) register(g Register) {
	w.text(g.Shard, IDLen)
	w.ballot(g.Promised)
	record := g.Record
	if record == nil {
		return
	}
	w.ballot(record.Ballot)
	w.u64(record.Version)
	w.text(record.Master, IDLen)
	w.u16(uint16(bit(record.Open, 1)))
	w.u16(uint16(len(record.Members)))
	for _, member := range record.Members {
		w.text(member.Node, IDLen)
		w.u64(member.Copy)
	}
	w.u16(uint16(len(record.Voters)))
	for _, voter := range record.Voters {
		w.text(voter, IDLen)
	}
}

func (r *reader) register() Register {
	g := Register{Shard: r.id(), Promised: r.ballot()}
	if len(r.buf) == 0 {
		return g
	}
	record := &Record{Ballot: r.ballot(), Version: r.u64(), Master: r.id(), Open: r.u16() != 0}
	for count := r.u16(); count > 0 && r.err == nil; count-- {
		record.Members = append(record.Members, Member{Node: r.id(), Copy: r.u64()})
	}
	for count := r.u16(); count > 0 && r.err == nil; count-- {
		record.Voters = append(record.Voters, r.id())
	}
	g.Record = record
	return g
}
