// Package bytecode reads and writes WebAssembly modules, with the instructions that Go's compiler uses.
// It checks only what it needs. The runtime validates whatever it writes.
package bytecode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// The ids of sections.
const (
	customSection    = 0
	typeSection      = 1
	ImportSection    = 2
	functionSection  = 3
	TableSection     = 4
	memorySection    = 5
	GlobalSection    = 6
	exportSection    = 7
	startSection     = 8
	elementSection   = 9
	codeSection      = 10
	dataSection      = 11
	dataCountSection = 12
)

var magic = []byte("\x00asm\x01\x00\x00\x00")

// Module is a module without its custom sections, whose offsets into the code would not survive a change.
type Module struct {
	order []byte
	// Sections has each one's body by its id.
	Sections map[byte][]byte
	// Types has the types of functions.
	Types []Type
}

// Type lists the types of a function's parameters and results.
type Type struct{ Params, Results []byte }

// Parse splits a module into sections.
func Parse(binaryModule []byte) (*Module, error) {
	rest, ok := bytes.CutPrefix(binaryModule, magic)
	if !ok {
		return nil, errors.New("it is no WebAssembly module")
	}
	in, m := &Reader{Rest: rest}, &Module{Sections: map[byte][]byte{}}
	for len(in.Rest) > 0 {
		if id, body := in.Byte(), in.Sized(); slices.Contains(m.order, id) {
			in.Fail(errors.New("it has a section twice"))
		} else if id != customSection {
			m.order, m.Sections[id] = append(m.order, id), body
			if err := m.check(id); err != nil {
				in.Fail(err)
			}
		}
	}
	if in.Err != nil {
		return nil, in.Err
	}
	return m, nil
}

// Read returns a reader of a section. One that the module lacks reads as an empty list.
func (m *Module) Read(section byte) *Reader {
	if body, ok := m.Sections[section]; ok {
		return &Reader{Rest: body}
	}
	return &Reader{Rest: []byte{0}}
}

// Edit lets change rewrite each function in turn.
func (m *Module) Edit(change func(*Function) error) error {
	types, code := m.Read(functionSection), m.Read(codeSection)
	count := types.Uint()
	if count != m.Read(codeSection).Uint() {
		return errors.New("a function has no type or no code")
	}
	out := binary.AppendUvarint(nil, count)
	var f Function
	for range code.Items {
		typ := types.Uint()
		if types.Err != nil || typ >= uint64(len(m.Types)) {
			return errors.New("a function has no type")
		}
		if err := f.decode(m.Types[typ], code.Sized()); err != nil {
			return err
		}
		if err := change(&f); err != nil {
			return err
		}
		out = appendSized(out, f.encode())
	}
	m.Sections[codeSection] = out
	return code.Err
}

// Encode returns the module's binary form.
func (m *Module) Encode() []byte {
	out := slices.Clone(magic)
	for _, id := range m.order {
		out = appendSized(append(out, id), m.Sections[id])
	}
	return out
}

func appendSized(out, body []byte) []byte {
	return append(binary.AppendUvarint(out, uint64(len(body))), body...)
}
