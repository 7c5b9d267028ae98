// Package index finds hashes by the value of a field, in the whole cluster.
//
// Each node keeps the index in memory, slot by slot, from the changes of its keys.
// So it follows writes, expiry, failovers, restarts and slot moves, and is never stored.
package index

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/hashes"
	"github.com/troupekv/troupe/plugins/setting"
	"github.com/troupekv/troupe/transport/resp"
)

// patience is how long a query waits for a failover or a slot move.
const patience = 10 * time.Second

type plugin struct {
	setting *setting.String
	fields  []string
	cluster plugins.Cluster
	slots   *plugins.SlotStates[*slotIndex]
}

// New returns the plugin, which indexes nothing unless index-hash-fields is set.
func New() plugins.Plugin { return &plugin{setting: setting.NewString("", nil)} }

func (p *plugin) Manifest() plugins.Manifest {
	// The commands are dangerous as KEYS is: they show keys whatever a user's key patterns say.
	const flags, category = plugins.ReadOnly | plugins.NodeWide, plugins.CategoryHash | plugins.CategoryDangerous
	return plugins.Manifest{
		Name: "index", Requires: []string{"hashes"},
		Settings: []setting.Key{{
			Name: "index-hash-fields", Value: p.setting, Immutable: true, Multi: true,
			Doc: "The fields by which INDEX.FIND finds hashes of database 0, with spaces between. Give every node the same.",
		}},
		Commands: []plugins.Command{{
			Name: "index.find", Syntax: "field value", Summary: "Lists the cluster's hashes in which a field has a value.",
			Arity: 3, Flags: flags | plugins.NoScript | plugins.NoMulti, Categories: category, Run: p.find, Databases: firstDatabase,
		}, {
			Name: "index.findhere", Syntax: "field value", Summary: "Lists this node's hashes in which a field has a value.",
			Arity: 3, Flags: flags, Categories: category, Run: p.findHere, Databases: firstDatabase,
		}},
	}
}

func firstDatabase([][]byte, int) []int { return []int{0} }

func (p *plugin) Start(host plugins.Host) error {
	if p.fields, p.cluster = strings.Fields(p.setting.Get()), host.Cluster(); len(p.fields) > 0 {
		p.slots = plugins.NewSlotStates(host.Changes(), func(int) *slotIndex { return &slotIndex{fields: p.fields} })
	}
	return nil
}

func (p *plugin) termOf(c plugins.Call) (term, error) {
	wanted := term{string(c.Args()[1]), string(c.Args()[2])}
	if !slices.Contains(p.fields, wanted.field) {
		return wanted, fmt.Errorf("the field %.64q is not in this node's index-hash-fields", wanted.field)
	}
	return wanted, c.Select(0)
}

func (p *plugin) findHere(c plugins.Call) error {
	wanted, err := p.termOf(c)
	if err != nil {
		return err
	}
	var found []string
	p.slots.Each(c, func(index *slotIndex, peek func([]byte) plugins.Value) {
		for key := range index.keys[wanted] {
			// A key or a field that has expired is in the index until it is deleted.
			if _, alive := hashes.FieldAt(peek([]byte(key)), c.Args()[1], c.Now()); alive {
				found = append(found, key)
			}
		}
	})
	slices.Sort(found)
	c.Reply().Strings(found...)
	return nil
}

func (p *plugin) find(c plugins.Call) error {
	wanted, err := p.termOf(c)
	if err != nil {
		return err
	}
	return c.Defer(func(ctx context.Context, reply *resp.Writer) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		found := map[string]bool{}
		migrating, err := p.gather(ctx, wanted, found)
		if migrating && err == nil {
			// A key that moved behind the first round is at its target for the second.
			_, err = p.gather(ctx, wanted, found)
		}
		reply.Strings(slices.Sorted(maps.Keys(found))...)
		return err
	})
}

func (p *plugin) gather(ctx context.Context, wanted term, found map[string]bool) (migrating bool, err error) {
	answers, err := p.cluster.AskMasters(ctx, "INDEX.FINDHERE", wanted.field, wanted.value)
	for _, answer := range answers {
		migrating = migrating || answer.Migrating
		for _, key := range answer.Reply.Strings() {
			found[key] = true
		}
	}
	return migrating, err
}
