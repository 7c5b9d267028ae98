// Package bitmaps adds the commands that treat a string as an array of bits.
//
// Bit 0 is the most significant bit of the first byte. Bits past the end read
// as 0, and writing one pads the string with zeros.
package bitmaps

import (
	"math"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/category"
	"github.com/troupekv/troupe/plugins/strings"
	"github.com/troupekv/troupe/transport/resp"
)

const errOffset plugins.Error = "ERR bit offset is not an integer or out of range"

type plugin struct{ host plugins.Host }

// New returns the plugin. It requires the strings plugin.
func New() plugins.Plugin { return &plugin{} }

func (p *plugin) Start(host plugins.Host) error {
	p.host = host
	return nil
}

func (p *plugin) Manifest() plugins.Manifest {
	const read, write = plugins.ReadOnly, plugins.Write | plugins.DenyOOM
	reads := plugins.FirstKey(plugins.RO | plugins.Access)
	updates := plugins.FirstKey(plugins.RW | plugins.Access | plugins.Update)
	commands := []plugins.Command{
		{Name: "getbit", Syntax: "key offset", Summary: "Reads one bit.",
			Arity: 3, Flags: read | plugins.Fast, Keys: reads, Run: p.getbit},
		{Name: "setbit", Syntax: "key offset value", Summary: "Writes one bit and answers its old value.",
			Arity: 4, Flags: write, Keys: updates, Run: p.setbit},
		{Name: "bitcount", Syntax: "key [start [end [BYTE | BIT]]]", Summary: "Counts the bits that are 1.",
			Arity: -2, Flags: read, Keys: reads, Run: bitcount},
		{Name: "bitpos", Syntax: "key bit [start [end [BYTE | BIT]]]", Summary: "Finds the first bit that has a given value.",
			Arity: -3, Flags: read, Keys: reads, Run: bitpos},
		{Name: "bitop", Syntax: "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destkey key [key ...]",
			Summary: "Combines strings bit by bit and stores the result.",
			Arity:   -4, Flags: write, Run: bitop, Keys: []plugins.KeySpec{
				{Use: plugins.OW | plugins.Update, Index: 2}, {Use: plugins.RO | plugins.Access, Index: 3, Last: -1},
			}},
		{Name: "bitfield",
			Syntax:  "key [GET encoding offset | SET encoding offset value | INCRBY encoding offset increment | OVERFLOW <WRAP | SAT | FAIL> ...]",
			Summary: "Reads, writes and adds to integers of any width at any bit offset.",
			Arity:   -2, Flags: write, Keys: updates, KeyUseFor: keyUseOfBitfield, Run: p.bitfield},
		{Name: "bitfield_ro", Syntax: "key [GET encoding offset ...]", Summary: "Is BITFIELD with GET alone, which replicas serve.",
			Arity: -2, Flags: read | plugins.Fast, Keys: reads, Run: p.bitfieldReadOnly},
	}
	commands = category.Of(plugins.CategoryBitmap, commands)
	return plugins.Manifest{Name: "bitmaps", Requires: []string{strings.Name}, Commands: commands, DeclaredKeysOnly: true, Unguarded: true}
}

// offset reads a position that counts in steps of unit bits.
func (p *plugin) offset(c plugins.Call, arg []byte, unit int) (int, error) {
	n, ok := resp.ParseInt(arg)
	if !ok || n < 0 || n > math.MaxInt/128 {
		return 0, errOffset
	}
	bit := int(n) * unit
	if int64(bit/8) >= p.host.MaxBulkLen() && !c.Replaying() {
		return 0, errOffset
	}
	return bit, nil
}

func bitAt(value []byte, offset int) int64 {
	if offset/8 >= len(value) {
		return 0
	}
	return int64(value[offset/8] >> (7 - offset%8) & 1)
}

func (p *plugin) getbit(c plugins.Call) error {
	offset, err := p.offset(c, c.Args()[2], 1)
	if err != nil {
		return err
	}
	v, err := c.Read(c.Args()[1], strings.TypeName)
	if err != nil {
		return err
	}
	c.Reply().Int(bitAt(v.Bytes(), offset))
	return nil
}

func (p *plugin) setbit(c plugins.Call) error {
	args := c.Args()
	offset, err := p.offset(c, args[2], 1)
	if err != nil {
		return err
	}
	bit, ok := resp.ParseInt(args[3])
	if !ok || bit&^1 != 0 {
		return plugins.Error("ERR bit is not an integer or out of range")
	}
	e, err := c.Write(args[1], strings.TypeName)
	if err != nil {
		return err
	}
	old := bitAt(e.Bytes(), offset)
	if old != bit || offset/8 >= len(e.Bytes()) {
		e.Edit(offset/8, 1)[offset/8] ^= byte(old^bit) << (7 - offset%8)
		e.Changed(plugins.EventString, "setbit")
	}
	c.Reply().Int(old)
	return nil
}
