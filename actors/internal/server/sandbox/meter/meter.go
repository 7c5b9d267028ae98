// Package meter rewrites a WebAssembly module so that it cannot run for long unasked.
//
// Compiled code cannot be interrupted, not even for Go's garbage collector, and wazero's own
// check leaves that code at every turn of a loop, which costs many times the work. So the
// module gets a counter. Each call, each turn of a loop, each long run of instructions and each
// few bytes of a copy lower it, and at zero the module calls an import, which refills it or ends the run.
package meter

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	op "github.com/troupekv/troupe/actors/internal/server/sandbox/bytecode"
)

const (
	// maxTable bounds a table, whose memory no other limit covers.
	maxTable = 1 << 20
	// A unit of fuel pays for copying 1<<bytesPerUnit bytes.
	bytesPerUnit = 6
	// maxUnpaid is how many instructions a function may run between two charges.
	maxUnpaid = 2048
)

// counter is a mutable global that starts at 0.
var counter = []byte{op.I32, 1, byte(op.I32Const), 0, byte(op.End)}

// Meter adds the counting to the functions of one module.
type Meter struct {
	// tick is the index of the import, and fuel that of the counter, which follows the module's own globals.
	tick, fuel int64
}

// New gives a module its counter. The module must import the function that refills it, of the type () -> i32.
func New(m *op.Module, importModule, importName string) (*Meter, error) {
	tick, err := findImport(m, importModule, importName)
	globals := m.Read(op.GlobalSection)
	count := globals.Uint()
	if err := cmp.Or(err, checkTables(m), globals.Err); err != nil {
		return nil, err
	}
	if tick < 0 || count == 0 {
		return nil, fmt.Errorf("it was not built with this version's package plugins/wasm: it lacks the import %s.%s", importModule, importName)
	}
	m.Sections[op.GlobalSection] = slices.Concat(binary.AppendUvarint(nil, count+1), globals.Rest, counter)
	return &Meter{tick: tick, fuel: int64(count)}, nil
}

func findImport(m *op.Module, module, name string) (found int64, err error) {
	found, in := -1, m.Read(op.ImportSection)
	for index := range in.Items {
		from, named := string(in.Sized()), string(in.Sized())
		in.Byte() // Only functions are imported.
		if typ := in.Uint(); from == module && named == name && typ < uint64(len(m.Types)) &&
			len(m.Types[typ].Params) == 0 && slices.Equal(m.Types[typ].Results, []byte{op.I32}) {
			found = int64(index)
		}
	}
	return found, in.Err
}

func checkTables(m *op.Module) error {
	in := m.Read(op.TableSection)
	if in.Uint() > 0 {
		in.Take(2) // The type of its elements, and whether it has a maximum.
		if in.Uint() > maxTable {
			return errors.New("its tables are too large")
		}
	}
	return in.Err
}

// Add makes a function pay for its steps. Nothing may change the function afterwards.
func (m *Meter) Add(f *op.Function) error {
	var out []op.Instruction
	if !loopsAtOnce(f.Code) {
		out = m.step(out, f)
	}
	unpaid := paths{toLabel: make([]int, f.NewLabel())}
	for _, in := range f.Code {
		if unpaid.here >= maxUnpaid {
			out, unpaid.here = m.step(out, f), 0
		}
		unpaid.follow(f, in)
		switch in.Op {
		case op.GlobalGet, op.GlobalSet:
			if in.Arg >= m.fuel {
				return errors.New("it uses a global that it does not have")
			}
		case op.MemoryCopy, op.MemoryFill:
			length := f.NewLocal(op.I32)
			out = append(out, op.LocalTee.With(length))
			out = append(m.charge(out, f, op.LocalGet.With(length), op.I32Const.With(bytesPerUnit), op.I32ShrU.Alone()), op.End.Alone())
		}
		if out = append(out, in); in.Op == op.Loop {
			out = append(m.charge(out, f, op.I32Const.With(1)), op.Br.With(in.Arg), op.End.Alone())
		}
	}
	f.Code = out
	return nil
}

// paths has the most instructions that may have run since a charge: at the present one, and at the branches to each label.
type paths struct {
	here    int
	toLabel []int
}

func (p *paths) follow(f *op.Function, in op.Instruction) {
	p.here++
	switch in.Op {
	case op.Loop:
		p.here = 0
	case op.If, op.Br, op.BrIf:
		p.branch(in.Arg)
	case op.BrTable:
		for _, label := range f.Tables[in.Arg] {
			p.branch(label)
		}
	case op.Else:
		p.branch(in.Arg)
		fallthrough
	case op.End:
		p.here = max(p.here, p.toLabel[in.Arg])
	}
	if in.Op.Leaves() {
		p.here = 0
	}
}

func (p *paths) branch(label int64) { p.toLabel[label] = max(p.toLabel[label], p.here) }

// loopsAtOnce reports whether a function reaches a loop before it can do anything else, and so pays there.
func loopsAtOnce(code []op.Instruction) bool {
	first := slices.IndexFunc(code, func(in op.Instruction) bool {
		return in.Op != op.Block && in.Op != op.GlobalGet && in.Op != op.LocalSet
	})
	return code[first].Op == op.Loop
}

// step charges one unit. The loop around it makes the runtime keep the refill out of the usual path.
func (m *Meter) step(out []op.Instruction, f *op.Function) []op.Instruction {
	again := f.NewLabel()
	out = m.charge(append(out, op.Loop.With(again)), f, op.I32Const.With(1))
	return append(out, op.Br.With(again), op.End.Alone(), op.End.Alone())
}

// charge lowers the fuel by what cost leaves on the stack. It leaves the block open in which the fuel has been refilled.
func (m *Meter) charge(out []op.Instruction, f *op.Function, cost ...op.Instruction) []op.Instruction {
	get, set := op.GlobalGet.With(m.fuel), op.GlobalSet.With(m.fuel)
	out = append(append(out, get), cost...)
	return append(out, op.I32Sub.Alone(), set, get, op.I32Const.With(0), op.I32GtS.Alone(), op.If.With(f.NewLabel()), op.Else.Alone(), op.Call.With(m.tick), set)
}
