package acl

import (
	"fmt"
	"strconv"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
)

const (
	// ErrWrongPassword does not tell whether the user exists.
	ErrWrongPassword plugins.Error = "WRONGPASS invalid username-password pair or user is disabled."

	errNoAuth plugins.Error = "NOAUTH Authentication required."
)

// Welcome makes a new or reset session the default user's, or a guest if that needs a password.
func (a *Service) Welcome(s clients.Conn) {
	if a.Open() {
		seat(s, defaultUser, &member{&a.fallback, a, s})
	} else {
		seat(s, defaultUser, &guest{a, s})
	}
}

// Authenticate switches a session to a user. After a failure it stays whose it was.
func (a *Service) Authenticate(s clients.Conn, name, password []byte) error {
	// Under the lock, a deletion either comes first or finds this session.
	a.mu.RLock()
	defer a.mu.RUnlock()
	var u *user
	found := a.accounts[string(name)]
	if found != nil {
		u = found.Load()
	}
	if u.accepts(string(password)) {
		seat(s, u.name, &member{found, a, s})
		return nil
	}
	where := command.AtTop
	if s.InTransaction() {
		where = command.InTransaction
	}
	a.denials.record(event{badPassword, contextOf(where), "AUTH", string(name)}, s.Describe())
	return ErrWrongPassword
}

func seat(s clients.Conn, name string, guard command.Guard) {
	_, isGuest := guard.(*guest)
	s.Client().Guard = guard
	s.SetGuest(isGuest)
	s.Update(func(info *clients.Info) { info.User = name })
}

// guest guards a session that has yet to authenticate. A guest cannot block, so
// only its own commands ask.
type guest struct {
	service *Service
	session clients.Conn
}

func (g *guest) Check(spec *command.Spec, args [][]byte, database int, where command.Where, sent *command.Spec) error {
	if g.service.Open() {
		g.service.Welcome(g.session)
		return g.session.Client().Guard.Check(spec, args, database, where, sent)
	}
	if spec.Flags&plugins.NoAuth == 0 {
		return errNoAuth
	}
	return nil
}

// member guards a user's session.
type member struct {
	account *account
	service *Service
	session clients.Conn
}

func (m *member) Check(spec *command.Spec, args [][]byte, database int, where command.Where, sent *command.Spec) error {
	u := m.account.Load()
	if u.unrestricted {
		return nil
	}
	v := u.check(spec, args, database)
	if v.reason == allowed {
		return nil
	}
	if where != command.DryRun {
		m.session.Update(func(info *clients.Info) { info.LastCommand = sent })
		m.service.denials.record(event{v.reason, contextOf(where), v.object(spec, args), u.name}, m.session.Describe())
	}
	if where == command.InTransaction {
		return v.errAtExec()
	}
	return v.err(u, spec)
}

func contextOf(where command.Where) string {
	switch where {
	case command.Queueing, command.InTransaction:
		return "multi"
	case command.InScript:
		return "lua"
	}
	return "toplevel"
}

// reason is why something is refused. A command is checked in this order.
type reason uint8

const (
	allowed reason = iota
	badCommand
	badDatabase
	badKey
	badChannel
	badPassword
	reasons
)

func (r reason) String() string {
	return [reasons]string{"", "command", "database", "key", "channel", "auth"}[r]
}

// verdict is the outcome of a check. index is that of a refused key or channel, or the number of a refused database.
type verdict struct {
	reason reason
	index  int
}

// object names what was refused.
func (v verdict) object(spec *command.Spec, args [][]byte) string {
	switch {
	case v.reason == badCommand, v.index == plugins.EveryDatabase:
		return spec.FullName
	case v.reason == badDatabase:
		return strconv.Itoa(v.index)
	}
	return string(args[v.index])
}

// explain is the refusal in full, for an operator.
func (v verdict) explain(u *user, spec *command.Spec, args [][]byte) string {
	if v.reason == badDatabase {
		return fmt.Sprintf("User %s has no permissions to access database %s", u.name, v.object(spec, args))
	}
	verb := "access"
	if v.reason == badCommand {
		verb = "run"
	}
	return fmt.Sprintf("User %s has no permissions to %s the '%s' %s", u.name, verb, v.object(spec, args), v.reason)
}

// err names no key or channel, since clients log their errors.
func (v verdict) err(u *user, spec *command.Spec) error {
	switch v.reason {
	case badCommand:
		return plugins.Error("NOPERM " + v.explain(u, spec, nil))
	case badDatabase:
		return plugins.Error("NOPERM No permissions to access database")
	}
	return plugins.Errorf("NOPERM No permissions to access a %s", v.reason)
}

func (v verdict) errAtExec() error {
	return plugins.Error("NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. " +
		"This command is no longer allowed for the following reason: no permission to " + [reasons]string{
		badCommand:  "execute the command or subcommand",
		badDatabase: "access the database",
		badKey:      "touch the specified keys",
		badChannel:  "access one of the channels used as arguments",
	}[v.reason])
}
