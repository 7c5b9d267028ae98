// Package clusterwide keeps the settings, users and function libraries that are the same on all nodes.
//
// Each node has a ledger of them in a file. A change runs on one node as the ordinary command, and
// its outcome enters the ledger with a version. Of two entries for one subject, the later wins.
// Heartbeats carry a digest of the ledger, and a node sends its own to a peer whose digest differs.
// A node tells a new digest only when it has saved and applied the entries, so that is the acknowledgement too.
package clusterwide

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/server/config"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/plugins"
)

const (
	name    = "clusterwide"
	heading = "# The settings, users and libraries of the whole cluster. Change them with CLUSTERWIDE. Format 1."
	// maxSize bounds what one node can add. Changes on several nodes at once may come to twice that.
	maxSize = 16 << 20
)

// Users is the node's access control.
type Users interface {
	// Rules returns every user's rules, by name.
	Rules() map[string]string
	// Define gives a user just those rules, or deletes it if there are none.
	Define(name, rules string) error
}

// Options are what the service needs from its node.
type Options struct {
	Config  *config.Registry
	Users   Users
	Workers *workers.Group
	Cluster *cluster.Current
	// Libraries returns the code of every library.
	Libraries func() [][]byte
	// Path returns the ledger's file.
	Path func() string
	// Tell has heartbeats carry a digest.
	Tell func(digest uint64) error
}

// Service is one node's ledger.
type Service struct {
	Options
	host   plugins.Host
	ledger atomic.Pointer[ledger]

	// changing is held from when a change is made or heard until it is saved and applied.
	changing sync.Mutex
	// unapplied holds, by subject, why this node does not do as its ledger says.
	unapplied sync.Map
	// librariesAsOf is the ledger that this node's libraries were last brought in line with, as a master.
	librariesAsOf *ledger
	// librariesFailed is the ledger that they could not be brought in line with, and retryAt when that is tried again.
	librariesFailed *ledger
	retryAt         time.Time
	// differing holds the peers whose digests differed at the last round.
	differing map[string]bool
}

// New returns a service with an empty ledger.
func New(options Options) *Service {
	s := &Service{Options: options}
	s.ledger.Store(new(ledger))
	return s
}

// Manifest declares CLUSTERWIDE and the fields of INFO.
func (s *Service) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: name, Commands: []plugins.Command{s.command()}, Intercept: s.intercept,
		Info: []plugins.InfoSection{{Name: "Server", Fields: s.fields}},
	}
}

func (s *Service) fields(add func(name, value string)) {
	unapplied := 0
	for range s.unapplied.Range {
		unapplied++
	}
	add("clusterwide_digest", fmt.Sprintf("%016x", s.ledger.Load().digest))
	add("clusterwide_unapplied", strconv.Itoa(unapplied))
}

// Open reads the file, and lets its settings override the node's own. It follows the reading of
// the configuration, and returns notices for the log.
func (s *Service) Open() (notices []string, err error) {
	text, err := os.ReadFile(s.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entries, err := parseEntries(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path(), err)
	}
	saved, _ := new(ledger).merged(entries)
	s.ledger.Store(saved)
	for _, e := range saved.of(settingKind) {
		if own, _ := s.Config.Get(e.name); e.deleted || own == e.value {
			continue
		}
		if _, err = s.Config.Shareable(e.name); err == nil {
			err = s.Config.Set(e.name, e.value)
		}
		if err != nil {
			s.unapplied.Store(e.subject, err)
			notices = append(notices, fmt.Sprintf("the cluster's %s cannot be applied here: %v", e.subject, err))
		} else {
			notices = append(notices, e.name+" has the value that was set for the whole cluster, and not this node's own")
		}
	}
	return notices, nil
}

// Start applies the ledger's users. It must come after the start of access control, and before any client.
func (s *Service) Start(host plugins.Host) error {
	s.host = host
	if s.Cluster.View().Alone() {
		return nil
	}
	saved := s.ledger.Load()
	s.applyUsers(saved.of(userKind))
	host.OnMessage(s.receive)
	s.Workers.Every("ledger", 250*time.Millisecond, s.round)
	return s.Tell(saved.digest)
}

// Stop ends the rounds.
func (s *Service) Stop() { s.Workers.Stop() }

// adopt saves the entries that are news, and returns them. It needs the lock.
func (s *Service) adopt(heard []entry) (news []entry, err error) {
	next, news := s.ledger.Load().merged(heard)
	if len(news) == 0 {
		return nil, nil
	}
	if next.size > 2*maxSize {
		return nil, errFull
	}
	if err := config.WriteLines(s.Path(), append([]string{heading}, linesOf(next.sorted())...)); err != nil {
		return nil, err
	}
	s.ledger.Store(next)
	return news, nil
}

// drop keeps a node that has left one cluster from taking that one's users to the next.
func (s *Service) drop() {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.ledger.Store(new(ledger))
	s.unapplied.Clear()
	if err := errors.Join(os.RemoveAll(s.Path()), s.Tell(0)); err != nil {
		s.host.Logger().Warn("cannot drop what was set for this node's former cluster", "error", err)
	}
}
