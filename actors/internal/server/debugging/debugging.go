// Package debugging is the DEBUG command, which tests and operators use to look
// inside a node and to disturb it.
//
// Other parts may declare subcommands of DEBUG too. The key enable-debug-command
// guards them all.
package debugging

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/keyspace/glob"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

// Flags are those that every subcommand of DEBUG has.
const Flags = plugins.Admin | plugins.NoScript | plugins.Loading | plugins.Stale

var errDisabled = errors.New(`DEBUG command not allowed. If the enable-debug-command option is set to "local", ` +
	"you can run it from a local connection, otherwise you need to set this option in the configuration file, and then restart the server.")

// Service adds DEBUG to a node.
type Service struct {
	Data *data.Plane
	// ExpiryPaused stops the deletion of expired keys that nobody asks for.
	ExpiryPaused *atomic.Bool

	host    plugins.Host
	enabled clients.Permit
	stopped chan struct{}
}

// Manifest implements plugins.Plugin.
func (s *Service) Manifest() plugins.Manifest {
	const alone = plugins.Exclusive | plugins.NodeWide
	s.enabled, s.stopped = clients.NewPermit(), make(chan struct{})
	subcommands := []plugins.Command{
		{Name: "change-repl-id", Arity: 2, Flags: alone, Run: s.changeReplicationID,
			Summary: "Takes a new replication id and forgets the old ones, so that no replica can resume."},
		{Name: "digest", Arity: 2, Flags: alone, Run: s.digest,
			Summary: "Gives a checksum of all keys, values and expiries, whatever their form in memory."},
		{Name: "digest-value", Syntax: "[key ...]", Arity: -2, Flags: alone, Run: s.digestValues,
			Summary: "Gives a checksum of each key's value, whatever its form in memory."},
		{Name: "error", Syntax: "text", Arity: 3, Summary: "Answers with an error of the given text.",
			Run: func(c plugins.Call) error { return plugins.Error(c.Args()[2]) }},
		{Name: "log", Syntax: "message", Arity: 3, Run: s.log, Summary: "Writes a message to the log."},
		{Name: "object", Syntax: "key", Arity: 3, Flags: alone, Run: s.object,
			Summary: "Describes how a key is stored, even if it has expired."},
		{Name: "populate", Syntax: "count [prefix [size]]", Arity: -3, Flags: alone | plugins.Write | plugins.DenyOOM, Run: s.populate,
			Summary: "Creates the strings key:0, key:1 and so on, except those that exist or belong to another node."},
		{Name: "protocol", Syntax: "type", Arity: 3, Run: protocol, Summary: "Answers with a sample of a RESP3 type."},
		{Name: "set-active-expire", Syntax: "<0 | 1>", Arity: 3, Run: s.setActiveExpire,
			Summary: "Stops or resumes the deletion of expired keys that nobody asks for."},
		{Name: "sleep", Syntax: "seconds", Arity: 3, Flags: alone, Run: s.sleep,
			Summary: "Holds up all access to data. Heartbeats go on."},
		{Name: "stringmatch-len", Arity: 2, Run: matchAtRandom, Summary: "Matches random patterns against random strings."},
	}
	for i := range subcommands {
		subcommands[i].Flags |= Flags
	}
	return plugins.Manifest{
		Name:     "debug",
		Settings: []setting.Key{{Name: "enable-debug-command", Value: s.enabled, Immutable: true, Doc: "Who may use DEBUG."}},
		Commands: []plugins.Command{{
			Name: "debug", Summary: "Looks inside the node, or disturbs it, for tests. It needs enable-debug-command.",
			Arity: -2, Flags: Flags, Subcommands: subcommands,
		}},
	}
}

// Start guards every subcommand, now that all parts have declared theirs.
func (s *Service) Start(host plugins.Host) error {
	s.host = host
	for _, spec := range s.Data.Commands.Find([]byte("debug")).Children {
		run := spec.Run
		spec.Run = func(c plugins.Call) error {
			if s.enabled.Allows(clients.IsLocal(c.Client())) {
				return run(c)
			}
			return errDisabled
		}
	}
	return nil
}

// Stop ends any SLEEP.
func (s *Service) Stop() { close(s.stopped) }

func (s *Service) sleep(c plugins.Call) error {
	seconds, err := plugins.Float(c.Args()[2])
	if err != nil {
		return err
	}
	const longest = 1e9
	select {
	case <-time.After(time.Duration(min(max(seconds, 0), longest) * float64(time.Second))):
	case <-s.stopped:
	}
	c.Reply().OK()
	return nil
}

func (s *Service) log(c plugins.Call) error {
	quoted := fmt.Sprintf("%q", c.Args()[2])
	s.host.Logger().Warn("DEBUG LOG: " + quoted[1:len(quoted)-1])
	c.Reply().OK()
	return nil
}

func (s *Service) setActiveExpire(c plugins.Call) error {
	on, err := plugins.Int(c.Args()[2])
	if err != nil {
		return err
	}
	s.ExpiryPaused.Store(on == 0)
	c.Reply().OK()
	return nil
}

func (s *Service) changeReplicationID(c plugins.Call) error {
	id := commitlog.NewID()
	s.Data.Stream.Disown(id)
	s.host.Logger().Info("replication id changed", "id", id, "reason", "DEBUG CHANGE-REPL-ID")
	c.Reply().OK()
	return nil
}

func matchAtRandom(c plugins.Call) error {
	const alphabet, tries = `ab*?[]^-\`, 100_000
	fill := func(text []byte) []byte {
		for i := range text {
			text[i] = alphabet[rand.IntN(len(alphabet))]
		}
		return text[:rand.IntN(len(text))]
	}
	var pattern, text [16]byte
	matched := 0
	for range tries {
		if glob.Match(fill(pattern[:]), fill(text[:]), false) {
			matched++
		}
	}
	c.Reply().Status(fmt.Sprintf("%d of %d patterns matched", matched, tries))
	return nil
}
