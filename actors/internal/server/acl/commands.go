package acl

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/server/calls"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const maxPasswordBits = 4096

func (a *Service) commands() []plugins.Command {
	const harmless = plugins.NoScript | plugins.Loading | plugins.Stale
	const admin = harmless | plugins.Admin
	everywhere := []string{"request_policy:all_nodes", "response_policy:all_succeeded"}
	return []plugins.Command{{
		Name: "auth", Syntax: "[username] password", Arity: -2, Run: a.auth, Secret: secretFrom(1),
		Flags: harmless | plugins.Fast | plugins.NoAuth | plugins.AllowBusy, Categories: plugins.CategoryConnection,
		Summary: "Logs the connection in, as the default user unless another is named.",
	}, {
		Name: "acl", Summary: "Manages this node's users and their rights.", Subcommands: []plugins.Command{
			{Name: "cat", Syntax: "[category]", Arity: -2, Flags: harmless, Run: a.categories,
				Summary: "Lists the categories, or the commands of one."},
			{Name: "deluser", Syntax: "username [username ...]", Arity: -3, Flags: admin, Tips: everywhere, Run: a.deleteUsers,
				Secret: secretFrom(2), Summary: "Deletes users and closes their connections."},
			{Name: "dryrun", Syntax: "username command [arg [arg ...]]", Arity: -4, Flags: admin, Run: a.dryRun,
				Secret: secretFrom(4), Summary: "Tells whether a user may run a command, without running it."},
			{Name: "genpass", Syntax: "[bits]", Arity: -2, Flags: harmless, Run: generatePassword,
				Summary: "Makes up a random password, of 256 bits unless told otherwise."},
			{Name: "getuser", Syntax: "username", Arity: 3, Flags: admin, Run: a.getUser, Secret: secretFrom(2),
				Summary: "Shows a user's flags, password hashes and rules."},
			{Name: "list", Arity: 2, Flags: admin, Run: a.listUsers,
				Summary: "Shows every user as a line of the ACL file."},
			{Name: "load", Arity: 2, Flags: admin, Run: func(c plugins.Call) error { return calls.ReplyOK(c, a.load(clients.Of(c))) },
				Summary: "Replaces all users with those of the ACL file, unless it has an error."},
			{Name: "log", Syntax: "[count | RESET]", Arity: -2, Flags: admin, Run: a.showLog,
				Summary: "Shows the latest refused logins and commands, or forgets them."},
			{Name: "save", Arity: 2, Flags: admin, Tips: everywhere, Run: func(c plugins.Call) error { return calls.ReplyOK(c, a.save()) },
				Summary: "Writes all users to the ACL file."},
			{Name: "setuser", Syntax: "username [rule [rule ...]]", Arity: -3, Flags: admin, Tips: everywhere, Run: a.setUser,
				Secret: secretFrom(2), Summary: "Creates or changes a user, with all of the rules or none."},
			{Name: "users", Arity: 2, Flags: admin, Run: a.listNames, Summary: "Lists the users' names."},
			{Name: "whoami", Arity: 2, Flags: harmless, Run: whoAmI, Summary: "Names the connection's user."},
		},
	}}
}

func secretFrom(first int) func([][]byte, int) bool {
	return func(_ [][]byte, index int) bool { return index >= first }
}

