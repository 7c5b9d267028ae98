package lua

import (
	"bytes"
	"strconv"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
	"github.com/troupekv/troupe/transport/resp"
)

const maxReplyDepth = 1000

// replyReader converts a command's reply to Lua. The reply is the node's own, and so well formed.
type replyReader struct {
	L    *glua.LState
	rest []byte
}

func (r *replyReader) value() glua.LValue {
	if len(r.rest) == 0 {
		return glua.LFalse
	}
	vm.Charge(r.L, vm.StepCost)
	end := bytes.IndexByte(r.rest, '\n')
	kind, line := r.rest[0], r.rest[1:end-1]
	r.rest = r.rest[end+1:]
	switch kind {
	case '+':
		return tagged(r.L, "ok", glua.LString(line))
	case '-':
		return errorTable(r.L, string(line))
	case '_':
		return glua.LNil
	case '#':
		return glua.LBool(line[0] == 't')
	case ',':
		f, _ := strconv.ParseFloat(string(line), 64)
		return tagged(r.L, "double", glua.LNumber(f))
	case '(':
		return tagged(r.L, "big_number", glua.LString(line))
	}
	n, _ := resp.ParseInt(line)
	if kind == ':' {
		return glua.LNumber(n)
	}
	if n < 0 {
		return glua.LFalse
	}
	return r.sized(kind, int(n))
}

func (r *replyReader) sized(kind byte, n int) glua.LValue {
	switch kind {
	case '$':
		return r.text(n)
	case '=':
		text := r.text(n)
		verbatim := tagged(r.L, "format", text[:3])
		verbatim.RawSetString("string", text[4:])
		return tagged(r.L, "verbatim_string", verbatim)
	case '%':
		return tagged(r.L, "map", r.pairs(n, r.value))
	case '~':
		return tagged(r.L, "set", r.pairs(n, func() glua.LValue { return glua.LTrue }))
	case '|': // Scripts do not see attributes.
		r.pairs(n, r.value)
		return r.value()
	}
	list := r.L.CreateTable(n, 0)
	for i := range n {
		list.RawSetInt(i+1, r.value())
	}
	return list
}

func (r *replyReader) text(n int) glua.LString {
	text := glua.LString(r.rest[:n])
	r.rest = r.rest[n+len("\r\n"):]
	return text
}

func (r *replyReader) pairs(n int, value func() glua.LValue) *glua.LTable {
	t := r.L.CreateTable(0, n)
	for range n {
		vm.Set(r.L, t, r.value(), value())
	}
	return t
}

// replier writes a script's result as a reply. It runs no metamethod.
type replier struct {
	L   *glua.LState
	out *resp.Writer
	// booleans is set if the script chose RESP3, where false is not null.
	booleans bool
}

func (r replier) value(value glua.LValue, depth int) {
	vm.Charge(r.L, vm.StepCost)
	switch v := value.(type) {
	case glua.LString:
		r.out.BulkString(r.charged(v))
	case glua.LNumber:
		r.out.Int(vm.Truncate(float64(v)))
	case glua.LBool:
		switch {
		case r.booleans:
			r.out.Bool(bool(v))
		case bool(v):
			r.out.Int(1)
		default:
			r.out.Null()
		}
	case *glua.LTable:
		if depth >= maxReplyDepth {
			r.out.Error("ERR reached lua stack limit")
		} else if !r.scalar(v) {
			r.collection(v, depth+1)
		}
	default:
		r.out.Null()
	}
}

func (r replier) charged(text glua.LString) string {
	vm.Charge(r.L, len(text))
	return string(text)
}

// scalar writes a table that stands for one value, if t is such.
func (r replier) scalar(t *glua.LTable) bool {
	if text, ok := t.RawGetString("err").(glua.LString); ok {
		r.out.Error(strings.TrimPrefix(r.charged(text), "-"))
	} else if text, ok := t.RawGetString("ok").(glua.LString); ok {
		r.out.Status(r.charged(text))
	} else if f, ok := t.RawGetString("double").(glua.LNumber); ok {
		r.out.Float(float64(f))
	} else if digits, ok := t.RawGetString("big_number").(glua.LString); ok {
		r.out.BigNumber(oneLine(r.charged(digits)))
	} else {
		verbatim, ok := t.RawGetString("verbatim_string").(*glua.LTable)
		return ok && r.verbatim(verbatim)
	}
	return true
}

func oneLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r", " "), "\n", " ")
}

func (r replier) verbatim(t *glua.LTable) bool {
	format, hasFormat := t.RawGetString("format").(glua.LString)
	text, hasText := t.RawGetString("string").(glua.LString)
	if hasFormat && hasText {
		r.out.Verbatim((string(format[:min(len(format), 3)]) + "   ")[:3], r.charged(text))
	}
	return hasFormat && hasText
}

func (r replier) collection(t *glua.LTable, depth int) {
	if entries, ok := t.RawGetString("map").(*glua.LTable); ok {
		r.out.Map(countEntries(entries))
		for key, value := range vm.Entries(entries) {
			r.value(key, depth)
			r.value(value, depth)
		}
		return
	}
	if members, ok := t.RawGetString("set").(*glua.LTable); ok {
		r.out.Set(countEntries(members))
		for member := range vm.Entries(members) {
			r.value(member, depth)
		}
		return
	}
	length := 0
	for vm.At(t, length+1) != glua.LNil {
		length++
	}
	r.out.Array(length)
	for i := 1; i <= length && !r.out.Full(); i++ {
		r.value(vm.At(t, i), depth)
	}
}

func countEntries(t *glua.LTable) (count int) {
	for range vm.Entries(t) {
		count++
	}
	return count
}
