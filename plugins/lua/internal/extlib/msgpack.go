package extlib

import (
	"errors"
	"io"
	"math"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
	lua "github.com/yuin/gopher-lua"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

// Tables nested deeper than this are packed as nil, which also ends cycles.
const maxPackDepth = 16

func openMsgpack(L *lua.LState) *lua.LTable {
	return vm.Library(L, map[string]lua.LGFunction{
		"pack": packMessages,
		"unpack": func(L *lua.LState) int {
			count, _ := unpackMessages(L, math.MaxInt, 0)
			return count
		},
		"unpack_one":   func(L *lua.LState) int { return unpackSome(L, 1, vm.OptInt(L, 2, 0)) },
		"unpack_limit": func(L *lua.LState) int { return unpackSome(L, vm.Int(L, 2), vm.OptInt(L, 3, 0)) },
	})
}

// packer writes to memory, so its encoder cannot fail.
type packer struct {
	L       *lua.LState
	encoder *msgpack.Encoder
}

func packMessages(L *lua.LState) int {
	if L.GetTop() == 0 {
		vm.ArgError(L, 0, "MessagePack pack needs input.")
	}
	var out strings.Builder
	p := packer{L, msgpack.NewEncoder(&out)}
	for i := 1; i <= L.GetTop(); i++ {
		p.value(L.Get(i), 0)
	}
	return vm.Return(L, lua.LString(out.String()))
}

func (p packer) value(value lua.LValue, depth int) {
	vm.Charge(p.L, vm.StepCost)
	switch v := value.(type) {
	case lua.LBool:
		_ = p.encoder.EncodeBool(bool(v))
	case lua.LString:
		vm.Charge(p.L, len(v))
		_ = p.encoder.EncodeString(string(v))
	case lua.LNumber:
		p.number(float64(v))
	case *lua.LTable:
		p.table(v, depth+1)
	default:
		_ = p.encoder.EncodeNil()
	}
}

func (p packer) number(f float64) {
	switch {
	case float64(vm.Truncate(f)) == f:
		_ = p.encoder.EncodeInt(int64(f))
	case float64(float32(f)) == f:
		_ = p.encoder.EncodeFloat32(float32(f))
	default:
		_ = p.encoder.EncodeFloat64(f)
	}
}

func (p packer) table(t *lua.LTable, depth int) {
	if depth > maxPackDepth {
		_ = p.encoder.EncodeNil()
		return
	}
	count, largest, indexed := shape(t)
	if indexed && largest == count {
		_ = p.encoder.EncodeArrayLen(count)
		for i := range count {
			p.value(vm.At(t, i+1), depth)
		}
		return
	}
	_ = p.encoder.EncodeMapLen(count)
	for key, value := range vm.Entries(t) {
		p.value(key, depth)
		p.value(value, depth)
	}
}

// shape counts a table's keys, and reports the largest if all are positive integers.
func shape(t *lua.LTable) (count, largest int, indexed bool) {
	indexed = true
	for key := range vm.Entries(t) {
		n, _ := key.(lua.LNumber)
		i := int(vm.Truncate(float64(n)))
		count, largest, indexed = count+1, max(largest, i), indexed && i >= 1 && lua.LNumber(i) == n
	}
	return count, largest, indexed
}

// unpackSome returns the offset of what is left, or -1, before the values.
func unpackSome(L *lua.LState, limit, offset int) int {
	if offset < 0 || limit < 0 {
		vm.Raise(L, "Invalid request to unpack with offset of %d and limit of %d.", offset, limit)
	}
	if limit == 0 && offset == 0 {
		count, _ := unpackMessages(L, math.MaxInt, 0)
		return count
	}
	count, next := unpackMessages(L, limit, offset)
	L.Insert(lua.LNumber(next), L.GetTop()-count+1)
	return count + 1
}

func unpackMessages(L *lua.LState, limit, offset int) (count, next int) {
	data := vm.String(L, 1)
	if offset > len(data) {
		vm.Raise(L, "Start offset %d greater than input length %d.", offset, len(data))
	}
	input := strings.NewReader(data[offset:])
	u := unpacker{L, data[offset:], input, msgpack.NewDecoder(input)}
	for ; count < limit && input.Len() > 0; count++ {
		L.Push(u.value(0))
	}
	if input.Len() == 0 {
		return count, -1
	}
	return count, len(data) - input.Len()
}

type unpacker struct {
	L       *lua.LState
	data    string
	input   *strings.Reader
	decoder *msgpack.Decoder
}

func (u unpacker) check(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		vm.Raise(u.L, "Missing bytes in input.")
	} else if err != nil {
		vm.Raise(u.L, "Bad data format in input.")
	}
}

// length accepts a count of things that take at least a byte each.
func (u unpacker) length(n int, err error) int {
	if u.check(err); n > u.input.Len() {
		u.check(io.EOF)
	}
	return n
}

func (u unpacker) value(depth int) lua.LValue {
	if vm.Charge(u.L, vm.StepCost); depth > maxNesting {
		vm.Raise(u.L, "stack overflow (input is nested too deeply)")
	}
	code, err := u.decoder.PeekCode()
	u.check(err)
	switch {
	case code == msgpcode.Nil:
		u.check(u.decoder.DecodeNil())
		return lua.LNil
	case code == msgpcode.True || code == msgpcode.False:
		u.check(u.decoder.Skip())
		return lua.LBool(code == msgpcode.True)
	case msgpcode.IsString(code) || msgpcode.IsBin(code):
		n := u.length(u.decoder.DecodeBytesLen())
		end, _ := u.input.Seek(int64(n), io.SeekCurrent)
		return lua.LString(u.data[int(end)-n : end])
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		return u.array(depth + 1)
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		return u.object(depth + 1)
	case code == msgpcode.Uint64:
		n, err := u.decoder.DecodeUint64()
		u.check(err)
		return lua.LNumber(n)
	}
	f, err := u.decoder.DecodeFloat64()
	u.check(err)
	return lua.LNumber(f)
}

func (u unpacker) array(depth int) lua.LValue {
	n := u.length(u.decoder.DecodeArrayLen())
	t := u.L.CreateTable(min(n, 256), 0)
	for i := range n {
		vm.SetAt(t, i+1, u.value(depth))
	}
	return t
}

func (u unpacker) object(depth int) lua.LValue {
	n := u.length(u.decoder.DecodeMapLen())
	t := u.L.CreateTable(0, min(n, 64))
	for range n {
		vm.Set(u.L, t, u.value(depth), u.value(depth))
	}
	return t
}
