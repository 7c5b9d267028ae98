package acl

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/plugins"
)

type hash [sha256.Size]byte

func hashOf(password string) hash { return sha256.Sum256([]byte(password)) }

func (h hash) String() string { return hex.EncodeToString(h[:]) }

// user does not change once it is in an account.
type user struct {
	// unrestricted is set if one selector allows everything.
	unrestricted bool

	name                 string
	enabled, anyPassword bool
	// skipSanitize is only kept, for tools that compare rules. RESTORE always checks its payload.
	skipSanitize bool
	hashes       []hash
	// selectors are alternatives. The first holds the rules that are outside parentheses.
	selectors []selector
}

// accepts reports whether a password opens the account. u may be nil.
func (u *user) accepts(password string) bool {
	given := hashOf(password) // Also for an unknown user, who would otherwise be refused sooner.
	return u != nil && (u.hasHash(given) || u.anyPassword) && u.enabled
}

func (u *user) hasHash(given hash) bool {
	matches := 0
	for i := range u.hashes {
		matches |= subtle.ConstantTimeCompare(u.hashes[i][:], given[:])
	}
	return matches == 1
}

// check allows a command if one selector allows all of it. Otherwise it returns
// the refusal of the selector that got furthest.
func (u *user) check(spec *command.Spec, args [][]byte, selected int) verdict {
	if spec.Flags&plugins.NoAuth != 0 {
		return verdict{}
	}
	furthest := verdict{reason: badCommand}
	for i := range u.selectors {
		v := u.selectors[i].check(spec, args, selected)
		if v.reason == allowed {
			return v
		}
		if v.reason > furthest.reason || v.reason == furthest.reason && v.index > furthest.index {
			furthest = v
		}
	}
	return furthest
}

// mayHear reports whether the user may keep these subscriptions.
func (u *user) mayHear(channels, patterns []string) bool {
	deniesOne := func(names []string, isPattern bool) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			return !slices.ContainsFunc(u.selectors, func(s selector) bool { return s.allowsChannel([]byte(name), isPattern) })
		})
	}
	return !deniesOne(channels, false) && !deniesOne(patterns, true)
}

// keepsChannelsOf reports whether u is sure to allow every subscription that old did.
func (u *user) keepsChannelsOf(old *user) bool {
	var patterns []string
	for _, s := range old.selectors {
		if s.allChannels && !slices.ContainsFunc(u.selectors, func(s selector) bool { return s.allChannels }) {
			return false
		}
		for _, pattern := range s.channels {
			patterns = append(patterns, string(pattern))
		}
	}
	return u.mayHear(nil, patterns)
}

func (u *user) flags() []string {
	flags := []string{"off"}
	if u.enabled {
		flags[0] = "on"
	}
	if u.anyPassword {
		flags = append(flags, "nopass")
	}
	if u.skipSanitize {
		return append(flags, "skip-sanitize-payload")
	}
	return append(flags, "sanitize-payload")
}

// String returns the name, and the rules that would make this user again.
func (u *user) String() string {
	words := append([]string{u.name}, u.flags()...)
	for _, h := range u.hashes {
		words = append(words, "#"+h.String())
	}
	words = append(words, u.selectors[0].String())
	for _, s := range u.selectors[1:] {
		words = append(words, "("+s.String()+")")
	}
	return strings.Join(words, " ")
}
