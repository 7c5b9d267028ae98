package clusterwide

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/plugins"
)

const (
	// messageSize is about how much of a ledger goes in one message.
	messageSize = 1 << 20
	// helpers is about how many nodes send their ledgers to one that lags, in each round.
	helpers = 3
	// patience is how long a change waits for a node that seems alive.
	patience = 5 * time.Second
)

// send passes entries to one peer, or to all. What is lost on the way is made good by a later round.
func (s *Service) send(to string, entries []entry) {
	var text strings.Builder
	for i, line := range linesOf(entries) {
		if text.WriteString(line + "\n"); text.Len() >= messageSize || i == len(entries)-1 {
			_ = s.host.Send(to, []byte(text.String()))
			text.Reset()
		}
	}
}

func (s *Service) receive(message plugins.Message) {
	heard, err := parseEntries(message.Payload)
	if err == nil {
		err = s.learn(heard)
	}
	if err != nil && s.Workers.Context().Err() == nil {
		s.host.Logger().Warn("cannot take what was set for the whole cluster", "from", message.From, "error", err)
	}
}

func (s *Service) learn(heard []entry) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	news, err := s.adopt(heard)
	if len(news) == 0 {
		return err
	}
	for _, e := range news {
		s.host.Logger().Info("took a change for the whole cluster", "subject", e.subject, "deleted", e.deleted)
	}
	s.apply(news)
	return s.Tell(s.ledger.Load().digest)
}

func keepsLedger(n *cluster.Node) bool { return !n.Is(cluster.Handshake | cluster.Foreign) }

func isLiving(n *cluster.Node) bool { return !n.Is(cluster.Suspected | cluster.Failed) }

// round sends the ledger to a peer whose digest has differed for two rounds, and so is not just hearing of a change.
func (s *Service) round() {
	own := s.ledger.Load()
	if own.digest == 0 {
		return
	}
	s.changing.Lock()
	s.alignLibraries()
	s.changing.Unlock()

	var lagging []string
	differing, alike := map[string]bool{}, 1
	for _, n := range s.Cluster.View().Nodes() {
		switch {
		case n.Is(cluster.Myself) || !n.Is(cluster.Troupe) || !keepsLedger(n) || !isLiving(n):
		case n.Shared == own.digest:
			alike++
		default:
			if differing[n.ID] = true; s.differing[n.ID] {
				lagging = append(lagging, n.ID)
			}
		}
	}
	if s.differing = differing; len(lagging) > 0 && rand.IntN(alike) < helpers {
		s.send(lagging[rand.IntN(len(lagging))], own.sorted())
	}
}

// awaitPeers returns when every living node has this one's ledger. It is an error if no majority does in time.
func (s *Service) awaitPeers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	saved := map[string]bool{s.Cluster.View().Myself().ID: true}
	for {
		changed, members, awaited := s.Cluster.ViewChanged(), 0, 0
		for _, n := range s.Cluster.View().Nodes() {
			if !keepsLedger(n) {
				continue
			}
			if members++; n.Shared == s.ledger.Load().digest {
				saved[n.ID] = true
			}
			if !saved[n.ID] && isLiving(n) {
				awaited++
			}
		}
		switch over := awaited == 0 || ctx.Err() != nil; {
		case over && len(saved) > members/2:
			return nil
		case over:
			return plugins.Errorf("NOQUORUM Only %d of the %d nodes have saved the change. It stands there, and spreads when the others answer", len(saved), members)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
