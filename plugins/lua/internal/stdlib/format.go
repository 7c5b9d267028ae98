package stdlib

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

// directive is one conversion of C's printf.
type directive struct {
	flags     string
	width     int
	precision int // -1 if not given
	verb      byte
}

func format(L *lua.LState) int {
	rest, arg := vm.String(L, 1), 1
	out := vm.Builder{L: L}
	for {
		literal, after, found := strings.Cut(rest, "%")
		out.Add(literal)
		if !found {
			return vm.Return(L, out.Value())
		}
		if rest, found = strings.CutPrefix(after, "%"); found {
			out.AddByte('%')
			continue
		}
		if arg++; arg > L.GetTop() {
			vm.ArgError(L, arg, "no value")
		}
		var d directive
		d, rest = parseDirective(L, after)
		d.write(&out, arg)
	}
}

func parseDirective(L *lua.LState, text string) (d directive, rest string) {
	rest = strings.TrimLeft(text, "-+ #0")
	if d.flags = text[:len(text)-len(rest)]; len(d.flags) > 5 {
		vm.Raise(L, "invalid format (repeated flags)")
	}
	number := func() (n int) {
		for digits := 0; rest != "" && isDigit(rest[0]); digits++ {
			if digits == 2 {
				vm.Raise(L, "invalid format (width or precision too long)")
			}
			n, rest = n*10+int(rest[0]-'0'), rest[1:]
		}
		return n
	}
	d.width, d.precision = number(), -1
	if strings.HasPrefix(rest, ".") {
		rest = rest[1:]
		d.precision = number()
	}
	if rest == "" {
		vm.Raise(L, "invalid option '%%' to 'format'")
	}
	d.verb = rest[0]
	return d, rest[1:]
}

func (d directive) write(out *vm.Builder, arg int) {
	L := out.L
	switch d.verb {
	case 'd', 'i':
		out.Add(fmt.Sprintf(d.layout('d'), vm.Truncate(vm.Number(L, arg))))
	case 'u':
		out.Add(fmt.Sprintf(d.layout('d'), unsigned(vm.Number(L, arg))))
	case 'o', 'x', 'X':
		out.Add(fmt.Sprintf(d.layout(d.verb), unsigned(vm.Number(L, arg))))
	case 'e', 'E', 'f', 'g', 'G':
		out.Add(d.float(vm.Number(L, arg)))
	case 'c':
		out.Add(d.pad(string([]byte{byte(vm.Int(L, arg))})))
	case 's':
		text := vm.String(L, arg)
		if d.precision >= 0 {
			text = text[:min(len(text), d.precision)]
		}
		out.Add(d.pad(text))
	case 'q':
		quote(out, vm.String(L, arg))
	default:
		vm.Raise(L, "invalid option '%%%c' to 'format'", d.verb)
	}
}

func unsigned(f float64) uint64 {
	if f >= 1<<63 && f < 1<<64 {
		return uint64(f)
	}
	return uint64(vm.Truncate(f))
}

// layout spells the directive for package fmt.
func (d directive) layout(verb byte) string {
	layout := "%" + d.flags
	if d.width > 0 {
		layout += strconv.Itoa(d.width)
	}
	if d.precision >= 0 {
		layout += "." + strconv.Itoa(d.precision)
	}
	return layout + string(rune(verb))
}

func (d directive) float(f float64) string {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return d.pad(vm.FormatNumber(f))
	}
	if d.precision < 0 {
		d.precision = 6
	}
	return fmt.Sprintf(d.layout(d.verb), f)
}

// pad counts bytes, where package fmt would count characters.
func (d directive) pad(text string) string {
	padding := strings.Repeat(" ", max(0, d.width-len(text)))
	if strings.Contains(d.flags, "-") {
		return text + padding
	}
	return padding + text
}

func quote(out *vm.Builder, text string) {
	out.AddByte('"')
	for i := range len(text) {
		switch c := text[i]; c {
		case '"', '\\', '\n':
			out.AddByte('\\')
			out.AddByte(c)
		case '\r':
			out.Add(`\r`)
		case 0:
			out.Add(`\000`)
		default:
			out.AddByte(c)
		}
	}
	out.AddByte('"')
}
