// Package acl is access control: users, their passwords, and the commands, keys
// and channels that each may use.
//
// A user is immutable. A change builds a new one and stores it in the user's
// account, which every connection of that user reads before each command, so
// changes apply at once and a check takes no lock. Only hashes of passwords are
// kept, and no error or log entry repeats a password.
package acl

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

const defaultUser = "default"

// Options are what access control needs from the node.
type Options struct {
	Commands *command.Table
	// Installs, if set, reports whether the node takes sandboxed plugins.
	Installs func() bool
	// Databases returns how many the node has.
	Databases func() int
	// Sessions lists the open connections.
	Sessions func() []clients.Conn
	// Subscriptions returns the channels and patterns that a connection listens to.
	Subscriptions func(clients.Conn) (channels, patterns []string)
	// Resolve returns the path of a file that the configuration names.
	Resolve func(name string) string
	// AddToConfig adds lines of a key to the configuration file, if there is one.
	AddToConfig func(key string, values []string) error
}

// Service holds a node's users. Once it has started, any goroutine may use it.
type Service struct {
	options Options
	log     hclog.Logger
	denials denials

	password, file *setting.String
	channelDefault *setting.Enum
	configured     configured

	// fallback is the default user's account, which is never deleted.
	fallback account
	// saving keeps an older set of users from being written over a newer one.
	saving sync.Mutex

	mu       sync.RWMutex
	accounts map[string]*account
}

// account is the present state of one user.
type account = atomic.Pointer[user]

// New returns a service that has yet to be started.
func New(options Options) *Service {
	a := &Service{
		options: options, password: setting.NewString("", nil), file: setting.NewString("", nil),
		channelDefault: setting.NewEnum("resetchannels", "resetchannels", "allchannels"),
		denials:        denials{limit: setting.NewInt(128, 0, math.MaxInt)},
		accounts:       map[string]*account{},
	}
	a.configured.service = a
	return a
}

// Manifest declares AUTH, ACL, their keys and their counters.
func (a *Service) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: "acl", Commands: a.commands(),
		Info: []plugins.InfoSection{{Name: "Stats", Fields: a.denials.fields}},
		Settings: []setting.Key{
			{Name: "requirepass", Value: a.password, Secret: true, Apply: a.applyPassword, AlwaysApply: true,
				Doc: "The default user's password. Empty means that it needs none."},
			{Name: "aclfile", Value: a.file, Immutable: true,
				Doc: "The file of users, which is read at start and by ACL LOAD, and written by ACL SAVE."},
			{Name: "user", Value: &a.configured, Immutable: true, Secret: true, Multi: true,
				Doc: "A user's name and rules, as for ACL SETUSER. Repeat the key for each user."},
			{Name: "acl-pubsub-default", Value: a.channelDefault,
				Doc: "Whether a new user may use no channel (resetchannels) or every one (allchannels)."},
			{Name: "acllog-max-len", Value: a.denials.limit, Doc: "How many entries ACL LOG keeps."},
		},
	}
}

// Start creates the users of the configuration or of the ACL file.
func (a *Service) Start(host plugins.Host) error {
	a.log = host.Logger()
	users, err := a.initialUsers()
	if err != nil {
		return err
	}
	if u, password := users[defaultUser], a.password.Get(); u != nil && password != "" && !u.hasHash(hashOf(password)) {
		a.log.Warn("requirepass has no effect, because the default user has a line of its own")
	}
	a.accounts[defaultUser] = &a.fallback
	a.replaceAll(users, nil)
	return nil
}

// Check returns what would keep Start from creating the users.
func (a *Service) Check() error {
	a.log = hclog.NewNullLogger()
	_, err := a.initialUsers()
	return err
}

// ResetStats serves CONFIG RESETSTAT.
func (a *Service) ResetStats() { a.denials.resetCounts() }

// Open reports whether a client may act as the default user without a password.
// If not, the node requires credentials.
func (a *Service) Open() bool {
	u := a.fallback.Load()
	return u != nil && u.enabled && u.anyPassword
}

// HasUser reports whether a user exists.
func (a *Service) HasUser(name string) bool { return a.find(name) != nil }

// Authorize is AUTH and then the check of one command, for a client that has no
// session. An empty name is the default user's. The error is ErrWrongPassword, a
// NOPERM error, or what is wrong with the command. ACL LOG shows a refusal, with
// client as its description of who asked.
func (a *Service) Authorize(client, name, password string, commandLine ...string) error {
	name = cmp.Or(name, defaultUser)
	u := a.find(name)
	if !u.accepts(password) {
		a.denials.record(event{badPassword, "toplevel", "AUTH", name}, client)
		return ErrWrongPassword
	}
	if len(commandLine) == 0 {
		return nil
	}
	args := exec.Arguments(commandLine)
	spec, err := a.options.Commands.Resolve(args)
	if err != nil {
		return err
	}
	refusal := u.check(spec, args, 0)
	if refusal.reason == allowed {
		return nil
	}
	a.denials.record(event{refusal.reason, "toplevel", refusal.object(spec, args), name}, client)
	return refusal.err(u, spec)
}

// find returns a user, or nil.
func (a *Service) find(name string) *user {
	a.mu.RLock()
	defer a.mu.RUnlock()
	if found := a.accounts[name]; found != nil {
		return found.Load()
	}
	return nil
}

// users returns every user, by name.
func (a *Service) users() []*user {
	a.mu.RLock()
	defer a.mu.RUnlock()
	var users []*user
	for _, name := range slices.Sorted(maps.Keys(a.accounts)) {
		users = append(users, a.accounts[name].Load())
	}
	return users
}
