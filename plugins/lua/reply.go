package lua

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
	"github.com/troupekv/troupe/transport/resp"
)

const maxReplyDepth = 1000

// replyReader converts a command's reply to Lua. The reply is the node's own, and so well formed.
type replyReader struct {
	th   *vm.Thread
	rest []byte
}

func (r *replyReader) value() vm.Value {
	if len(r.rest) == 0 {
		return vm.Bool(false)
	}
	r.th.Charge(vm.StepCost)
	end := bytes.IndexByte(r.rest, '\n')
	kind, line := r.rest[0], r.rest[1:end-1]
	r.rest = r.rest[end+1:]
	switch kind {
	case '+':
		return tagged(r.th, "ok", r.string(line))
	case '-':
		return errorTable(r.th, string(line))
	case '_':
		return vm.Nil()
	case '#':
		return vm.Bool(line[0] == 't')
	case ',':
		f, _ := strconv.ParseFloat(string(line), 64)
		return tagged(r.th, "double", vm.Number(f))
	case '(':
		return tagged(r.th, "big_number", r.string(line))
	}
	n, _ := resp.ParseInt(line)
	if kind == ':' {
		return vm.Number(n)
	}
	if n < 0 {
		return vm.Bool(false)
	}
	return r.sized(kind, int(n))
}

func (r *replyReader) sized(kind byte, n int) vm.Value {
	switch kind {
	case '$':
		return r.string(r.text(n))
	case '=':
		text := r.text(n)
		verbatim := tagged(r.th, "format", r.string(text[:3]))
		verbatim.AsTable().SetField(r.th, "string", r.string(text[4:]))
		return tagged(r.th, "verbatim_string", verbatim)
	case '%':
		return tagged(r.th, "map", r.pairs(n, r.value))
	case '~':
		return tagged(r.th, "set", r.pairs(n, func() vm.Value { return vm.Bool(true) }))
	case '|': // Scripts do not see attributes.
		r.pairs(n, r.value)
		return r.value()
	}
	list := r.th.NewTable(n, 0)
	for i := range n {
		list.SetAt(r.th, i+1, r.value())
	}
	return list.Value()
}

func (r *replyReader) text(n int) []byte {
	text := r.rest[:n]
	r.rest = r.rest[n+len("\r\n"):]
	return text
}

func (r *replyReader) string(text []byte) vm.Value {
	r.th.Allocate(vm.ValueSize + len(text))
	return vm.String(string(text))
}

func (r *replyReader) pairs(n int, value func() vm.Value) vm.Value {
	t := r.th.NewTable(0, n)
	for range n {
		t.Set(r.th, r.value(), value())
	}
	return t.Value()
}

// replier writes a script's result as a reply. It runs no metamethod.
type replier struct {
	th  *vm.Thread
	out *resp.Writer
	// booleans is set if the script chose RESP3, where false is not null.
	booleans bool
}

func (r replier) value(value vm.Value, depth int) {
	const aboutAHeader = 8
	r.th.Charge(vm.StepCost)
	r.th.Allocate(aboutAHeader)
	switch value.Type() {
	case "string":
		r.out.BulkString(r.charged(value.String()))
	case "number":
		f, _ := value.AsNumber()
		r.out.Int(vm.Truncate(f))
	case "boolean":
		switch {
		case r.booleans:
			r.out.Bool(value.IsTrue())
		case value.IsTrue():
			r.out.Int(1)
		default:
			r.out.Null()
		}
	case "table":
		if depth >= maxReplyDepth {
			r.out.Error("ERR reached lua stack limit")
		} else if t := value.AsTable(); !r.scalar(t) {
			r.collection(t, depth+1)
		}
	default:
		r.out.Null()
	}
}

func (r replier) charged(text string) string {
	r.th.Allocate(len(text))
	return text
}

// scalar writes a table that stands for one value, if t is such.
func (r replier) scalar(t *vm.Table) bool {
	if text, ok := t.Field("err").AsString(); ok {
		r.out.Error(r.charged(text))
	} else if text, ok := t.Field("ok").AsString(); ok {
		r.out.Status(r.charged(text))
	} else if f, ok := t.Field("double").AsNumber(); ok {
		r.out.Float(f)
	} else if digits, ok := t.Field("big_number").AsString(); ok {
		r.out.BigNumber(oneLine(r.charged(digits)))
	} else {
		verbatim := t.Field("verbatim_string").AsTable()
		return verbatim != nil && r.verbatim(verbatim)
	}
	return true
}

func oneLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r", " "), "\n", " ")
}

func (r replier) verbatim(t *vm.Table) bool {
	format, hasFormat := t.Field("format").AsString()
	text, hasText := t.Field("string").AsString()
	if hasFormat && hasText {
		r.out.Verbatim((format[:min(len(format), 3)] + "   ")[:3], r.charged(text))
	}
	return hasFormat && hasText
}

func (r replier) collection(t *vm.Table, depth int) {
	if entries := t.Field("map").AsTable(); entries != nil {
		r.out.Map(r.count(entries))
		for key, value := range entries.All {
			r.value(key, depth)
			r.value(value, depth)
		}
		return
	}
	if members := t.Field("set").AsTable(); members != nil {
		r.out.Set(r.count(members))
		for member := range members.All {
			r.value(member, depth)
		}
		return
	}
	length := t.Run()
	r.out.Array(length)
	for i := 1; i <= length && !r.out.Full(); i++ {
		r.value(t.At(i), depth)
	}
}

func (r replier) count(t *vm.Table) (count int) {
	for range r.th.Walk(t) {
		count++
	}
	return count
}
