package bytecode

import (
	"errors"
	"fmt"
)

// wazero allocates whatever a length claims before it reads the items, and no error comes of a lack of memory.
// So every list is read here first. Only the forms of Go's linker pass, which both read alike.

const (
	// maxItems bounds a list, and maxValues a function's parameters and its results.
	maxItems  = 1 << 20
	maxValues = 128

	functionType = 0x60
	functionRef  = 0x70
)

var errForm = errors.New("it has a type, table or segment of an unsupported form")

// check reads a section to its end, and notes the types of functions.
func (m *Module) check(section byte) error {
	in := m.Read(section)
	switch section {
	case typeSection:
		in.list(maxItems, func() {
			in.expect(functionType)
			m.Types = append(m.Types, Type{in.valueTypes(), in.valueTypes()})
		})
	case ImportSection:
		in.list(maxItems, func() {
			in.Sized()
			in.Sized()
			if in.Byte() != 0 {
				in.Fail(errors.New("it imports something other than a function"))
			}
			in.Uint()
		})
	case functionSection:
		in.list(maxItems, func() { in.Uint() })
	case TableSection:
		in.list(1, func() {
			in.expect(functionRef)
			in.limits()
		})
	case memorySection:
		in.list(1, in.limits)
	case GlobalSection:
		in.list(maxItems, func() {
			in.valueType(in.Byte())
			in.Byte() // Whether it may change.
			in.constant()
		})
	case exportSection:
		in.list(maxItems, func() {
			in.Sized()
			in.Byte()
			in.Uint()
		})
	case elementSection:
		in.list(1, func() {
			in.expect(0)
			in.constant()
			in.list(maxItems, func() { in.Uint() })
		})
	case codeSection:
		in.list(maxItems, func() { in.Sized() })
	case dataSection:
		in.list(maxItems, func() {
			in.expect(0)
			in.constant()
			in.Sized()
		})
	case startSection, dataCountSection:
		in.Uint()
	default:
		return fmt.Errorf("it has the unsupported section %d", section)
	}
	if len(in.Rest) > 0 {
		return errors.New("a section goes on after its end")
	}
	return in.Err
}

func (r *Reader) list(most uint64, item func()) {
	for index := range r.Items {
		if index == most {
			r.Fail(fmt.Errorf("it has a list of more than %d", most))
		}
		item()
	}
}

func (r *Reader) expect(want byte) {
	if r.Byte() != want {
		r.Fail(errForm)
	}
}

// valueType returns typ, which must be that of a number.
func (r *Reader) valueType(typ byte) byte {
	if typ < f64 || typ > I32 {
		r.Fail(errForm)
	}
	return typ
}

func (r *Reader) valueTypes() []byte {
	types := r.Sized()
	if len(types) > maxValues {
		r.Fail(errForm)
	}
	for _, typ := range types {
		r.valueType(typ)
	}
	return types
}

// limits reads the least size of a table or memory, and the greatest if it has one.
func (r *Reader) limits() {
	hasMost := r.Byte()
	if r.Uint(); hasMost == 1 {
		r.Uint()
	} else if hasMost != 0 {
		r.Fail(errForm)
	}
}

func (r *Reader) constant() {
	switch op := Op(r.Byte()); op {
	case I32Const, I64Const:
		r.Int()
	case F32Const, F64Const:
		r.Take(floatSize(op))
	default:
		r.Fail(errForm)
	}
	r.expect(byte(End))
}
