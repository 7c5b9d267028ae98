package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
)

var errBadName = errors.New("Client names cannot contain spaces, newlines or special characters.")

func (v *Server) clientCommands() []plugins.Command {
	const own = plugins.NoScript | plugins.Loading | plugins.Stale
	const admin = own | plugins.Admin
	everyNode := []string{"request_policy:all_nodes", "response_policy:all_succeeded"}
	varies := []string{"nondeterministic_output"}
	subcommands := []plugins.Command{
		{Name: "id", Arity: 2, Flags: own, Run: handler(clientID), Summary: "Answers this connection's id."},
		{Name: "getname", Arity: 2, Flags: own, Run: handler(getName), Summary: "Answers this connection's name."},
		{Name: "setname", Syntax: "name", Arity: 3, Flags: own, Tips: everyNode, Run: handler(setName),
			Summary: "Names this connection."},
		{Name: "setinfo", Syntax: "LIB-NAME name | LIB-VER version", Arity: 4, Flags: own, Tips: everyNode,
			Run: handler(setInfo), Summary: "Records the client's library."},
		{Name: "info", Arity: 2, Flags: own, Tips: varies, Run: handler(clientInfo), Summary: "Describes this connection."},
		{Name: "list", Syntax: "[TYPE type] [ID id [id ...]]", Arity: -2, Flags: admin, Tips: varies,
			Run: handler(listClients), Summary: "Describes the connections, one a line."},
		{Name: "kill", Arity: -3, Flags: admin, Run: handler(killClients), Summary: "Closes the connections that match.",
			Syntax: "ip:port | [ID id] [TYPE type] [USER name] [ADDR ip:port] [LADDR ip:port] [SKIPME yes|no] [MAXAGE seconds]"},
		{Name: "unblock", Syntax: "id [TIMEOUT | ERROR]", Arity: -3, Flags: admin, Run: v.unblockClient,
			Summary: "Ends another client's blocking command."},
		{Name: "pause", Syntax: "milliseconds [WRITE | ALL]", Arity: -3, Flags: admin, Run: v.pauseClients,
			Summary: "Holds back all commands, or those that may write, for a time."},
		{Name: "unpause", Arity: 2, Flags: admin, Run: switchTo(func(*Session) { v.pause.lift() }), Summary: "Ends a pause."},
		{Name: "reply", Syntax: "ON | OFF | SKIP", Arity: 3, Flags: own | plugins.NoMulti, Run: handler(setReplyMode),
			Summary: "Turns this connection's replies on or off, or skips the next."},
		{Name: "no-touch", Syntax: "ON | OFF", Arity: 3, Flags: own,
			Run:     toggle(func(s *Session, on bool) { s.Client().NoTouch = on }),
			Summary: "Keeps this connection's commands from counting as uses of keys."},
		{Name: "import-source", Syntax: "ON | OFF", Arity: 3, Flags: own, Run: v.importSource,
			Summary: "In import-mode, has this connection's commands run as a master's do on a replica: no key is expired for them."},
		{Name: "capa", Syntax: "capability [capability ...]", Arity: -3, Flags: own | plugins.AllowBusy,
			Run:     handler(setCapabilities),
			Summary: "Says what the client can do. With redirect, a standalone replica sends it to the master."},
		{Name: "no-evict", Syntax: "ON | OFF", Arity: 3, Flags: admin,
			Run:     toggle(func(s *Session, on bool) { s.SetFlag(noEvictFlag, on) }),
			Summary: "Keeps maxmemory-clients from closing this connection."},
	}
	for i := range subcommands {
		subcommands[i].Categories = plugins.CategoryConnection
	}
	return []plugins.Command{{Name: "client", Summary: "Inspects and manages connections.", Subcommands: subcommands}}
}

func (v *Server) importSource(c plugins.Call) error {
	if plugins.Is(c.Args()[2], "on") && !v.data.Exec.ImportMode.Load() {
		return errors.New("Server is not in import mode")
	}
	return toggle(func(s *Session, on bool) { s.Client().ImportSource = on })(c)
}

func toggle(set func(*Session, bool)) plugins.Handler {
	return handler(func(s *Session, c plugins.Call) error {
		on := plugins.Is(c.Args()[2], "on")
		if !on && !plugins.Is(c.Args()[2], "off") {
			return plugins.ErrSyntax
		}
		set(s, on)
		c.Reply().OK()
		return nil
	})
}

