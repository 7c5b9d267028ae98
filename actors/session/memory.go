package session

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/server/clients"
)

const (
	// grain is the unit in which clients' memory is counted. Less than that counts
	// as none, so small commands and replies never touch the node's total.
	grain = 16 << 10
	// leastClientsLimit leaves room for the command that corrects maxmemory-clients.
	leastClientsLimit = 128 << 10
	// leastReplyRoom is the reply that any maxmemory allows.
	leastReplyRoom = 64 << 20

	noEvictFlag = 'e'
)

// accounts are the parts of the node's total that are one session's. Each has one writer at a time.
type accounts struct {
	// turn is the input, the transaction and the reply that is being built.
	turn, held, queued, attached atomic.Int64
	// charged is attached before rounding.
	charged atomic.Int64
}

// count brings an account up to date, and reports whether it grew.
func (s *Session) count(account *atomic.Int64, bytes int64) (grew bool) {
	bytes &^= grain - 1
	return bytes != account.Load() && s.recount(account, bytes)
}

func (s *Session) recount(account *atomic.Int64, bytes int64) (grew bool) {
	if s.killed.Load() {
		bytes = 0
	}
	growth := bytes - account.Swap(bytes)
	s.server.data.Memory.Clients.Add(growth)
	return growth > 0
}

func (s *Session) countTurn() {
	bytes := s.transaction.size + s.transaction.watchSize
	if s.space != nil {
		bytes += int64(s.space.inputMemory() + s.reply.Len())
	}
	if s.count(&s.accounts.turn, bytes) {
		s.server.evictClients()
	}
}

// Charge counts memory that another feature keeps for the client, or with a
// negative size gives it back. Any goroutine may call it.
func (s *Session) Charge(size int) {
	if s.count(&s.accounts.attached, s.accounts.charged.Add(int64(size))) {
		s.server.evictClients()
	}
}

// memory is what closing the client would free, if it shared nothing. Any goroutine may call it.
func (s *Session) memory() int64 {
	a := &s.accounts
	return a.turn.Load() + a.attached.Load() + s.output.held.Load() + max(a.queued.Load(), s.output.unsent.Load())
}

// closeAccounts stops counting a session that is killed or has ended. Any goroutine may call it.
func (s *Session) closeAccounts() {
	a, o := &s.accounts, &s.output
	s.count(&a.turn, 0)
	s.count(&a.held, 0)
	s.count(&a.attached, 0)
	o.mu.Lock()
	defer o.mu.Unlock()
	s.dequeue(int(o.unsent.Load()))
}

// replyMeter is a session as the Writer of its replies sees it.
type replyMeter Session

// Allows refuses a reply that is beyond maxmemory and more than a copy of the
// data: it would have every key evicted, and still not fit.
func (m *replyMeter) Allows(length int) bool {
	e := m.server.data
	limit := e.Memory.Limit.Load()
	return !m.killed.Load() && (limit == 0 || int64(length) <= max(limit, leastReplyRoom) || int64(length) <= 2*e.Slots.Store.Used())
}

func (m *replyMeter) Grew() { (*Session)(m).countTurn() }

// clientsLimit is maxmemory-clients in bytes, or zero.
func (v *Server) clientsLimit() int64 {
	limit := v.settings.clientsLimit.of(v.data.Memory.Limit.Load())
	if limit == 0 {
		return 0
	}
	return max(limit, leastClientsLimit)
}

// crowded reports that clients take much of maxmemory, and none will be evicted for it.
func (v *Server) crowded() bool {
	memory := &v.data.Memory
	limit := memory.Limit.Load()
	return limit > 0 && memory.Clients.Load() > limit/4 && v.clientsLimit() == 0
}

// evictClients closes the largest clients until the rest are within
// maxmemory-clients. The caller holds no session's lock.
func (v *Server) evictClients() {
	limit, total := v.clientsLimit(), &v.data.Memory.Clients
	if limit == 0 || total.Load() <= limit {
		return
	}
	v.evicting.Lock()
	defer v.evicting.Unlock()
	if total.Load() <= limit {
		return // Another caller has made room.
	}
	for _, s := range v.largestClients() {
		if total.Load() <= limit {
			return
		}
		if !s.killed.Load() {
			v.counters.evicted.Add(1)
			s.Drop("clients' buffers outgrew maxmemory-clients, and its were the largest")
		}
		s.closeAccounts()
	}
}

// largestClients returns the sessions that eviction would gain from, with those that are closing anyway first.
func (v *Server) largestClients() []*Session {
	sizes := map[*Session]int64{}
	var killed, alive []*Session
	v.mu.Lock()
	for _, s := range v.sessions {
		switch size := s.memory(); {
		case size < grain:
		case s.killed.Load():
			killed = append(killed, s)
		case s.evictable():
			alive, sizes[s] = append(alive, s), size
		}
	}
	v.mu.Unlock()
	slices.SortFunc(alive, func(a, b *Session) int { return cmp.Compare(sizes[b], sizes[a]) })
	return append(killed, alive...)
}

func (s *Session) evictable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return (s.info.Kind == clients.Normal || s.info.Kind == clients.PubSub) && !s.info.Flags[noEvictFlag]
}
