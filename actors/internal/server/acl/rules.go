package acl

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/data/command"
)

var (
	errSyntax         = errors.New("Syntax error")
	errUnknownName    = errors.New("Unknown command or category name in ACL")
	errNestedFirstArg = errors.New("Allowing first-arg of a subcommand is not supported")
	errNoSuchPassword = errors.New("The password you are trying to remove from the user does not exist")
	errBadHash        = errors.New("The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters")
	errUnclosed       = errors.New("Unmatched parenthesis in acl selector")
	errBadUserName    = errors.New("Usernames can't contain spaces or null characters")
	errNoUserName     = errors.New("A user needs a name")
)

// separators part rules, so no name or pattern may hold one.
const separators = " \t\r\n\v\f\x00"

func splitRules(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

// ruleError tells which rule is wrong. Its text repeats only a rule that names a
// command, since any other may be a mistyped password, and may reach the log.
type ruleError struct {
	rule string
	// position counts words from 1.
	position int
	cause    error
}

func (e *ruleError) Error() string {
	if errors.Is(e.cause, errUnknownName) {
		return fmt.Sprintf("Error in applying operation '%.128s': %v", e.shown(), e.cause)
	}
	if errors.Is(e.cause, errSyntax) {
		return fmt.Sprintf("word %d after the name is no ACL rule, or is out of place; a password needs > before it, and a command + or -", e.position)
	}
	return fmt.Sprintf("rule %d: %v", e.position, e.cause)
}

// shown ends where a password may begin, since a selector that was left open takes in the rules after it.
func (e *ruleError) shown() string {
	if at := strings.IndexAny(e.rule, "><#!"); at >= 0 {
		return e.rule[:at+1] + "(redacted)"
	}
	return e.rule
}

// forSender is the error for the client that has just sent the rule.
func (e *ruleError) forSender() error {
	shown := e.shown()
	if errors.Is(e.cause, errUnclosed) {
		return fmt.Errorf("%w starting at '%.128s'.", e.cause, shown)
	}
	return fmt.Errorf("Error in ACL SETUSER modifier '%.128s': %w", shown, e.cause)
}

// parser makes users from rules.
type parser struct {
	// installs tells that the node takes sandboxed plugins.
	installs bool
	commands *command.Table
	// databases is how many the node has.
	databases int
	// allChannels is how a new selector starts.
	allChannels bool
}

func (p parser) newUser(name string) *user {
	return &user{name: name, selectors: []selector{{allChannels: p.allChannels}}}
}

func (p parser) define(name string, words []string) (*user, error) {
	return p.edit(p.newUser(name), words)
}

// edit returns a copy of old with the rules applied in order.
func (p parser) edit(old *user, words []string) (*user, error) {
	if old.name == "" {
		return nil, errNoUserName
	}
	if strings.ContainsAny(old.name, separators) {
		return nil, errBadUserName
	}
	u := *old
	u.hashes, u.selectors = slices.Clone(u.hashes), slices.Clone(u.selectors)
	u.selectors[0] = u.selectors[0].clone()
	for at := 0; at < len(words); {
		length := ruleLength(words[at:])
		if length == 0 {
			return nil, &ruleError{words[at], at + 1, errUnclosed}
		}
		rule := strings.Join(words[at:at+length], " ")
		if err := p.applyToUser(&u, rule); err != nil {
			return nil, &ruleError{rule, at + 1, err}
		}
		at += length
	}
	u.selectors[0].compile(p.commands.Fixed())
	u.unrestricted = slices.ContainsFunc(u.selectors, func(s selector) bool { return s.allowsEverything() })
	return &u, nil
}

// ruleLength returns how many words the first rule has, or 0 if it is a selector without an end.
func ruleLength(words []string) int {
	if !strings.HasPrefix(words[0], "(") {
		return 1
	}
	return 1 + slices.IndexFunc(words, func(word string) bool { return strings.HasSuffix(word, ")") })
}

func (p parser) applyToUser(u *user, rule string) error {
	switch word := strings.ToLower(rule); {
	case word == "":
	case word == "on" || word == "off":
		u.enabled = word == "on"
	case word == "nopass" || word == "resetpass":
		u.anyPassword, u.hashes = word == "nopass", nil
	case word == "sanitize-payload" || word == "skip-sanitize-payload":
		u.skipSanitize = word != "sanitize-payload"
	case word == "clearselectors":
		u.selectors = u.selectors[:1]
	case word == "reset":
		*u = *p.newUser(u.name)
	case strings.ContainsAny(rule[:1], "><#!"):
		return u.applyPassword(rule[0], rule[1:])
	case rule[0] == '(':
		return p.addSelector(u, splitRules(rule[1:len(rule)-1]))
	default:
		return p.applyToSelector(&u.selectors[0], rule)
	}
	return nil
}

func (u *user) applyPassword(sign byte, text string) error {
	h := hashOf(text)
	if sign == '#' || sign == '!' {
		decoded, err := hex.DecodeString(text)
		if copy(h[:], decoded); err != nil || h.String() != text {
			return errBadHash
		}
	}
	known := u.hasHash(h)
	switch {
	case sign == '>' || sign == '#':
		if u.anyPassword = false; !known {
			u.hashes = append(u.hashes, h)
		}
	case !known:
		return errNoSuchPassword
	default:
		u.hashes = slices.DeleteFunc(u.hashes, func(other hash) bool { return other == h })
	}
	return nil
}

func (p parser) addSelector(u *user, rules []string) error {
	s := selector{allChannels: p.allChannels}
	for _, rule := range rules {
		// Read back from a file, this rule would end the selector.
		if strings.HasSuffix(rule, ")") {
			return errSyntax
		}
		if err := p.applyToSelector(&s, rule); err != nil {
			return err
		}
	}
	s.compile(p.commands.Fixed())
	u.selectors = append(u.selectors, s)
	return nil
}

func (p parser) applyToSelector(s *selector, rule string) (err error) {
	switch word := strings.ToLower(rule); {
	case strings.ContainsAny(rule, separators):
		return errSyntax
	case word == "allkeys" || word == "~*" || word == "resetkeys":
		s.allKeys, s.keys = word != "resetkeys", nil
	case word == "allchannels" || word == "&*" || word == "resetchannels":
		s.allChannels, s.channels = word != "resetchannels", nil
	case word == "allcommands" || word == "+@all":
		s.allCommands, s.rules = true, nil
	case word == "nocommands" || word == "-@all":
		s.allCommands, s.rules = false, nil
	case word == "alldbs" || word == "resetdbs" || strings.HasPrefix(word, "db="):
		s.databases, err = parseDatabases(word, p.databases)
		return err
	case rule[0] == '~' || rule[0] == '%':
		return s.addKeys(rule)
	case rule[0] == '&':
		return s.addChannels(rule[1:])
	case rule[0] == '+' || rule[0] == '-':
		return p.addCommands(s, commandRule{allow: rule[0] == '+', name: lowerASCII(rule[1:])})
	default:
		return errSyntax
	}
	return nil
}

// lowerASCII leaves other bytes alone, as the comparison of arguments does.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}

func errAfterAll(things, list string) error {
	return fmt.Errorf("Adding a pattern after the * pattern (or the 'all%[1]s' flag) is not valid and does not have any effect. "+
		"Try 'reset%[1]s' to start with an empty list of %[2]s", things, list)
}

func (s *selector) addKeys(rule string) error {
	if s.allKeys {
		return errAfterAll("keys", "patterns")
	}
	prefix, pattern, found := strings.Cut(rule, "~")
	rights := map[string]access{"": read | write, "%r": read, "%w": write, "%rw": read | write, "%wr": read | write}[strings.ToLower(prefix)]
	if !found || rights == 0 {
		return errSyntax
	}
	at := slices.IndexFunc(s.keys, func(p keyPattern) bool { return string(p.glob) == pattern })
	if at < 0 {
		at, s.keys = len(s.keys), append(s.keys, keyPattern{glob: []byte(pattern)})
	}
	// "%RW~*" is written as "~*", after which no pattern could be read back.
	if s.keys[at].access |= rights; pattern == "*" && s.keys[at].access == read|write {
		s.allKeys, s.keys = true, nil
	}
	return nil
}

func (s *selector) addChannels(pattern string) error {
	if s.allChannels {
		return errAfterAll("channels", "channels")
	}
	if !s.allowsChannel([]byte(pattern), true) {
		s.channels = append(s.channels, []byte(pattern))
	}
	return nil
}

func (p parser) addCommands(s *selector, rule commandRule) error {
	if category, ok := strings.CutPrefix(rule.name, "@"); ok {
		rule.category = command.Category(category)
	} else if p.isInstallable(rule.name) {
		s.addRule(rule)
		return nil
	} else if rule.spec = p.commands.FindFull(ownName(rule.name)); rule.spec == nil && rule.allow && !isForeign(rule.name) {
		if err := p.findFirstArg(&rule); err != nil {
			return err
		}
	}
	if rule.category == 0 && rule.spec == nil && !isForeign(rule.name) || rule.spec != nil && rule.spec.Installed {
		return errUnknownName
	}
	s.addRule(rule)
	return nil
}

// isInstallable reports whether a name is left to sandboxed plugins. It needs a dot, so
// that a rule can still be read when the plugin has gone, or has yet to come.
func (p parser) isInstallable(name string) bool {
	top, _, _ := strings.Cut(name, "|")
	spec := p.commands.Find([]byte(top))
	return p.installs && strings.Contains(top, ".") && !strings.ContainsAny(name, " ()\x00") && (spec == nil || spec.Installed)
}

// addRule drops the rules that this one overrides, which keeps the list from growing for ever.
func (s *selector) addRule(rule commandRule) {
	s.rules = append(slices.DeleteFunc(s.rules, func(old commandRule) bool {
		return old.name == rule.name || rule.firstArg == "" && strings.HasPrefix(old.name, rule.name+"|")
	}), rule)
}

// findFirstArg completes a rule such as +select|0.
func (p parser) findFirstArg(rule *commandRule) error {
	at := strings.LastIndexByte(rule.name, '|')
	if at < 0 {
		return errUnknownName
	}
	switch rule.spec, rule.firstArg = p.commands.FindFull(rule.name[:at]), rule.name[at+1:]; {
	case rule.spec == nil:
		return errUnknownName
	case rule.spec.Parent != nil:
		return errNestedFirstArg
	case rule.firstArg == "":
		return errSyntax
	case rule.spec.Children != nil && rule.spec.Name != "debug": // Redis takes any word after DEBUG, so its ACL files may.
		return errUnknownName
	}
	return nil
}
