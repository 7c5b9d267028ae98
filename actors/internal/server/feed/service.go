// Package feed keeps a node's committed writes until a plugin has acknowledged them.
//
// Each turn appends its writes to a log, which is a key in the same slot. So the log
// commits with them, and is replicated, saved and moved as any key is. The names of a
// slot's logs sort in the order of their entries:
//
//	feed:NAME:{TAG}:ERA-TIME
//
// While a slot moves key by key, both ends write logs, and the target cannot know how the source names
// them. Its own are those of the last era, which is odd, and it renames them if a log arrives that would follow.
package feed

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	name = "feed"

	errFull plugins.Error = "FEEDFULL Writes are refused until a change feed has caught up: its backlog is above feed-max-backlog"
)

var validName = regexp.MustCompile(`^[\w.-]{1,64}$`)

// Service holds the feeds of a node. While none is open, writes pay nothing for it.
type Service struct {
	data       *data.Plane
	maxBacklog *setting.Int
	// feeds does not change once the node has started.
	feeds []*Feed

	// mu orders the changes of backlog, so that the last one decides whether writes are refused.
	mu      sync.Mutex
	backlog atomic.Int64
}

// New returns the service.
func New(plane *data.Plane) *Service {
	return &Service{data: plane, maxBacklog: setting.NewBytes(256<<20, 1<<20, math.MaxInt64)}
}

func (s *Service) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: name, Commands: commands(), Types: []plugins.Type{logType()},
		Settings: []setting.Key{{
			Name: "feed-max-backlog", Value: s.maxBacklog, Apply: func() error { s.addBacklog(0); return nil },
			Doc: "A node refuses writes while its change feeds hold more than this that has not been delivered.",
		}},
		Info: []plugins.InfoSection{{Name: "Stats", Fields: func(add func(name, value string)) {
			add("feed_backlog_bytes", strconv.FormatInt(s.backlog.Load(), 10))
		}}},
		Metrics: []plugins.Metric{{
			Name: "feed_backlog_bytes", Help: "Writes that change feeds have not delivered.",
			Collect: func(add func(float64, ...string)) { add(float64(s.backlog.Load())) },
		}},
	}
}

// Open starts a feed, which reads and trims its logs through calls. It belongs to the node's start.
func (s *Service) Open(feedName string, calls plugins.Cluster) (*Feed, error) {
	prefix := name + ":" + feedName + ":"
	switch {
	case !validName.MatchString(feedName):
		return nil, fmt.Errorf("the name of a feed is up to 64 letters, digits, dots and dashes, not %q", feedName)
	case slices.ContainsFunc(s.feeds, func(f *Feed) bool { return f.prefix == prefix }):
		return nil, fmt.Errorf("the feed %s is open already", feedName)
	case len(s.feeds) == 0:
		s.data.Exec.Hooks.Journal.Add(s.journal)
		s.data.Exec.Observe(name, s.observe)
	}
	f := &Feed{data: s.data, calls: calls, prefix: prefix, logs: map[int][]knownLog{}, tails: map[int]tail{}, grown: make(chan struct{}, 1)}
	s.feeds = append(s.feeds, f)
	return f, nil
}

func (s *Service) journal(t exec.Turn, writes []exec.Write) {
	if t.Carries() {
		s.admit(t, writes)
		return
	}
	var entries [][]byte
	for _, write := range writes {
		if write.Plugin != name {
			head := [][]byte{strconv.AppendInt(nil, t.Now(), 10), strconv.AppendInt(nil, int64(write.Database), 10)}
			entries = append(entries, resp.Command(append(head, write.Args...)...))
		}
	}
	if len(entries) == 0 {
		return
	}
	for _, f := range s.feeds {
		key := f.openLog(t)
		// The key is a log, or a new name that no other type holds.
		t.Amend(func(c plugins.Call) { _ = appendTo(c, key, entries) })
	}
}

func (s *Service) admit(t exec.Turn, writes []exec.Write) {
	if !s.data.View().Serves(t.Slot()) {
		for _, f := range s.feeds {
			f.admit(t, writes)
		}
	}
}

// observe keeps track of the logs, however they come and go.
func (s *Service) observe(change plugins.Change) {
	for _, f := range s.feeds {
		if key := change.Value.Key(); change.Database == 0 && bytes.HasPrefix(key, []byte(f.prefix)) {
			known := knownLog{key: string(key)}
			known.place = placeOf(known.key)
			if l, ok := change.Value.Object().(*log); ok {
				known.size, known.memory = l.size, change.Value.Size()
			}
			s.addBacklog(f.note(change.Slot, known))
		}
	}
}

func (s *Service) addBacklog(bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var refusal error
	if s.backlog.Add(int64(bytes)) > s.maxBacklog.Get() {
		refusal = errFull
	}
	s.data.Exec.Refuse(exec.FeedFull, refusal)
}
