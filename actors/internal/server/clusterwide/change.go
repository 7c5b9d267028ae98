package clusterwide

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/transport/resp"
)

var errFull = fmt.Errorf("the cluster's settings, users and libraries would take more than %d MB", maxSize>>20)

// change is a command whose outcome all nodes are to have.
type change struct {
	// args is the command, or nil if nothing needs to run.
	args []string
	// named are the subjects that it is about, even if it changes nothing here.
	named []subject
	// whole is set if it is about every subject of a kind, as ACL LOAD is.
	whole kind
}

// changeOf returns what a command is about, or an error if it cannot be for the whole cluster.
func (s *Service) changeOf(args []string) (change, error) {
	c := change{args: args}
	name := func(k kind, names ...string) {
		for _, each := range names {
			c.named = append(c.named, subject{k, each})
		}
	}
	switch operands := args[2:]; strings.ToLower(args[0] + " " + args[1]) {
	case "config set":
		for pair := range slices.Chunk(operands, 2) {
			key, err := s.Config.Shareable(pair[0])
			if name(settingKind, key); err != nil {
				return c, err
			}
			if key == "requirepass" {
				name(userKind, "default")
			}
		}
	case "acl setuser":
		name(userKind, operands[0])
	case "acl deluser":
		name(userKind, operands...)
	case "acl load":
		c.whole = userKind
	case "function load":
		name(libraryKind, resp.LibraryName(operands[len(operands)-1]))
	case "function delete":
		name(libraryKind, operands[0])
	case "function flush", "function restore":
		c.whole = libraryKind
	default:
		return c, errors.New("only CONFIG SET, ACL SETUSER, DELUSER and LOAD, and FUNCTION LOAD, DELETE, FLUSH and RESTORE can be for the whole cluster")
	}
	return c, nil
}

// make runs a change here, and waits until the other nodes have its outcome.
func (s *Service) make(ctx context.Context, c change, reply *resp.Writer) error {
	answer := resp.Writer{RESP3: reply.RESP3}
	news, err := s.record(c, &answer)
	if err != nil {
		return err
	}
	s.send("", news)
	reply.Raw(answer.Bytes())
	return s.awaitPeers(ctx)
}

func (s *Service) record(c change, answer *resp.Writer) (news []entry, err error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.ledger.Load().size+len(strings.Join(c.args, "")) > maxSize && c.adds() {
		return nil, errFull
	}
	subjects := slices.Concat(c.named, s.all(c.whole))
	if err := s.perform(c, answer); err != nil {
		return nil, err
	}
	if news, err = s.adopt(s.outcomes(append(subjects, s.all(c.whole)...), c.args == nil)); err != nil {
		return nil, fmt.Errorf("the change was made on this node alone, since it cannot be saved: %w", err)
	}
	for _, e := range news {
		s.note(e.subject, nil)
	}
	return news, s.Tell(s.ledger.Load().digest)
}

func (c change) adds() bool {
	return c.args != nil && slices.Contains([]string{"set", "setuser", "load", "restore"}, strings.ToLower(c.args[1]))
}

func (s *Service) perform(c change, answer *resp.Writer) error {
	switch {
	case c.args == nil:
		answer.OK()
	// Clients that load a library send it to every master, and all but the first have it by then.
	case s.hasLibrary(c):
		answer.BulkString(c.named[0].name)
	default:
		return s.run(answer, c.args...)
	}
	return nil
}

// hasLibrary reports whether the change is a plain FUNCTION LOAD of what this master has.
func (s *Service) hasLibrary(c change) bool {
	if len(c.args) != 3 || !strings.EqualFold(c.args[1], "load") || s.Cluster.IsReplica() {
		return false
	}
	source, has := s.present(libraryKind)[resp.LibraryName(c.args[2])]
	return has && source == c.args[2]
}

// all lists the subjects of a kind that this node or its ledger has.
func (s *Service) all(k kind) (subjects []subject) {
	if k == "" {
		return nil
	}
	for each := range s.present(k) {
		subjects = append(subjects, subject{k, each})
	}
	for _, e := range s.ledger.Load().of(k) {
		subjects = append(subjects, e.subject)
	}
	return subjects
}

// outcomes returns an entry for each subject, as it now is here. An entry that the ledger has already gets
// a new version too, so that it wins over an earlier change of which this node has yet to hear.
func (s *Service) outcomes(subjects []subject, deleted bool) (entries []entry) {
	version := s.ledger.Load().nextVersion()
	present := map[kind]map[string]string{userKind: s.present(userKind), libraryKind: s.present(libraryKind)}
	for _, about := range subjects {
		value, has := present[about.kind][about.name]
		if about.kind == settingKind && !deleted {
			value, has = s.Config.Get(about.name)
		}
		entries = append(entries, entry{subject: about, version: version, deleted: !has, value: value})
	}
	return entries
}
