package workers

import (
	"fmt"
	"maps"
	"sync"
)

// Registry holds the groups of one node, by the paths of their actors.
type Registry struct {
	onPanic func(error)

	mu     sync.Mutex
	groups map[string]*Group
}

// NewRegistry returns a registry whose groups all report to onPanic.
func NewRegistry(onPanic func(error)) *Registry {
	return &Registry{onPanic: onPanic, groups: map[string]*Group{}}
}

// Of returns the group of the actor at a path, such as "node/replication".
func (r *Registry) Of(actor string) *Group {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.groups[actor] == nil {
		r.groups[actor] = New(func(err error) { r.onPanic(fmt.Errorf("actor %s: %w", actor, err)) })
	}
	return r.groups[actor]
}

// All returns the groups by their actors' paths.
func (r *Registry) All() map[string]*Group {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.groups)
}

// Stop stops the groups that their actors have not stopped, as after a start that failed halfway.
func (r *Registry) Stop() {
	groups := r.All()
	for _, g := range groups {
		g.Cancel()
	}
	for _, g := range groups {
		g.Stop()
	}
}
