package sandbox

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

// The kinds of message between nodes.
const (
	// wantModule has a checksum, and hereIsModule the module.
	wantModule = iota + 1
	hereIsModule
	// askState has a plugin's name and a checksum. tellState adds why the node does not have that, and whether it will stay so.
	askState
	tellState
)

// patience is how long PLUGIN LOAD waits for the other nodes, which each compile the module.
const patience = time.Minute

// reports holds what peers have last said of the change that this node is waiting for.
type reports struct {
	// waiting is held during that wait.
	waiting sync.Mutex

	mu             sync.Mutex
	name, checksum string
	byNode         map[string]report
}

type report struct {
	trouble string
	final   bool
}

func (s *Service) livingPeers() []*cluster.Node {
	return slices.DeleteFunc(slices.Clone(s.Data.View().Nodes()), func(n *cluster.Node) bool {
		return !n.Is(cluster.Troupe) || n.Is(cluster.Myself|cluster.Handshake|cluster.Suspected|cluster.Failed)
	})
}

func (s *Service) send(to string, message abi.Message) {
	_ = s.host.Send(to, message) // Whoever waits for it asks again.
}

func (s *Service) fetch(checksum string) {
	if peers := s.livingPeers(); len(peers) > 0 && time.Now().After(s.nextFetch) {
		s.nextFetch = time.Now().Add(fetchEvery)
		s.send(peers[rand.IntN(len(peers))].ID, abi.Message{}.Int(wantModule).Text(checksum))
	}
}

func (s *Service) receive(message plugins.Message) {
	switch in := abi.Read(message.Payload); in.Int() {
	case wantModule:
		if binary := s.readModule(in.Text()); binary != nil {
			s.send(message.From, abi.Message{}.Int(hereIsModule).Bytes(binary))
		}
	case hereIsModule:
		s.keep(in.Bytes())
	case askState:
		name, checksum := in.Text(), in.Text()
		r := s.reportOn(name, checksum)
		s.send(message.From, abi.Message{}.Int(tellState).Text(name).Text(checksum).Text(r.trouble).Bool(r.final))
		// The node that asks is sure to have the module.
		if !r.final && s.Ledger.Plugins()[name] == checksum && checksum != "" && !s.hasFile(checksum) {
			s.send(message.From, abi.Message{}.Int(wantModule).Text(checksum))
		}
	case tellState:
		s.reports.mu.Lock()
		defer s.reports.mu.Unlock()
		if in.Text() == s.reports.name && in.Text() == s.reports.checksum && s.reports.byNode != nil {
			s.reports.byNode[message.From] = report{in.Text(), in.Bool()}
		}
	}
}

func (s *Service) hasFile(checksum string) bool {
	_, err := os.Stat(s.pathOf(checksum))
	return err == nil
}

// keep saves a module that the ledger names.
func (s *Service) keep(binary []byte) {
	checksum := checksumOf(binary)
	if !s.Enabled() || !slices.Contains(slices.Collect(maps.Values(s.Ledger.Plugins())), checksum) || s.readModule(checksum) != nil {
		return
	}
	if err := s.saveModule(binary); err != nil {
		s.host.Logger().Error("cannot save a sandboxed plugin", "error", err)
	}
}

// reportOn says how far this node is from having a module as a plugin. An empty checksum stands for none.
func (s *Service) reportOn(name, checksum string) report {
	switch now := s.state.Load(); {
	case now.checksumOf(name) == checksum && s.Ledger.Plugins()[name] == checksum:
		return report{final: true}
	case !s.Enabled() && checksum != "":
		return report{"its enable-module-command is no", true}
	case now.failures[name].checksum == checksum && checksum != "":
		return report{now.failures[name].reason, true}
	}
	return report{trouble: "it is still fetching or compiling the module"}
}

// awaitPeers returns once every living node has made a change, or with those that have not.
func (s *Service) awaitPeers(ctx context.Context, name, checksum string) error {
	r := &s.reports
	r.waiting.Lock()
	defer r.waiting.Unlock()
	r.mu.Lock()
	r.name, r.checksum, r.byNode = name, checksum, map[string]report{}
	r.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for rounds := time.Tick(roundEvery); ; {
		troubles, settled := s.askPeers(abi.Message{}.Int(askState).Text(name).Text(checksum))
		if len(troubles) == 0 {
			return nil
		} else if settled || ctx.Err() != nil {
			return fmt.Errorf("the change stands, but these nodes have not made it: %s", strings.Join(troubles, "; "))
		}
		select {
		case <-rounds:
		case <-ctx.Done():
		}
	}
}

func (s *Service) askPeers(question abi.Message) (troubles []string, settled bool) {
	s.reports.mu.Lock()
	said := maps.Clone(s.reports.byNode)
	s.reports.mu.Unlock()
	settled = true
	for _, peer := range s.livingPeers() {
		r, answered := said[peer.ID]
		if !answered {
			r.trouble = "it does not answer"
		}
		if r.trouble != "" {
			troubles = append(troubles, peer.Redirect(false, false)+": "+r.trouble)
		}
		if !r.final {
			settled = false
			s.send(peer.ID, question)
		}
	}
	return troubles, settled
}
