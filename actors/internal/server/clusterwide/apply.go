package clusterwide

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// The callers of everything in this file hold s.changing.

func (s *Service) apply(news []entry) {
	s.applySettings(only(settingKind, news))
	s.applyUsers(only(userKind, news))
	// A new requirepass has changed the default user, whose own entry must have the last word.
	fallback, known := s.ledger.Load().entries[subject{userKind, "default"}]
	if known && slices.ContainsFunc(news, func(e entry) bool { return e.subject == subject{settingKind, "requirepass"} }) {
		s.applyUsers([]entry{fallback})
	}
	s.alignLibraries()
}

// note records whether an entry could be applied here, and logs the first failure.
func (s *Service) note(about subject, err error) {
	if err == nil {
		s.unapplied.Delete(about)
	} else if _, known := s.unapplied.Swap(about, err); !known {
		s.host.Logger().Warn("cannot apply what was set for the whole cluster", "subject", about, "error", err)
	}
}

// applySettings tries them together first, since a certificate and its key can change only so.
func (s *Service) applySettings(entries []entry) {
	var together []string
	for _, e := range entries {
		if _, err := s.Config.Shareable(e.name); err == nil && !e.deleted {
			together = append(together, e.name, e.value)
		}
	}
	failed := s.Config.Change(together...) != nil
	for _, e := range entries {
		_, err := s.Config.Shareable(e.name)
		if e.deleted {
			err = nil
		} else if err == nil && failed {
			err = s.Config.Change(e.name, e.value)
		}
		s.note(e.subject, err)
	}
}

func (s *Service) applyUsers(entries []entry) {
	for _, e := range entries {
		err := s.Users.Define(e.name, e.value)
		if err != nil {
			// The old rules may allow what the new ones were to forbid.
			err = errors.Join(err, s.Users.Define(e.name, "off"))
		}
		s.note(e.subject, err)
	}
}

// alignLibraries has a master's libraries follow the ledger. A replica gets them from its master.
func (s *Service) alignLibraries() {
	wanted := s.ledger.Load()
	if s.Cluster.IsReplica() {
		s.librariesAsOf, s.librariesFailed = nil, nil
		return
	}
	began := time.Now()
	if s.librariesAsOf == wanted || s.librariesFailed == wanted && began.Before(s.retryAt) {
		return
	}
	entries, aligned := wanted.of(libraryKind), true
	if len(entries) > 0 && s.host.Info("persistence")["loading"] == "1" {
		return
	}
	conclude := func(e entry, err error) {
		s.note(e.subject, err)
		aligned = aligned && err == nil
	}
	var changed []entry
	present := s.present(libraryKind)
	for _, e := range entries {
		switch source, has := present[e.name]; {
		case e.deleted && has:
			conclude(e, s.run(new(resp.Writer), "FUNCTION", "DELETE", e.name))
		case !e.deleted && source != e.value:
			changed = append(changed, e)
		default:
			conclude(e, nil)
		}
	}
	// They are tried together first, since libraries that have traded functions can change only so.
	together := len(changed) > 1 && s.loadTogether(changed) == nil
	for _, e := range changed {
		var err error
		if !together {
			err = s.run(new(resp.Writer), "FUNCTION", "LOAD", "REPLACE", e.value)
		}
		conclude(e, err)
	}
	if aligned {
		s.librariesAsOf = wanted
		return
	}
	// A load holds up the node's clients, so the longer a try has taken, the later the next comes.
	const restPerWork, longestRest = 60, time.Minute
	s.librariesFailed, s.retryAt = wanted, time.Now().Add(min(restPerWork*time.Since(began), longestRest))
}

func (s *Service) loadTogether(libraries []entry) error {
	payload := rdb.NewEncoder(nil, rdb.Version10)
	for _, e := range libraries {
		payload.Function([]byte(e.value))
	}
	if err := payload.Seal(); err != nil {
		return err
	}
	return s.run(new(resp.Writer), "FUNCTION", "RESTORE", string(payload.Buffered()), "REPLACE")
}

// run has the node run a command, and returns an error reply as an error.
func (s *Service) run(reply *resp.Writer, args ...string) error {
	if err := s.host.Run(s.Workers.Context(), reply, args...); err != nil {
		return err
	}
	if text, refused := strings.CutPrefix(string(reply.Bytes()), "-"); refused {
		return plugins.Error(strings.TrimSpace(text))
	}
	return nil
}

// present returns this node's own users or libraries, by name.
func (s *Service) present(k kind) map[string]string {
	if k == userKind {
		return s.Users.Rules()
	}
	sources := map[string]string{}
	for _, source := range s.Libraries() {
		sources[resp.LibraryName(string(source))] = string(source)
	}
	return sources
}
