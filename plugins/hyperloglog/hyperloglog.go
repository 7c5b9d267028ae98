// Package hyperloglog adds PFADD, PFCOUNT and PFMERGE, which count distinct
// elements in at most 12 KB with a standard error of 0.81%.
//
// A counter is a string in Redis's byte format, sparse or dense, so it moves
// between the two servers with GET and SET. Any string can be passed off as one,
// so every walk over a sparse counter checks it.
package hyperloglog

import (
	"math"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/answer"
	"github.com/troupekv/troupe/plugins/internal/category"
	"github.com/troupekv/troupe/plugins/setting"
	"github.com/troupekv/troupe/plugins/strings"
)

type plugin struct{ sparseLimit *setting.Int }

// New returns the plugin. It requires the strings plugin.
func New() plugins.Plugin { return &plugin{sparseLimit: setting.NewBytes(3000, 0, math.MaxInt)} }

func (p *plugin) Manifest() plugins.Manifest {
	const write = plugins.Write | plugins.DenyOOM
	commands := []plugins.Command{
		{Name: "pfadd", Syntax: "key [element ...]", Summary: "Adds elements to a counter, and tells whether it changed.",
			Arity: -2, Flags: write | plugins.Fast, Keys: plugins.FirstKey(plugins.RW | plugins.Insert), Run: p.pfadd},
		{Name: "pfcount", Syntax: "key [key ...]", Summary: "Estimates how many distinct elements the counters have seen together.",
			Arity: -2, Flags: plugins.ReadOnly | plugins.MayWrite, Keys: plugins.AllKeys(plugins.RW | plugins.Access), Run: pfcount},
		{Name: "pfmerge", Syntax: "destkey [sourcekey ...]", Summary: "Adds to a counter all that other counters have seen.",
			Arity: -2, Flags: write, Run: p.pfmerge, Keys: []plugins.KeySpec{
				{Use: plugins.RW | plugins.Access | plugins.Insert, Index: 1}, {Use: plugins.RO | plugins.Access, Index: 2, Last: -1},
			}},
		{Name: "pfdebug", Syntax: "<ENCODING | DECODE | GETREG | TODENSE> key", Summary: "Shows or changes the form of a counter.",
			Arity: 3, Flags: write | plugins.Admin, Keys: []plugins.KeySpec{{Use: plugins.RW | plugins.Access, Index: 2}}, Run: pfdebug},
		{Name: "pfselftest", Summary: "Checks the counters' storage and accuracy.",
			Arity: 1, Flags: plugins.Admin, Run: p.pfselftest},
	}
	commands = category.Of(plugins.CategoryHyperLogLog, commands)
	return plugins.Manifest{
		Name: "hyperloglog", Requires: []string{strings.Name}, Commands: commands,
		Settings: []setting.Key{{
			Name: "hll-sparse-max-bytes", Value: p.sparseLimit,
			Doc: "The size past which a HyperLogLog leaves its sparse form for the dense one.",
		}},

		DeclaredKeysOnly: true,
		Unguarded:        true,
	}
}

// open checks the result of a lookup. The sketch is nil if the key is missing.
func open(v plugins.Value, err error) (sketch, error) {
	if err != nil || !v.Exists() {
		return nil, err
	}
	if s := sketch(v.Bytes()); s.valid() {
		return s, nil
	}
	return nil, plugins.Error("WRONGTYPE Key is not a valid HyperLogLog string value.")
}

func (p *plugin) pfadd(c plugins.Call) error {
	e, err := c.Write(c.Args()[1], strings.TypeName)
	s, err := open(e, err)
	if err != nil {
		return err
	}
	var changed bool
	if s != nil && s.isDense() {
		changed = addDense(e, c.Args()[2:])
	} else if changed, err = p.addSparse(c, e, c.Args()[2:]); err != nil {
		return err
	}
	if changed {
		e.Changed(plugins.EventString, "pfadd")
	}
	answer.Flag(c.Reply(), changed)
	return nil
}

func addDense(e plugins.Entry, elements [][]byte) (changed bool) {
	s := sketch(e.Bytes())
	for _, element := range elements {
		if index, rank := locate(element); rank > s.register(index) {
			s, changed = e.Splice(0, 0, 0), true
			s.setRegister(index, rank)
			s.forgetCount()
		}
	}
	return changed
}

// addSparse works on a copy, so that damage found halfway changes nothing.
func (p *plugin) addSparse(c plugins.Call, e plugins.Entry, elements [][]byte) (changed bool, err error) {
	s := sketch(append(c.Scratch(len(e.Bytes())+64), e.Bytes()...))
	if !e.Exists() {
		s, changed = append(s, emptySketch...), true
	}
	for _, element := range elements {
		var raised bool
		if s, raised, err = s.add(element, int(p.sparseLimit.Get())); err != nil {
			return false, err
		}
		changed = changed || raised
	}
	if changed {
		s.forgetCount()
		e.SetBytes(s)
	}
	return changed, nil
}

func pfcount(c plugins.Call) error {
	if keys := c.Args()[1:]; len(keys) > 1 {
		var union registers
		_, err := union.mergeKeys(c, keys)
		c.Reply().Int(union.count())
		return err
	}
	key := c.Args()[1]
	s, err := open(c.Read(key, strings.TypeName))
	if err != nil || s == nil {
		c.Reply().Int(0)
		return err
	}
	count, cached := s.cachedCount()
	if !cached {
		if count, err = s.count(); err != nil {
			return err
		}
		// Where writing is refused, as on a replica, the count goes uncached.
		if e, err := c.Write(key, strings.TypeName); err == nil {
			sketch(e.Splice(0, 0, 0)).cacheCount(count)
		}
	}
	c.Reply().Int(count)
	return nil
}

func (r *registers) mergeKeys(c plugins.Call, keys [][]byte) (anyDense bool, err error) {
	for _, key := range keys {
		s, err := open(c.Read(key, strings.TypeName))
		if s != nil {
			anyDense, err = anyDense || s.isDense(), r.merge(s)
		}
		if err != nil {
			return false, err
		}
	}
	return anyDense, nil
}

func (p *plugin) pfmerge(c plugins.Call) error {
	var union registers
	dense, err := union.mergeKeys(c, c.Args()[1:])
	if err != nil {
		return err
	}
	e, err := c.Write(c.Args()[1], strings.TypeName)
	if err != nil {
		return err
	}
	s := sketch(append(c.Scratch(denseSize), emptySketch[:headerSize]...))
	copy(s, e.Bytes())
	if !dense {
		var fits bool
		s, fits = s.withRuns(&union, int(p.sparseLimit.Get()))
		dense = !fits
	}
	if dense {
		s = s.withRegisters(&union)
	}
	s.forgetCount()
	e.SetBytes(s)
	e.Changed(plugins.EventString, "pfadd")
	c.Reply().OK()
	return nil
}
