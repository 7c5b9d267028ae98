package stdlib

import (
	"math"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

// directive is one conversion of C's printf, whose flags package fmt reads otherwise.
type directive struct {
	flags     string
	width     int
	precision int // -1 if not given
	verb      byte
}

func format(th *vm.Thread) int {
	rest, arg := th.StringArg(1), 1
	out := vm.Builder{Thread: th}
	for {
		literal, after, found := strings.Cut(rest, "%")
		out.Add(literal)
		if !found {
			return th.Return(out.Value())
		}
		if rest, found = strings.CutPrefix(after, "%"); found {
			out.AddByte('%')
			continue
		}
		if arg++; arg > th.Top() {
			th.ArgError(arg, "no value")
		}
		var d directive
		d, rest = parseDirective(th, after)
		d.write(&out, arg)
	}
}

func parseDirective(th *vm.Thread, text string) (d directive, rest string) {
	rest = strings.TrimLeft(text, "-+ #0")
	if d.flags = text[:len(text)-len(rest)]; len(d.flags) > 5 {
		th.Raise("invalid format (repeated flags)")
	}
	number := func() (n int) {
		for digits := 0; rest != "" && isDigit(rest[0]); digits++ {
			if digits == 2 {
				th.Raise("invalid format (width or precision too long)")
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
		th.Raise("invalid option '%%' to 'format'")
	}
	d.verb = rest[0]
	return d, rest[1:]
}

func (d directive) write(out *vm.Builder, arg int) {
	th := out.Thread
	switch d.verb {
	case 'd', 'i':
		n := vm.Truncate(th.NumberArg(arg))
		out.Add(d.integer(d.sign(n < 0), strings.TrimPrefix(strconv.FormatInt(n, 10), "-")))
	case 'u', 'o', 'x', 'X':
		out.Add(d.unsigned(vm.Unsigned(th.NumberArg(arg))))
	case 'e', 'E', 'f', 'g', 'G':
		out.Add(d.float(th.NumberArg(arg)))
	case 'c':
		out.Add(d.pad(string([]byte{byte(th.IntArg(arg))})))
	case 's':
		text := th.StringArg(arg)
		if d.precision >= 0 {
			text = text[:min(len(text), d.precision)]
		}
		out.Add(d.pad(text))
	case 'q':
		quote(out, th.StringArg(arg))
	default:
		th.Raise("invalid option '%%%c' to 'format'", d.verb)
	}
}

func (d directive) has(flag string) bool { return strings.Contains(d.flags, flag) }

func (d directive) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case d.has("+"):
		return "+"
	case d.has(" "):
		return " "
	}
	return ""
}

// inCase gives a number the letter case of the verb.
func (d directive) inCase(text string) string {
	if d.verb < 'a' {
		return strings.ToUpper(text)
	}
	return text
}

func withZeros(digits string, length int) string {
	return strings.Repeat("0", max(0, length-len(digits))) + digits
}

// number pads with zeros after the prefix, if the flags ask for that.
func (d directive) number(prefix, digits string) string {
	if d.has("0") && !d.has("-") {
		digits = withZeros(digits, d.width-len(prefix))
	}
	return d.pad(d.inCase(prefix + digits))
}

func (d directive) integer(prefix, digits string) string {
	if d.precision < 0 {
		return d.number(prefix, digits)
	}
	if digits == "0" && (d.verb != 'o' || !d.has("#")) {
		digits = ""
	}
	return d.pad(d.inCase(prefix + withZeros(digits, d.precision)))
}

func (d directive) unsigned(n uint64) string {
	marked := d.has("#") && n != 0
	switch {
	case d.verb == 'u':
		return d.integer("", strconv.FormatUint(n, 10))
	case d.verb == 'o' && marked:
		return d.integer("", "0"+strconv.FormatUint(n, 8))
	case d.verb == 'o':
		return d.integer("", strconv.FormatUint(n, 8))
	case marked:
		return d.integer("0x", strconv.FormatUint(n, 16))
	}
	return d.integer("", strconv.FormatUint(n, 16))
}

func (d directive) float(f float64) string {
	sign, size := d.sign(math.Signbit(f)), math.Abs(f)
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return d.pad(d.inCase(sign + vm.FormatNumber(size)))
	}
	verb, precision := d.verb|0x20, d.precision
	if precision < 0 {
		precision = 6
	}
	if verb == 'g' && d.has("#") {
		verb, precision = withTrailingZeros(size, max(precision, 1))
	}
	digits := strconv.FormatFloat(size, verb, precision, 64)
	if mantissa, _, _ := strings.Cut(digits, "e"); d.has("#") && !strings.Contains(mantissa, ".") {
		digits = mantissa + "." + digits[len(mantissa):]
	}
	return d.number(sign, digits)
}

// withTrailingZeros returns the verb that %g chooses, and the precision at which that shows all the digits.
func withTrailingZeros(f float64, digits int) (verb byte, precision int) {
	_, text, _ := strings.Cut(strconv.FormatFloat(f, 'e', digits-1, 64), "e")
	if exponent, _ := strconv.Atoi(text); exponent >= -4 && exponent < digits {
		return 'f', digits - 1 - exponent
	}
	return 'e', digits - 1
}

func (d directive) pad(text string) string {
	padding := strings.Repeat(" ", max(0, d.width-len(text)))
	if d.has("-") {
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
