package extlib

import (
	"iter"
	"math"
	"math/bits"
	"strings"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

const (
	maxIntegerSize   = 32
	defaultAlignment = 8
)

func openStruct(th *vm.Thread) *vm.Table {
	return th.Library(map[string]vm.Native{"pack": packStruct, "unpack": unpackStruct, "size": structSize})
}

// field is one item of a format.
type field struct {
	code      byte
	size      int
	alignment int
	bigEndian bool
}

// fields yields the items of the format in the first argument.
func fields(th *vm.Thread) iter.Seq[field] {
	return func(yield func(field) bool) {
		format, f := th.StringArg(1), field{alignment: 1}
		number := func(fallback int) int {
			n, digits := 0, 0
			for ; format != "" && format[0]-'0' < 10; digits++ {
				if n, format = n*10+int(format[0]-'0'), format[1:]; n > math.MaxInt32 {
					th.Raise("integral size overflow")
				}
			}
			if digits == 0 {
				return fallback
			}
			return n
		}
		for format != "" {
			th.Charge(vm.StepCost)
			f.code, format = format[0], format[1:]
			if f.read(th, number) && !yield(f) {
				return
			}
		}
	}
}

// read completes a field from its code, and reports whether it stands for data.
func (f *field) read(th *vm.Thread, number func(fallback int) int) bool {
	switch f.code {
	case 'b', 'B', 'x':
		f.size = 1
	case 'h', 'H':
		f.size = 2
	case 'f':
		f.size = 4
	case 'l', 'L', 'T', 'd':
		f.size = 8
	case 's':
		f.size = 0
	case 'c':
		f.size = number(1)
	case 'i', 'I':
		if f.size = number(4); f.size > maxIntegerSize {
			th.Raise("integral size %d is larger than limit of %d", f.size, maxIntegerSize)
		}
	case '!':
		if f.alignment = number(defaultAlignment); bits.OnesCount(uint(f.alignment)) != 1 {
			th.Raise("alignment %d is not a power of 2", f.alignment)
		}
		return false
	case '<', '>':
		f.bigEndian = f.code == '>'
		return false
	case ' ':
		return false
	default:
		th.ArgError(1, "invalid format option '"+string(rune(f.code))+"'")
	}
	return true
}

func (f field) padding(offset int) int {
	if f.size == 0 || f.code == 'c' {
		return 0
	}
	mask := min(f.size, f.alignment) - 1
	return (mask + 1 - offset&mask) & mask
}

// shift is the position in a number of the field's ith byte.
func (f field) shift(i int) int {
	if f.bigEndian {
		return 8 * (f.size - 1 - i)
	}
	return 8 * i
}

func packStruct(th *vm.Thread) int {
	out, arg := vm.Builder{Thread: th}, 1
	for f := range fields(th) {
		for range f.padding(out.Len()) {
			out.AddByte(0)
		}
		if f.code == 'x' {
			out.AddByte(0)
			continue
		}
		arg++
		f.pack(&out, arg)
	}
	return th.Return(out.Value())
}

func (f field) pack(out *vm.Builder, arg int) {
	if f.code == 'c' || f.code == 's' {
		text := out.Thread.StringArg(arg)
		if len(text) < f.size {
			out.Thread.ArgError(arg, "string too short")
		} else if f.size > 0 {
			text = text[:f.size]
		}
		if out.Add(text); f.code == 's' {
			out.AddByte(0)
		}
		return
	}
	var raw uint64
	switch n := out.Thread.NumberArg(arg); f.code {
	case 'f':
		raw = uint64(math.Float32bits(float32(n)))
	case 'd':
		raw = math.Float64bits(n)
	default:
		raw = vm.Unsigned(n)
	}
	for i := range f.size {
		out.AddByte(byte(raw >> f.shift(i)))
	}
}

func unpackStruct(th *vm.Thread) int {
	data, at := th.StringArg(2), th.OptIntArg(3, 1)-1
	if at < 0 {
		th.ArgError(3, "offset must be 1 or greater")
	}
	base := th.Top()
	for f := range fields(th) {
		at += f.padding(at)
		if f.code == 'c' && f.size == 0 {
			length, ok := th.Arg(th.Top()).ToNumber()
			if !ok || th.Top() == base {
				th.Raise("format 'c0' needs a previous size")
			}
			th.SetTop(th.Top() - 1)
			f.size = int(vm.Truncate(length))
		}
		if f.size < 0 || f.size > len(data)-at {
			th.ArgError(2, "data string too short")
		}
		th.Allocate(vm.ValueSize)
		at += f.unpack(th, data[at:])
	}
	th.Push(vm.Number(at + 1))
	return th.Top() - base
}

// unpack pushes the field's value, and returns how many bytes it took.
func (f field) unpack(th *vm.Thread, data string) int {
	switch f.code {
	case 'x':
	case 'c':
		th.Push(th.NewString(data[:f.size]))
	case 's':
		text, _, ended := strings.Cut(data, "\x00")
		if !ended {
			th.Raise("unfinished string in data")
		}
		th.Push(th.NewString(text))
		return len(text) + 1
	default:
		th.Push(vm.Number(f.number(data)))
	}
	return f.size
}

func (f field) number(data string) float64 {
	var raw uint64
	for i := range f.size {
		raw |= uint64(data[i]) << f.shift(i)
	}
	switch f.code {
	case 'f':
		return float64(math.Float32frombits(uint32(raw)))
	case 'd':
		return math.Float64frombits(raw)
	case 'b', 'h', 'i', 'l':
		spare := max(0, 64-8*f.size)
		return float64(int64(raw<<spare) >> spare)
	}
	return float64(raw)
}

func structSize(th *vm.Thread) int {
	size := 0
	for f := range fields(th) {
		if f.code == 's' {
			th.ArgError(1, "options 's' has no fixed size")
		} else if f.code == 'c' && f.size == 0 {
			th.ArgError(1, "options 'c0' has no fixed size")
		}
		size += f.padding(size) + f.size
	}
	return th.Return(vm.Number(size))
}
