package extlib

import (
	"errors"
	"io"
	"math"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

// Tables nested deeper than this are packed as nil, which also ends cycles.
const maxPackDepth = 16

func openMsgpack(th *vm.Thread) *vm.Table {
	return th.Library(map[string]vm.Native{
		"pack": packMessages,
		"unpack": func(th *vm.Thread) int {
			count, _ := unpackMessages(th, math.MaxInt, 0)
			return count
		},
		"unpack_one":   func(th *vm.Thread) int { return unpackSome(th, 1, th.OptIntArg(2, 0)) },
		"unpack_limit": func(th *vm.Thread) int { return unpackSome(th, th.IntArg(2), th.OptIntArg(3, 0)) },
	})
}

// packer writes to memory, so its encoder cannot fail.
type packer struct {
	th      *vm.Thread
	encoder *msgpack.Encoder
}

func packMessages(th *vm.Thread) int {
	if th.Top() == 0 {
		th.ArgError(0, "MessagePack pack needs input.")
	}
	var out strings.Builder
	p := packer{th, msgpack.NewEncoder(&out)}
	for i := range th.Top() {
		p.value(th.Arg(i+1), 0)
	}
	return th.Return(vm.String(out.String()))
}

func (p packer) value(value vm.Value, depth int) {
	const longestHeader = 9
	text, _ := value.AsString()
	p.th.Charge(vm.StepCost)
	p.th.Allocate(longestHeader + len(text))
	switch value.Type() {
	case "boolean":
		_ = p.encoder.EncodeBool(value.IsTrue())
	case "string":
		_ = p.encoder.EncodeString(text)
	case "number":
		f, _ := value.AsNumber()
		p.number(f)
	case "table":
		p.table(value.AsTable(), depth+1)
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

func (p packer) table(t *vm.Table, depth int) {
	if depth > maxPackDepth {
		_ = p.encoder.EncodeNil()
		return
	}
	count, largest, indexed := shape(p.th, t)
	if indexed && largest == count {
		_ = p.encoder.EncodeArrayLen(count)
		for i := range count {
			p.value(t.At(i+1), depth)
		}
		return
	}
	_ = p.encoder.EncodeMapLen(count)
	for key, value := range t.All {
		p.value(key, depth)
		p.value(value, depth)
	}
}

// shape counts a table's keys, and reports the largest if all are positive integers.
func shape(th *vm.Thread, t *vm.Table) (count, largest int, indexed bool) {
	indexed = true
	for key := range th.Walk(t) {
		n, _ := key.AsNumber()
		i := int(vm.Truncate(n))
		count, largest, indexed = count+1, max(largest, i), indexed && i >= 1 && float64(i) == n
	}
	return count, largest, indexed
}

// unpackSome returns the offset of what is left, or -1, before the values.
func unpackSome(th *vm.Thread, limit, offset int) int {
	if offset < 0 || limit < 0 {
		th.Raise("Invalid request to unpack with offset of %d and limit of %d.", offset, limit)
	}
	if limit == 0 && offset == 0 {
		count, _ := unpackMessages(th, math.MaxInt, 0)
		return count
	}
	count, next := unpackMessages(th, limit, offset)
	th.Insert(th.Top()-count+1, vm.Number(next))
	return count + 1
}

func unpackMessages(th *vm.Thread, limit, offset int) (count, next int) {
	data := th.StringArg(1)
	if offset > len(data) {
		th.Raise("Start offset %d greater than input length %d.", offset, len(data))
	}
	input := strings.NewReader(data[offset:])
	u := unpacker{th, data[offset:], input, msgpack.NewDecoder(input)}
	for ; count < limit && input.Len() > 0; count++ {
		th.Allocate(vm.ValueSize)
		th.Push(u.value(0))
	}
	if input.Len() == 0 {
		return count, -1
	}
	return count, len(data) - input.Len()
}

type unpacker struct {
	th      *vm.Thread
	data    string
	input   *strings.Reader
	decoder *msgpack.Decoder
}

func (u unpacker) check(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		u.th.Raise("Missing bytes in input.")
	} else if err != nil {
		u.th.Raise("Bad data format in input.")
	}
}

// length accepts a count of things that take at least a byte each.
func (u unpacker) length(n int, err error) int {
	if u.check(err); n > u.input.Len() {
		u.check(io.EOF)
	}
	return n
}

func (u unpacker) value(depth int) vm.Value {
	if u.th.Charge(vm.StepCost); depth > maxNesting {
		u.th.Raise("stack overflow (input is nested too deeply)")
	}
	code, err := u.decoder.PeekCode()
	u.check(err)
	switch {
	case code == msgpcode.Nil:
		u.check(u.decoder.DecodeNil())
		return vm.Nil()
	case code == msgpcode.True || code == msgpcode.False:
		u.check(u.decoder.Skip())
		return vm.Bool(code == msgpcode.True)
	case msgpcode.IsString(code) || msgpcode.IsBin(code):
		n := u.length(u.decoder.DecodeBytesLen())
		end, _ := u.input.Seek(int64(n), io.SeekCurrent)
		return u.th.NewString(u.data[int(end)-n : end])
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		return u.array(depth + 1)
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		return u.object(depth + 1)
	case code == msgpcode.Uint64:
		n, err := u.decoder.DecodeUint64()
		u.check(err)
		return vm.Number(n)
	}
	f, err := u.decoder.DecodeFloat64()
	u.check(err)
	return vm.Number(f)
}

func (u unpacker) array(depth int) vm.Value {
	n := u.length(u.decoder.DecodeArrayLen())
	t := u.th.NewTable(0, 0)
	for i := range n {
		t.SetAt(u.th, i+1, u.value(depth))
	}
	return t.Value()
}

func (u unpacker) object(depth int) vm.Value {
	n := u.length(u.decoder.DecodeMapLen())
	t := u.th.NewTable(0, 0)
	for range n {
		t.Set(u.th, u.value(depth), u.value(depth))
	}
	return t.Value()
}