func setCapabilities(s *Session, c plugins.Call) error {
	if slices.ContainsFunc(c.Args()[2:], func(arg []byte) bool { return plugins.Is(arg, "redirect") }) {
		s.Client().Redirects = true
	}
	c.Reply().OK()
	return nil
}

func clientID(s *Session, c plugins.Call) error {
	c.Reply().Int(s.id)
	return nil
}

func getName(s *Session, c plugins.Call) error {
	if name := s.Info().Name; name != "" {
		c.Reply().BulkString(name)
	} else {
		c.Reply().Null()
	}
	return nil
}

func isPlainWord(word []byte) bool {
	return !slices.ContainsFunc(word, func(c byte) bool { return c < '!' || c > '~' })
}

func setName(s *Session, c plugins.Call) error {
	if !isPlainWord(c.Args()[2]) {
		return errBadName
	}
	s.Update(func(info *clients.Info) { info.Name = string(c.Args()[2]) })
	c.Reply().OK()
	return nil
}

func setInfo(s *Session, c plugins.Call) error {
	attribute, value := c.Args()[2], c.Args()[3]
	switch isName := plugins.Is(attribute, "lib-name"); {
	case !isName && !plugins.Is(attribute, "lib-ver"):
		return fmt.Errorf("Unrecognized option '%s'", attribute)
	case !isPlainWord(value):
		return fmt.Errorf("%s cannot contain spaces, newlines or special characters.", attribute)
	case isName:
		s.Update(func(info *clients.Info) { info.LibName = string(value) })
	default:
		s.Update(func(info *clients.Info) { info.LibVersion = string(value) })
	}
	c.Reply().OK()
	return nil
}

// publishNow lets a command that describes sessions see its own as it is.
func (s *Session) publishNow(c plugins.Call) {
	s.publish(&outcome{began: time.Now(), last: s.server.data.Commands.Find(c.Args()[0]).Child(c.Args()[1])})
}

func clientInfo(s *Session, c plugins.Call) error {
	s.publishNow(c)
	c.Reply().Verbatim("txt", s.Describe()+"\n")
	return nil
}

func listClients(s *Session, c plugins.Call) error {
	s.publishNow(c)
	sessions, args := s.server.Sessions(), c.Args()[2:]
	switch {
	case len(args) == 2 && plugins.Is(args[0], "type"):
		matches, err := ofKind(args[1])
		if err != nil {
			return err
		}
		sessions = slices.DeleteFunc(sessions, func(other *Session) bool { return !matches(other) })
	case len(args) >= 2 && plugins.Is(args[0], "id"):
		sessions = nil
		for _, arg := range args[1:] {
			id, err := plugins.Int(arg)
			if err != nil {
				return errors.New("Invalid client ID")
			}
			if other := s.server.Session(id); other != nil {
				sessions = append(sessions, other)
			}
		}
	case len(args) > 0:
		return plugins.ErrSyntax
	}
	var lines strings.Builder
	for _, other := range sessions {
		if !other.killed.Load() {
			lines.WriteString(other.Describe() + "\n")
		}
	}
	c.Reply().Verbatim("txt", lines.String())
	return nil
}

func (v *Server) unblockClient(c plugins.Call) error {
	args := c.Args()
	cause := context.DeadlineExceeded
	switch {
	case len(args) > 4:
		return plugins.ErrSyntax
	case len(args) == 4 && plugins.Is(args[3], "error"):
		cause = plugins.Error("UNBLOCKED client unblocked via CLIENT UNBLOCK")
	case len(args) == 4 && !plugins.Is(args[3], "timeout"):
		return errors.New("CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, err := plugins.Int(args[2])
	if err != nil {
		return err
	}
	target := v.Session(id)
	c.Reply().Int(int64(oneIf(target != nil && target.interrupt(cause, false))))
	return nil
}

func setReplyMode(s *Session, c plugins.Call) error {
	switch mode := c.Args()[2]; {
	case plugins.Is(mode, "on"):
		s.replyMode = replyOn
	case plugins.Is(mode, "off"):
		s.replyMode = replyOff
	case !plugins.Is(mode, "skip"):
		return plugins.ErrSyntax
	case s.replyMode != replyOff:
		s.replyMode = replySkipNext
	}
	c.Reply().OK()
	return nil
}
