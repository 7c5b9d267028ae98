package search

// move is an event, and the state that it leads to.
type move struct {
	node  id
	event event
	to    world
}

// mover lists what can happen next in one state.
type mover struct {
	space *space
	from  world
	nodes [everyone]*node
	moves []move
}

func (s *space) moves(into []move, from world) []move {
	m := mover{space: s, from: from, moves: into}
	for i, number := range from.nodes {
		m.nodes[i] = s.nodes[number]
	}
	if m.safeForGood() {
		return into
	}
	m.packets()
	for _, n := range m.nodes[:holders] {
		switch {
		case n.self == nodeB && from.left.OneReplica:
			continue
		case n.leadership.leading:
			m.master(n)
		case n.master != n.self:
			m.replica(n)
		case !n.recovery.cleared && !m.spent(n):
			m.add(from, n.self, own(stopsWaiting))
		}
		if w := from; n.outbid && spend(&w.left.Ballots) {
			m.add(w, n.self, own(bids))
		}
		m.disk(n)
	}
	return m.moves
}

// safeForGood reports whether all holders have one log, with all that was told, which can no longer change.
func (m *mover) safeForGood() bool {
	left, all := m.from.left, m.nodes[nodeM].log
	return left.Writes == 0 && left.Crashes == 0 && all.contains(m.from.told) &&
		m.nodes[nodeA].log == all && (left.OneReplica || m.nodes[nodeB].log == all)
}

func spend(left *int8) bool {
	*left--
	return *left >= 0
}

// add lists an event in w, which is the present state with the event's cost paid, unless it changes nothing.
func (m *mover) add(w world, to id, e event) {
	if m.space.apply(&w, to, e); w.nodes != m.from.nodes {
		m.moves = append(m.moves, move{to, e, w})
	}
}

func (m *mover) master(n *node) {
	if w, e := m.from, own(takesWrite); spend(&w.left.Writes) {
		e.log = n.log
		e.log[n.log.end()] = uint8(m.from.left.Writes)
		m.add(w, n.self, e)
	}
	if w, e := m.from, own(plansVoters); n.nextVoters == (voters{}) && spend(&w.left.VoterChanges) {
		for _, e.voters = range n.voterSteps() {
			m.add(w, n.self, e)
		}
	}
	for replica := range holders {
		l := m.from.links[replica]
		if l.master != n.self {
			l = link{}
		}
		if w := m.from; l.slow {
			w.links[replica].slow = false
			m.add(w, n.self, event{kind: hearsAck, peer: replica, number: l.ack})
		}
		if w := m.from; n.feeds[replica] && (!l.replicaUp || spend(&w.left.Drops)) {
			m.add(w, n.self, event{kind: unlinks, peer: replica})
		}
		if w := m.from; n.leadership.answering[replica] && spend(&w.left.Drops) {
			m.add(w, n.self, event{kind: findsSilent, peer: replica})
		}
		if w := m.from; !n.leadership.answering[replica] && n.feeds[replica] && spend(&w.left.Joins) {
			m.add(w, n.self, event{kind: admits, peer: replica})
		}
	}
}

func (m *mover) replica(n *node) {
	if w := m.from; n.campaigning && spend(&w.left.Lapses) {
		m.add(w, n.self, own(givesUp))
	} else if !n.campaigning && n.admitted() && (!n.proposer.Outbid() || spend(&w.left.Ballots)) {
		m.add(w, n.self, own(campaigns))
	}
	switch master, l := m.nodes[n.master], m.from.links[n.self]; {
	case master.recovering() && !master.recovery.cleared && !m.spent(master):
		w := m.from
		m.space.apply(&w, n.self, event{kind: isPinged, peer: master.self, register: master.register})
		m.add(w, master.self, event{kind: hearsReport, peer: n.self, register: m.space.nodes[w.nodes[n.self]].register, copyID: n.copyID, log: n.log})
	case l.replicaUp && n.log != master.log:
		w, e := m.from, event{kind: receives, peer: master.self, log: master.log.upTo(n.log.end() + 1)}
		if m.add(w, n.self, e); !l.slow && spend(&w.left.Delays) {
			w.links[n.self].slow, e.kind = true, receivesQuietly
			m.add(w, n.self, e)
		}
	case !master.leadership.leading || master.feeds[n.self]:
	case !master.leadership.answering[n.self] && m.from.left.Joins+m.from.left.Crashes == 0: // It would count for nothing.
	case master.log.contains(n.log):
		w := m.from
		w.links[n.self] = link{up: true, replicaUp: true, master: master.self, ack: n.core.stored}
		m.add(w, master.self, event{kind: links, peer: n.self, number: n.core.stored, copyID: n.copyID})
	case !n.campaigning:
		m.add(m.from, n.self, event{kind: takesFullCopy, peer: master.self, log: master.log})
	}
}

func (m *mover) disk(n *node) {
	if e, due := n.diskWork(); due {
		m.add(m.from, n.self, e)
	}
	if m.from.left.Crashes == 0 {
		return
	}
	m.crash(n, isKilled, n.written)
	for kept := n.synced; kept <= n.written; kept++ {
		m.crash(n, losesPower, kept)
	}
	if n.synced > 0 {
		m.crash(n, losesFiles, 0)
	}
}

func (m *mover) crash(n *node, how kind, kept int8) {
	w, e := m.from, event{kind: how, peer: everyone, number: kept}
	w.left.Crashes--
	w.links[n.self].replicaUp = false
	if m.space.apply(&w, n.self, e); how == isKilled || !m.space.excused(w) {
		m.moves = append(m.moves, move{n.self, e, w})
	}
}
