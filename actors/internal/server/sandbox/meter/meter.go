// Package meter rewrites a WebAssembly module so that it cannot run for long unasked.
//
// Compiled code cannot be interrupted, not even for Go's garbage collector, and wazero's own
// check leaves that code at every turn of a loop, which costs many times the work. So the
// module gets a counter. Each call, each turn of a loop and each few bytes of a copy lower
// it, and at zero the module calls an import, which refills it or ends the run.
// The rewriter also shortens the module's jumps.
package meter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

const (
	sectionCustom = 0
	sectionType   = 1
	sectionImport = 2
	sectionTable  = 4
	sectionGlobal = 6
	sectionCode   = 10

	// maxTable bounds a table, whose memory no other limit covers.
	maxTable = 1 << 20
)

var (
	magic = []byte("\x00asm\x01\x00\x00\x00")
	// tickType is that of a function without parameters that returns an i32.
	tickType = []byte{0x60, 0, 1, 0x7f}
	// counter is a mutable global i32 that starts at 0.
	counter = []byte{0x7f, 1, opI32Const, 0, opEnd}

	errNotWasm = errors.New("it is no WebAssembly module")
)

// rewriter holds what the sections before the code tell.
type rewriter struct {
	module, name string
	types        [][]byte
	// tick is the index of the import, and globals the number of the module's own.
	tick, globals uint64
	hasTick       bool
}

// Add returns the module with a meter. The module must import the function that refills it, of the type () -> i32.
func Add(binaryModule []byte, importModule, importName string) ([]byte, error) {
	rest, ok := bytes.CutPrefix(binaryModule, magic)
	if !ok {
		return nil, errNotWasm
	}
	in, w, out := &reader{rest: rest}, &rewriter{module: importModule, name: importName}, slices.Clone(magic)
	for in.more() {
		id := in.byte()
		body, err := w.rewrite(id, in.take(in.uint()))
		if err != nil {
			return nil, err
		}
		if body != nil {
			out = appendSized(append(out, id), body)
		}
	}
	if in.err == nil && (!w.hasTick || w.globals == 0) {
		return nil, fmt.Errorf("it was not built with the package plugins/wasm: it lacks the import %s.%s", importModule, importName)
	}
	return out, in.err
}

func appendSized(out, body []byte) []byte {
	return append(binary.AppendUvarint(out, uint64(len(body))), body...)
}

// rewrite returns a section's new body, or nil to leave it out.
func (w *rewriter) rewrite(id byte, body []byte) ([]byte, error) {
	in := &reader{rest: body}
	switch id {
	case sectionCustom: // Its offsets into the code no longer hold.
		return nil, nil
	case sectionType:
		w.readTypes(in)
	case sectionImport:
		w.readImports(in)
	case sectionTable:
		checkTables(in)
	case sectionGlobal:
		// The fuel, and a place for the length of a copy.
		w.globals = in.uint()
		body = slices.Concat(binary.AppendUvarint(nil, w.globals+2), in.rest, counter, counter)
	case sectionCode:
		body = w.meterCode(in)
	}
	return body, in.err
}

func (w *rewriter) readTypes(in *reader) {
	for n := in.uint(); n > 0 && in.err == nil; n-- {
		start := in.rest
		in.byte()
		in.take(in.uint())
		in.take(in.uint())
		w.types = append(w.types, start[:len(start)-len(in.rest)])
	}
}

func (w *rewriter) readImports(in *reader) {
	for index, count := uint64(0), in.uint(); index < count && in.err == nil; index++ {
		module, name := string(in.take(in.uint())), string(in.take(in.uint()))
		if in.byte() != 0 {
			in.fail(errors.New("it imports something other than a function"))
		}
		if typ := in.uint(); module == w.module && name == w.name && typ < uint64(len(w.types)) && bytes.Equal(w.types[typ], tickType) {
			w.tick, w.hasTick = index, true
		}
	}
}

func checkTables(in *reader) {
	if count := in.uint(); count > 0 {
		in.take(2) // The type of its elements, and whether it has a maximum.
		if count > 1 || in.uint() > maxTable {
			in.fail(errors.New("its tables are too large"))
		}
	}
}

// reader takes a module apart. After a flaw it is empty.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) more() bool { return len(r.rest) > 0 }

func (r *reader) fail(err error) {
	if r.rest = nil; r.err == nil {
		r.err = err
	}
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail(errors.New("it is cut short"))
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte {
	if taken := r.take(1); taken != nil {
		return taken[0]
	}
	return 0
}

// uint reads a number. It also passes over a signed one.
func (r *reader) uint() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := r.byte()
		if n |= uint64(b&0x7f) << shift; b < 0x80 {
			return n
		}
	}
}

// int reads a signed number.
func (r *reader) int() int64 {
	before := len(r.rest)
	n := r.uint()
	unused := max(64-7*(before-len(r.rest)), 0)
	return int64(n) << unused >> unused
}