func (a *Service) auth(c plugins.Call) error {
	switch args, s := c.Args(), clients.Of(c); {
	case s == nil:
		return errors.New("only a client's connection can authenticate")
	case len(args) > 3:
		return plugins.ErrSyntax
	case len(args) == 3:
		return calls.ReplyOK(c, a.Authenticate(s, args[1], args[2]))
	case a.fallback.Load().anyPassword:
		return errors.New("AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
	default:
		return calls.ReplyOK(c, a.Authenticate(s, []byte(defaultUser), args[1]))
	}
}

func whoAmI(c plugins.Call) error {
	c.Reply().BulkString(c.Client().User())
	return nil
}

func (a *Service) setUser(c plugins.Call) error {
	words := calls.Texts(c.Args()[2:])
	err := a.change(words[0], words[1:], clients.Of(c))
	if bad, ok := errors.AsType[*ruleError](err); ok {
		return bad.forSender()
	}
	return calls.ReplyOK(c, err)
}

func (a *Service) deleteUsers(c plugins.Call) error {
	names := calls.Texts(c.Args()[2:])
	if slices.Contains(names, defaultUser) {
		return errors.New("The 'default' user cannot be removed")
	}
	c.Reply().Int(a.remove(names, clients.Of(c)))
	return nil
}

func (a *Service) listUsers(c plugins.Call) error {
	c.Reply().Strings(a.list()...)
	return nil
}

func (a *Service) listNames(c plugins.Call) error {
	users := a.users()
	c.Reply().Array(len(users))
	for _, u := range users {
		c.Reply().BulkString(u.name)
	}
	return nil
}

func (a *Service) getUser(c plugins.Call) error {
	u, reply := a.find(string(c.Args()[2])), c.Reply()
	if u == nil {
		reply.Null()
		return nil
	}
	m, flags := reply.BeginMap(), u.flags()
	m.Field("flags").Set(len(flags))
	for _, flag := range flags {
		reply.BulkString(flag)
	}
	m.Field("passwords").Array(len(u.hashes))
	for _, h := range u.hashes {
		reply.BulkString(h.String())
	}
	u.selectors[0].writeFields(m)
	m.Field("selectors").Array(len(u.selectors) - 1)
	for _, s := range u.selectors[1:] {
		inner := reply.BeginMap()
		s.writeFields(inner)
		inner.End()
	}
	m.End()
	return nil
}

func (s *selector) writeFields(m *resp.Fields) {
	m.Field("commands").BulkString(strings.Join(s.commandRules(), " "))
	m.Field("keys").BulkString(strings.Join(s.keyRules(), " "))
	m.Field("channels").BulkString(strings.Join(s.channelRules(), " "))
}

func (a *Service) categories(c plugins.Call) error {
	args := c.Args()
	if len(args) > 3 {
		return errTooMany(args)
	}
	if len(args) == 2 {
		c.Reply().Strings(command.CategoryNames(^plugins.Categories(0))...)
		return nil
	}
	category := command.Category(string(args[2]))
	if category == 0 {
		return fmt.Errorf("Unknown category '%.128s'", args[2])
	}
	var names []string
	for _, spec := range a.options.Commands.All() {
		if spec.Categories&category != 0 {
			names = append(names, spec.FullName)
		}
	}
	c.Reply().Strings(names...)
	return nil
}

func (a *Service) dryRun(c plugins.Call) error {
	name, args := c.Args()[2], c.Args()[3:]
	u := a.find(string(name))
	spec, err := a.options.Commands.Resolve(args)
	switch {
	case u == nil:
		return fmt.Errorf("User '%.128s' not found", name)
	case spec == nil:
		return fmt.Errorf("Command '%.128s' not found", args[0])
	case err != nil:
		return spec.WrongArity()
	}
	if v := u.check(spec, args, c.Database()); v.reason != allowed {
		c.Reply().BulkString(v.explain(u, spec, args))
	} else {
		c.Reply().OK()
	}
	return nil
}

// optionalNumber returns a subcommand's only argument, or fallback if it has none.
func optionalNumber(args [][]byte, fallback int64) (int64, error) {
	switch len(args) {
	case 2:
		return fallback, nil
	case 3:
		return plugins.Int(args[2])
	}
	return 0, errTooMany(args)
}

func errTooMany(args [][]byte) error {
	return fmt.Errorf("unknown subcommand or wrong number of arguments for '%s'. Try ACL HELP.", args[1])
}

func generatePassword(c plugins.Call) error {
	bits, err := optionalNumber(c.Args(), 256)
	if err != nil {
		return err
	}
	if bits <= 0 || bits > maxPasswordBits {
		return fmt.Errorf("ACL GENPASS argument must be the number of bits for the output password, a positive number up to %d", maxPasswordBits)
	}
	random := make([]byte, (bits+7)/8)
	rand.Read(random)
	c.Reply().BulkString(hex.EncodeToString(random)[:(bits+3)/4])
	return nil
}

func (a *Service) showLog(c plugins.Call) error {
	if args := c.Args(); len(args) == 3 && plugins.Is(args[2], "reset") {
		a.denials.clear()
		return calls.ReplyOK(c, nil)
	}
	count, err := optionalNumber(c.Args(), 10)
	if err != nil {
		return err
	}
	entries := a.denials.latest(count)
	c.Reply().Array(len(entries))
	for _, e := range entries {
		e.write(c.Reply())
	}
	return nil
}
