// Package tally is a plugin from outside Troupe's module: a type that counts words.
package tally

import (
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

type counts struct {
	of    map[string]int64
	bytes int
}

func (t *counts) Size() int { return t.bytes }

func (t *counts) add(word string, n int64) int64 {
	if _, known := t.of[word]; !known {
		t.bytes += len(word) + 48
	}
	t.of[word] += n
	return t.of[word]
}

// Plugin adds TALLY.ADD and TALLY.GET.
type Plugin struct{}

// Manifest implements plugins.Plugin.
func (Plugin) Manifest() plugins.Manifest {
	longest := setting.NewInt(64, 1, 1024)
	return plugins.Manifest{
		Name:     "tally",
		Settings: []setting.Key{{Name: "tally-longest-word", Value: longest, Doc: "The longest word that is counted."}},
		Types:    []plugins.Type{{Name: "tally", Kind: rdb.Module, Save: save, Load: load}},
		Commands: []plugins.Command{
			{Name: "tally.get", Arity: 3, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(plugins.RO | plugins.Access), Run: get},
			{Name: "tally.add", Arity: 3, Flags: plugins.Write | plugins.DenyOOM, Keys: plugins.FirstKey(plugins.RW | plugins.Update),
				Run: func(c plugins.Call) error {
					if int64(len(c.Args()[2])) > longest.Get() && !c.Replaying() {
						return plugins.Error("ERR the word is too long")
					}
					return add(c)
				}},
		},
	}
}

func add(c plugins.Call) error {
	entry, err := c.Write(c.Args()[1], "tally")
	if err != nil {
		return err
	}
	if !entry.Exists() {
		entry.SetObject(&counts{of: map[string]int64{}})
	}
	c.Reply().Int(entry.Object().(*counts).add(string(c.Args()[2]), 1))
	entry.Changed(plugins.EventPlugin, "tally.add")
	return nil
}

func get(c plugins.Call) error {
	value, err := c.Read(c.Args()[1], "tally")
	if err != nil {
		return err
	}
	var count int64
	if value.Exists() {
		count = value.Object().(*counts).of[string(c.Args()[2])]
	}
	c.Reply().Int(count)
	return nil
}

func save(out *rdb.Encoder, value plugins.Value) {
	t := value.Object().(*counts)
	out.Len(len(t.of))
	for word, count := range t.of {
		out.Text(word)
		out.Int(count)
	}
}

func load(in *rdb.Value, entry plugins.Entry) error {
	t := &counts{of: map[string]int64{}}
	for left := in.Len(); left > 0 && in.Err() == nil; left-- {
		t.add(in.Text(), in.Int())
	}
	entry.SetObject(t)
	return nil
}
