package session

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// RedisVersion is the version of Redis whose commands a node has. Clients check it.
const RedisVersion = "7.2.4"

// handler adapts a command that only a connected client can send.
func handler(run func(*Session, plugins.Call) error) plugins.Handler {
	return func(c plugins.Call) error {
		s := sessionOf(c)
		if s == nil {
			return errors.New("this command needs a client's connection")
		}
		return run(s, c)
	}
}

func connectionCommands() []plugins.Command {
	const anyTime = plugins.Loading | plugins.Stale | plugins.Fast
	const greeting = anyTime | plugins.NoScript | plugins.NoAuth | plugins.AllowBusy
	const category = plugins.CategoryConnection
	return []plugins.Command{
		{Name: "ping", Syntax: "[message]", Arity: -1, Flags: plugins.Fast, Categories: category, Run: ping,
			Tips:    []string{"request_policy:all_shards", "response_policy:all_succeeded"},
			Summary: "Answers PONG, or the message."},
		{Name: "time", Arity: 1, Flags: anyTime, Run: tellTime, Tips: []string{"nondeterministic_output"},
			Summary: "Answers the Unix time, as seconds and microseconds."},
		{Name: "hello", Syntax: "[protover [AUTH username password] [SETNAME clientname]]", Arity: -1,
			Flags: greeting, Categories: category, Run: handler(hello), Secret: helloSecret,
			Summary: "Chooses the protocol, and may authenticate and name the connection."},
		{Name: "select", Syntax: "index", Arity: 2, Flags: anyTime, Categories: category, Run: selectDatabase,
			Databases: plugins.DatabasesAt(1), Summary: "Has the connection's commands work in another database."},
		{Name: "quit", Arity: -1, Flags: greeting, Categories: category, Summary: "Closes the connection.",
			Run: switchTo((*Session).Close)},
		{Name: "reset", Arity: 1, Flags: greeting, Categories: category, Run: handler(reset),
			Summary: "Puts the connection back as it was when it opened."},
		{Name: "asking", Arity: 1, Flags: plugins.Fast, Categories: category,
			Summary: "Lets the next command use a slot that this node is importing.",
			Run:     switchTo(func(s *Session) { s.Client().Asking = true })},
		{Name: "readonly", Arity: 1, Flags: anyTime, Categories: category,
			Summary: "Lets a replica serve this connection's reads.",
			Run:     switchTo(func(s *Session) { s.Client().ReadOnly = true })},
		{Name: "readwrite", Arity: 1, Flags: anyTime, Categories: category, Summary: "Undoes READONLY.",
			Run: switchTo(func(s *Session) { s.Client().ReadOnly = false })},
	}
}

func switchTo(change func(*Session)) plugins.Handler {
	return handler(func(s *Session, c plugins.Call) error {
		change(s)
		c.Reply().OK()
		return nil
	})
}

func ping(c plugins.Call) error {
	args, s := c.Args(), sessionOf(c)
	switch {
	case len(args) > 2:
		return plugins.ErrWrongArity
	case s != nil && s.output.subscribed.Load() && !s.reply.RESP3:
		c.Reply().Array(2)
		c.Reply().BulkString("pong")
		c.Reply().Bulk(append(args, nil)[1])
	case len(args) == 2:
		c.Reply().Bulk(args[1])
	default:
		c.Reply().Status("PONG")
	}
	return nil
}

func tellTime(c plugins.Call) error {
	micros := exec.RunnerOf(c).Clock().UnixMicro()
	c.Reply().Strings(strconv.FormatInt(micros/1e6, 10), strconv.FormatInt(micros%1e6, 10))
	return nil
}

func selectDatabase(c plugins.Call) error {
	database, err := plugins.Database(c.Args()[1])
	if err == nil {
		err = c.Select(database)
	}
	if err != nil {
		return err
	}
	exec.KeepDatabase(c)
	c.Reply().OK()
	return nil
}

func reset(s *Session, c plugins.Call) error {
	s.release()
	client := s.Client()
	client.ReadOnly, client.Asking, client.NoTouch, client.ImportSource, s.replyMode = false, false, false, false, replyOn
	client.Database, client.Redirects = 0, false
	s.setProtocol(false)
	s.Update(func(info *clients.Info) { info.Name = ""; delete(info.Flags, noEvictFlag) })
	s.server.Authenticator.Welcome(s)
	c.Reply().Status("RESET")
	return nil
}

func hello(s *Session, c plugins.Call) error {
	args, resp3 := c.Args(), s.reply.RESP3
	if len(args) > 1 {
		version, ok := resp.ParseInt(args[1])
		if !ok {
			return errors.New("Protocol version is not an integer or out of range")
		}
		if version != 2 && version != 3 {
			return plugins.Error("NOPROTO unsupported protocol version")
		}
		resp3 = version == 3
	}
	if err := s.greet(args[min(2, len(args)):]); err != nil {
		return err
	}
	s.setProtocol(resp3)
	s.describeServer(c.Reply())
	return nil
}

// greet applies HELLO's options, all or none.
func (s *Session) greet(options [][]byte) error {
	var credentials, name [][]byte
	for len(options) > 0 {
		switch {
		case plugins.Is(options[0], "auth") && len(options) >= 3:
			credentials, options = options[1:3], options[3:]
		case plugins.Is(options[0], "setname") && len(options) >= 2:
			name, options = options[1:2], options[2:]
			if !isPlainWord(name[0]) {
				return errBadName
			}
		default:
			return fmt.Errorf("Syntax error in HELLO option '%s'", options[0])
		}
	}
	if credentials != nil {
		if err := s.server.Authenticator.Authenticate(s, credentials[0], credentials[1]); err != nil {
			return err
		}
	}
	if s.parser.Guest {
		return plugins.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
			"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP " +
			"protocol version at the same time")
	}
	if name != nil {
		s.Update(func(info *clients.Info) { info.Name = string(name[0]) })
	}
	return nil
}

func helloSecret(args [][]byte, index int) bool {
	return index > 2 && plugins.Is(args[index-1], "auth") || index > 3 && plugins.Is(args[index-2], "auth")
}

func (s *Session) describeServer(reply *resp.Writer) {
	protocol, role := int64(2), "master"
	if reply.RESP3 {
		protocol = 3
	}
	if s.server.data.IsReplica() {
		role = "replica"
	}
	m := reply.BeginMap()
	m.Field("server").BulkString("redis")
	m.Field("version").BulkString(RedisVersion)
	m.Field("proto").Int(protocol)
	m.Field("id").Int(s.id)
	m.Field("mode").BulkString(s.server.data.View().Mode())
	m.Field("role").BulkString(role)
	s.server.WriteModules(m.Field("modules"))
	if zone := s.server.Zone(); zone != "" {
		m.Field("availability_zone").BulkString(zone)
	}
	m.End()
}
