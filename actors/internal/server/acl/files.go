package acl

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/actors/internal/server/config"
)

// maxReported is how many bad lines of a file one error names.
const maxReported = 10

var errNoFile = errors.New("This instance is not configured to use an ACL file. " +
	"Set aclfile, or store the users in the configuration file with CONFIG REWRITE.")

func errDuplicate(name string) error {
	return fmt.Errorf("Duplicate user '%.128s' found. A user can only be defined once", name)
}

func (a *Service) initialUsers() (map[string]*user, error) {
	if a.file.Get() != "" {
		if len(a.configured.lines) > 0 {
			return nil, errors.New("the configuration has both aclfile and user lines; keep the users in one place")
		}
		return a.readFile()
	}
	users := map[string]*user{}
	for name, line := range a.configured.lines {
		u, err := a.parser().define(name, line.rules)
		if err != nil {
			return nil, fmt.Errorf("user %s: %w", name, err)
		}
		users[name] = u
	}
	return users, nil
}

func (a *Service) readFile() (map[string]*user, error) {
	path := a.options.Resolve(a.file.Get())
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("Error loading ACLs: %w", err)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%s is not plain text; save it as UTF-8", path)
	}
	users := map[string]*user{}
	var problems []string
	for i, line := range config.SplitLines(data) {
		err := a.readLine(splitRules(line), users)
		if err != nil && strings.Contains(line, "\u00a0") {
			err = fmt.Errorf("%w (the line has a no-break space)", err)
		}
		if err != nil && len(problems) < maxReported {
			problems = append(problems, fmt.Sprintf("%s:%d: %v", path, i+1, err))
		}
	}
	if problems != nil {
		return nil, errors.New(strings.Join(problems, ". "))
	}
	if users[defaultUser] == nil && a.password.Get() == "" {
		a.log.Warn("the ACL file has no line for the default user, who therefore needs no password and may do everything")
	}
	return users, nil
}

func (a *Service) readLine(words []string, users map[string]*user) (err error) {
	switch {
	case len(words) == 0 || strings.HasPrefix(words[0], "#"):
		return nil
	case len(words) < 2 || !strings.EqualFold(words[0], "user"):
		return errors.New("the line should start with user keyword followed by the username")
	case slices.Contains(words[2:], "#"):
		return errors.New("a comment must have a line of its own")
	case users[words[1]] != nil:
		return errDuplicate(words[1])
	}
	users[words[1]], err = a.parser().define(words[1], words[2:])
	return err
}

func (a *Service) load(caller clients.Conn) error {
	if a.file.Get() == "" {
		return errNoFile
	}
	users, err := a.readFile()
	if err != nil {
		return fmt.Errorf("%w. No user was changed", err)
	}
	a.replaceAll(users, caller)
	a.log.Info("loaded the ACL file", "users", len(users))
	return nil
}

func (a *Service) save() error {
	if a.file.Get() == "" {
		return errNoFile
	}
	a.saving.Lock()
	defer a.saving.Unlock()
	if err := config.WriteLines(a.options.Resolve(a.file.Get()), a.list()); err != nil {
		a.log.Warn("cannot save the ACL file", "error", err)
		return fmt.Errorf("There was an error trying to save the ACLs: %w", err)
	}
	return nil
}

// list returns the lines of an ACL file.
func (a *Service) list() (lines []string) {
	for _, u := range a.users() {
		lines = append(lines, "user "+u.String())
	}
	return lines
}

// configured is the user lines of the configuration, as a config.Directive.
// They become users at the start, when acl-pubsub-default is known.
type configured struct {
	service *Service
	lines   map[string]userLine
	// included names the users of included files, also where a later line overrides them.
	included []string
}

type userLine struct {
	rules []string
	from  config.Source
}

func (c *configured) Append(words []string, from config.Source) error {
	// A flag's whole value may be one argument.
	if len(words) == 1 {
		words = splitRules(words[0])
	}
	if len(words) == 0 {
		return errNoUserName
	}
	name, rules := words[0], words[1:]
	if earlier, ok := c.lines[name]; ok && !from.Overrides(earlier.from) {
		return errDuplicate(name)
	}
	if _, err := (parser{installs: true, commands: c.service.options.Commands}).define(name, rules); err != nil {
		return err
	}
	if c.lines == nil {
		c.lines = map[string]userLine{}
	}
	c.lines[name] = userLine{rules, from}
	if from.Included && !slices.Contains(c.included, name) {
		c.included = append(c.included, name)
	}
	return nil
}

func (c *configured) Set(text string) error { return c.Append([]string{text}, config.Source{}) }

func (c *configured) String() string { return strings.Join(c.Lines(), "\n") }

// Lines leaves out a default user that requirepass describes, so that editing that key still works.
func (c *configured) Lines() (lines []string) {
	if c.service.file.Get() != "" {
		return nil
	}
	users := c.service.users()
	for _, u := range users {
		if line := u.String(); u.name != defaultUser || slices.Contains(c.included, u.name) || line != c.service.impliedDefault().String() {
			lines = append(lines, line)
		}
	}
	// No line can delete the user of an included file, so it gets one that allows nothing.
	for _, name := range c.included {
		if _, exists := slices.BinarySearchFunc(users, name, func(u *user, name string) int { return strings.Compare(u.name, name) }); !exists {
			lines = append(lines, parser{}.newUser(name).String())
		}
	}
	return lines
}
