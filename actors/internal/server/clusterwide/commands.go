package clusterwide

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/server/calls"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

var errAlone = errors.New("this server belongs to no cluster or shard")

func (s *Service) command() plugins.Command {
	const flags = plugins.Admin | plugins.NoScript | plugins.NoMulti | plugins.Stale
	wrap := func(name, syntax, summary string) plugins.Command {
		return plugins.Command{Name: name, Syntax: syntax, Summary: summary, Arity: -3, Flags: flags, Run: s.wrapped,
			Secret: func(_ [][]byte, index int) bool { return index > 2 }}
	}
	return plugins.Command{Name: name, Summary: "Makes a change once, for every node.", Arity: -2, Subcommands: []plugins.Command{
		wrap("config", "SET parameter value [parameter value ...]", "Is CONFIG SET on every node, also after a restart."),
		wrap("acl", "<SETUSER | DELUSER | LOAD> [argument ...]", "Changes users on every node."),
		wrap("function", "<LOAD | DELETE | FLUSH | RESTORE> [argument ...]", "Changes libraries on every node. It needs a master."),
		{Name: "unset", Syntax: "parameter [parameter ...]", Arity: -3, Flags: flags, Run: s.unset,
			Summary: "Lets each node's own configuration decide on settings again, from its next start."},
		{Name: "list", Arity: 2, Flags: flags, Run: s.list, Summary: "Names the settings, users and libraries that are the whole cluster's."},
	}}
}

func (s *Service) wrapped(c plugins.Call) error {
	if err := c.Permitted(c.Args()[1:]); err != nil {
		return err
	}
	return s.share(c, calls.Texts(c.Args()[1:]))
}

func (s *Service) share(c plugins.Call, args []string) error {
	wanted, err := s.changeOf(args)
	if err != nil {
		return err
	}
	return s.begin(c, wanted)
}

func (s *Service) begin(c plugins.Call, wanted change) error {
	switch {
	case s.Cluster.View().Alone():
		return errAlone
	case !c.CanBlock():
		return errors.New("this change is for the whole cluster, and so cannot be part of a transaction")
	}
	return c.Defer(func(ctx context.Context, reply *resp.Writer) error { return s.make(ctx, wanted, reply) })
}

func (s *Service) unset(c plugins.Call) error {
	var wanted change
	for _, given := range c.Args()[2:] {
		if err := c.Permitted([][]byte{[]byte("CONFIG"), []byte("SET"), given, nil}); err != nil {
			return err
		}
		key, err := s.Config.Shareable(string(given))
		if err != nil {
			return err
		}
		if key == "requirepass" {
			return errors.New("requirepass is the password of the default user, who stays the cluster's; change it with CLUSTERWIDE CONFIG SET")
		}
		wanted.named = append(wanted.named, subject{settingKind, key})
	}
	return s.begin(c, wanted)
}

func (s *Service) list(c plugins.Call) error {
	var lines []string
	for _, e := range s.ledger.Load().sorted() {
		if !e.deleted {
			lines = append(lines, string(e.kind)+" "+e.name)
		}
	}
	c.Reply().Strings(lines...)
	return nil
}

// intercept makes the plain commands those of the whole cluster where it has cluster-shards.
func (s *Service) intercept(command string, _ plugins.Command, next plugins.Handler) plugins.Handler {
	isShared := func([]string) bool { return true }
	switch command {
	case "cluster|reset":
		return func(c plugins.Call) error {
			if err := next(c); err != nil {
				return err
			}
			s.Workers.Go("reset", s.drop)
			return nil
		}
	case "config|set":
		isShared = setsShape
	case "acl|setuser", "acl|deluser", "acl|load", "function|load", "function|delete", "function|flush", "function|restore":
	default:
		return nil
	}
	return func(c plugins.Call) error {
		isOwn := c.Client().ID() == 0 && c.Client().User() == "plugin:"+name
		if s.Cluster.View().Myself().Shape.Shards == 0 || isOwn || !isShared(calls.Texts(c.Args())) {
			return next(c)
		}
		return s.share(c, calls.Texts(c.Args()))
	}
}

func setsShape(configSet []string) bool {
	for pair := range slices.Chunk(configSet[2:], 2) {
		if strings.EqualFold(pair[0], "cluster-shards") || strings.EqualFold(pair[0], "cluster-replicas") {
			return true
		}
	}
	return false
}
