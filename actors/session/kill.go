package session

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/troupekv/troupe/plugins"
)

type filter func(*Session) bool

func killClients(s *Session, c plugins.Call) error {
	args := c.Args()[2:]
	if len(args) == 1 {
		if s.killMatching([]filter{hasAddress(args[0])}, false) == 0 {
			return errors.New("No such client")
		}
		c.Reply().OK()
		return nil
	}
	var filters []filter
	skipMe := true
	for ; len(args) >= 2; args = args[2:] {
		if plugins.Is(args[0], "skipme") && (plugins.Is(args[1], "yes") || plugins.Is(args[1], "no")) {
			skipMe = plugins.Is(args[1], "yes")
			continue
		}
		matches, err := s.server.parseFilter(args[0], args[1])
		if err != nil {
			return err
		}
		filters = append(filters, matches)
	}
	if len(args) > 0 {
		return plugins.ErrSyntax
	}
	c.Reply().Int(s.killMatching(filters, skipMe))
	return nil
}

func (s *Session) killMatching(filters []filter, skipMe bool) (killed int64) {
	for _, other := range s.server.Sessions() {
		spared := slices.ContainsFunc(filters, func(matches filter) bool { return !matches(other) })
		switch {
		case spared || other.killed.Load() || other == s && skipMe:
			continue
		case other == s:
			s.Close()
		default:
			other.Kill()
		}
		killed++
	}
	return killed
}

func (v *Server) parseFilter(name, value []byte) (filter, error) {
	number, notNumber := plugins.Int(value)
	switch {
	case plugins.Is(name, "id"):
		if notNumber != nil || number <= 0 {
			return nil, errors.New("client-id should be greater than 0")
		}
		return func(s *Session) bool { return s.id == number }, nil
	case plugins.Is(name, "maxage"):
		if notNumber != nil {
			return nil, errors.New("maxage is not an integer or out of range")
		}
		if number <= 0 {
			return nil, errors.New("maxage should be greater than 0")
		}
		return func(s *Session) bool { return int64(time.Since(s.Info().Opened)/time.Second) >= number }, nil
	case plugins.Is(name, "type"):
		return ofKind(value)
	case plugins.Is(name, "addr"):
		return hasAddress(value), nil
	case plugins.Is(name, "laddr"):
		return func(s *Session) bool { return s.conn.LocalAddr().String() == string(value) }, nil
	case plugins.Is(name, "user"):
		if !v.Authenticator.HasUser(string(value)) {
			return nil, fmt.Errorf("No such user '%s'", value)
		}
		return func(s *Session) bool { return s.User() == string(value) }, nil
	}
	return nil, plugins.ErrSyntax
}

func hasAddress(address []byte) filter {
	return func(s *Session) bool { return s.conn.RemoteAddr().String() == string(address) }
}

func ofKind(name []byte) (filter, error) {
	kind, ok := parseKind(string(name))
	if !ok {
		return nil, fmt.Errorf("Unknown client type '%s'", name)
	}
	return func(s *Session) bool { return s.Info().Kind == kind }, nil
}
