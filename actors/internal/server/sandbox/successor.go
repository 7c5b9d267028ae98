package sandbox

import (
	"errors"
	"fmt"
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

// A command that is blocked, queued or about to run still has the handler of the module
// that it was resolved to. This file takes it to the version that has replaced that module.

// errGone is for a call that has not begun.
var errGone = errors.New("has just been unloaded or replaced")

// successor returns the module that has replaced m, if that is the cause of err.
func (s *Service) successor(m *module, err error) *module {
	if next := s.state.Load().modules[m.name]; next != m && errors.Is(err, errGone) {
		return next
	}
	return nil
}

// handOverCommand returns err unless m has a successor with the same command.
func (s *Service) handOverCommand(m *module, index int64, c plugins.Call, err error) error {
	if next := s.successor(m, err); next != nil {
		if index = next.handlerLike(m, index); index >= 0 {
			return s.handler(next, index)(c)
		}
	}
	return err
}

// handOverTurn returns err unless m has a successor with the same kind of actor.
func (s *Service) handOverTurn(m *module, kind string, t *durable.Turn, err error) error {
	if next := s.successor(m, err); next != nil {
		if index := slices.Index(next.Kinds, kind); index >= 0 {
			return s.kindsOf(next)[index].Run(t)
		}
	}
	return err
}

// handlerLike returns m's handler for a command that is declared as one of old is, or -1.
func (m *module) handlerLike(old *module, index int64) int64 {
	want := signatures(map[int64]string{}, "", old.Commands)[index]
	for handler, signature := range signatures(map[int64]string{}, "", m.Commands) {
		if signature == want && handler >= 0 {
			return handler
		}
	}
	return -1
}

// signatures adds, for each handler, all that the node routes and permits its command by.
func signatures(all map[int64]string, parent string, commands []abi.Declared) map[int64]string {
	for _, d := range commands {
		signature := fmt.Sprintf("%s|%q %d %d %d %#v", parent, d.Name, d.Arity, d.Flags, d.Categories, d.Keys)
		all[d.Handler] = signature
		signatures(all, signature, d.Children)
	}
	return all
}
