package acl

import (
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/server/clients"
)

// In this file, caller is the connection whose command makes the change, or nil.

// change applies rules to a user, whom it creates if need be: all of them, or none.
func (a *Service) change(name string, words []string, caller clients.Conn) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	old := a.parser().newUser(name)
	if found := a.accounts[name]; found != nil {
		old = found.Load()
	}
	next, err := a.parser().edit(old, words)
	if err != nil {
		return err
	}
	a.store(next)
	if !next.keepsChannelsOf(old) {
		a.disconnectDenied(caller)
	}
	return nil
}

// remove deletes users, and returns how many there were.
func (a *Service) remove(names []string, caller clients.Conn) (removed int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, name := range names {
		if a.accounts[name] != nil {
			a.forget(name)
			removed++
		}
	}
	a.disconnectDenied(caller)
	return removed
}

// replaceAll makes these the only users. Those who remain keep their connections.
func (a *Service) replaceAll(users map[string]*user, caller clients.Conn) {
	if users[defaultUser] == nil {
		users[defaultUser] = a.impliedDefault()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for name := range a.accounts {
		if users[name] == nil {
			a.forget(name)
		}
	}
	for _, u := range users {
		a.store(u)
	}
	a.disconnectDenied(caller)
}

func (a *Service) store(u *user) {
	if a.accounts[u.name] == nil {
		a.accounts[u.name] = new(account)
	}
	a.accounts[u.name].Store(u)
}

// forget leaves the account with no rights, for the commands that are already on their way.
func (a *Service) forget(name string) {
	a.accounts[name].Store(&user{name: name})
	delete(a.accounts, name)
}

// disconnectDenied closes the connections whose user is gone, or may no longer hear one of their channels.
func (a *Service) disconnectDenied(caller clients.Conn) {
	for _, s := range a.options.Sessions() {
		name := s.User()
		switch found := a.accounts[name]; {
		case found == nil:
			a.log.Info("closing a client whose user was deleted", "id", s.ID(), "user", name)
		case !found.Load().mayHear(a.options.Subscriptions(s)):
			a.log.Info("closing a subscriber whose user lost a channel", "id", s.ID(), "user", name)
		default:
			continue
		}
		if s == caller {
			s.Close()
		} else {
			s.Kill()
		}
	}
}

func (a *Service) applyPassword() error { return a.change(defaultUser, a.passwordRules(), nil) }

func (a *Service) passwordRules() []string {
	if password := a.password.Get(); password != "" {
		return []string{"resetpass", ">" + password}
	}
	return []string{"nopass"}
}

// impliedDefault is the default user of a node that says nothing about it but requirepass.
func (a *Service) impliedDefault() *user {
	rules := slices.Concat([]string{"on", "allkeys", "allchannels", "allcommands"}, a.passwordRules())
	u, _ := a.parser().define(defaultUser, rules) // These rules are sound.
	return u
}

func (a *Service) parser() parser {
	return parser{
		installs: a.options.Installs != nil && a.options.Installs(), commands: a.options.Commands,
		databases: a.options.Databases(), allChannels: a.channelDefault.Get() == "allchannels",
	}
}

// Rules returns every user's rules, by name.
func (a *Service) Rules() map[string]string {
	rules := map[string]string{}
	for _, u := range a.users() {
		rules[u.name] = strings.TrimPrefix(u.String(), u.name+" ")
	}
	return rules
}

// Define gives a user just those rules, or deletes it if there are none.
func (a *Service) Define(name, rules string) error {
	if rules == "" && name != defaultUser {
		a.remove([]string{name}, nil)
		return nil
	}
	return a.change(name, append([]string{"reset", "resetchannels"}, splitRules(rules)...), nil)
}
