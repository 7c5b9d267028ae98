package acl

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/server/config"
)

// DataUsers describes, one to a line, the users as whom clients can reach this
// node's keys or channels. It is empty if nobody needs to log in or has a user of their own.
func (a *Service) DataUsers() string {
	var lines []string
	for _, u := range a.users() {
		if u.name == defaultUser || u.enabled && slices.ContainsFunc(u.selectors, selector.reachesData) {
			lines = append(lines, u.String())
		}
	}
	if len(lines) == 1 && a.admitsAnyone() {
		return ""
	}
	return strings.Join(lines, "\n")
}

func (s selector) reachesData() bool {
	return s.allKeys || s.allChannels || len(s.keys) > 0 || len(s.channels) > 0
}

func (a *Service) admitsAnyone() bool { return a.Open() && a.fallback.Load().unrestricted }

// Adopt makes sure that this node has another's DataUsers, as they are there. It
// changes no user, and creates the missing ones only if mayCreate agrees and that
// opens nothing to them: the shard has no slots yet, or is open to anyone.
func (a *Service) Adopt(described string, hasSlots bool, mayCreate func() error) error {
	a.saving.Lock()
	defer a.saving.Unlock()
	missing, err := a.missing(described)
	if err != nil || len(missing) == 0 {
		return err
	}
	if err = mayCreate(); err == nil && hasSlots && !a.admitsAnyone() {
		err = errors.New("that would let it use the slots that are here already")
	}
	if err == nil {
		err = a.record(missing)
	}
	if err != nil {
		return fmt.Errorf("the user '%.128s' is missing, and was not created: %w", missing[0].name, err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, u := range missing {
		if a.accounts[u.name] != nil {
			return fmt.Errorf("the user '%.128s' has just been created by somebody else", u.name)
		}
		a.store(u)
		a.log.Warn("created a user of the node that is moving slots here", "user", u.name)
	}
	return nil
}

// missing returns the described users that this node lacks. It is an error if it has one with other rules.
func (a *Service) missing(described string) (missing []*user, err error) {
	seen := map[string]bool{}
	for line := range strings.Lines(described) {
		words := splitRules(strings.TrimSuffix(line, "\n"))
		if len(words) == 0 {
			return nil, errNoUserName
		}
		theirs, err := a.parser().define(words[0], words[1:])
		switch ours := a.find(words[0]); {
		case err != nil:
			return nil, fmt.Errorf("the rules of the user '%.128s' are not valid: %w", words[0], err)
		case seen[theirs.name]:
			return nil, errDuplicate(theirs.name)
		case ours == nil:
			missing = append(missing, theirs)
		case !ours.isLike(theirs):
			return nil, fmt.Errorf("the user '%.128s' has other passwords or rights; make them the same with ACL SETUSER", ours.name)
		}
		seen[theirs.name] = true
	}
	return missing, nil
}

// record adds new users to the file that this node takes its users from, if it
// has one. The rest of that stays as it is, since it may hold edits that are not loaded yet.
func (a *Service) record(users []*user) error {
	var lines []string
	for _, u := range users {
		if _, configured := a.configured.lines[u.name]; configured {
			return fmt.Errorf("'%.128s' was deleted since the start", u.name)
		}
		lines = append(lines, u.String())
	}
	if a.file.Get() == "" {
		return a.options.AddToConfig("user", lines)
	}
	filed, err := a.readFile()
	if err != nil {
		return err
	}
	for _, u := range users {
		if filed[u.name] != nil {
			return fmt.Errorf("'%.128s' is in the ACL file, but not loaded", u.name)
		}
	}
	path := a.options.Resolve(a.file.Get())
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return config.WriteLines(path, []string{strings.TrimSuffix(string(old), "\n"), "user " + strings.Join(lines, "\nuser ")})
}

// isLike reports whether two users take the same passwords and allow the same, in whatever words.
func (u *user) isLike(other *user) bool {
	if !u.enabled || !other.enabled {
		return u.enabled == other.enabled
	}
	return u.anyPassword == other.anyPassword && sameSet(u.hashes, other.hashes) &&
		slices.EqualFunc(u.selectors, other.selectors, func(a, b selector) bool {
			return sameSet(a.keyRules(), b.keyRules()) && sameSet(a.channelRules(), b.channelRules()) && a.databases.String() == b.databases.String() &&
				slices.EqualFunc(a.commands, b.commands, grant.isLike)
		})
}

func (g grant) isLike(other grant) bool {
	return g.always == other.always && (g.always || sameSet(g.firstArgs, other.firstArgs))
}

func sameSet[T comparable](a, b []T) bool {
	setOf := func(items []T) map[T]bool {
		set := map[T]bool{}
		for _, item := range items {
			set[item] = true
		}
		return set
	}
	return maps.Equal(setOf(a), setOf(b))
}
