package tune

import op "github.com/troupekv/troupe/actors/internal/server/sandbox/bytecode"

// maxWindow bounds the bytes that one check covers.
const maxWindow = 4 << 10

// window is a stretch of memory that several loads and stores use: the bytes from low to high after an origin.
//
// wazero checks an address again unless it is the very value of an earlier check that reached as far.
// So a window's start is kept in a local, its last byte is read first, and its users go by that local.
type window struct {
	low, high int64
	users     int
	// stretch is the one in which the window began. Only there may it grow, since it is checked
	// early, and a later user that might not run might lie beyond the memory.
	stretch int
	local   int64
	begun   bool
}

// use is a load or store of a window. plus is what its address adds to the origin.
type use struct {
	*window
	plus int64
}

// planner finds the windows of one function.
type planner struct {
	tracker
	windows map[origin]*window
	// stretch counts the jumps that the path has passed.
	stretch int
	// addresses and accesses have the uses by the index of the instruction that leaves the address, and that takes it.
	addresses, accesses []use
}

// shareChecks lets neighbouring loads and stores share one check of the bounds.
func shareChecks(f *op.Function) {
	p := planner{addresses: make([]use, len(f.Code)), accesses: make([]use, len(f.Code))}
	p.plan(f.Code)
	out := make([]op.Instruction, 0, len(f.Code)*3/2)
	for i, in := range f.Code {
		if u := p.accesses[i]; u.shared() {
			in.Arg += u.plus - u.low
		}
		out = append(out, in)
		u := p.addresses[i]
		if !u.shared() {
			continue
		}
		if !u.begun {
			u.begun, u.local = true, f.NewLocal(op.I32)
			if u.low != u.plus {
				out = append(out, op.I32Const.With(int64(int32(u.low-u.plus))), op.I32Add.Alone())
			}
			out = append(out, op.LocalTee.With(u.local), op.I32Load8U.With(u.high-u.low-1))
		}
		out = append(out, op.Drop.Alone(), op.LocalGet.With(u.local))
	}
	f.Code = out
}

func (u use) shared() bool { return u.window != nil && u.users > 1 }

func (p *planner) restart() {
	p.forget()
	p.windows = map[origin]*window{}
}

func (p *planner) plan(code []op.Instruction) {
	p.restart()
	for i := 0; i < len(code); i++ {
		switch in, exit := code[i], exitLength(code[i:]); {
		case p.compute(i, in):
		case in.Op.Width() > 0:
			p.note(i, in, p.access(i, in))
		case exit > 0:
			// A check for nil stands between loads that belong together, and guards no index.
			if i += exit - 1; code[i-1].Op != op.Unreachable {
				p.stretch++
			}
			p.pop()
		default:
			p.restart()
		}
	}
}

func (p *planner) note(at int, in op.Instruction, base operand) {
	if base.from < 0 || in.Arg > maxWindow {
		return
	}
	plus := int64(base.plus)
	low, high := plus, plus+in.Arg+in.Op.Width()
	w := p.windows[base.origin]
	if w == nil || !p.widen(w, base.origin, low, high) {
		w = &window{low: low, high: high, stretch: p.stretch}
		p.windows[base.origin] = w
	}
	w.users++
	p.addresses[base.from], p.accesses[at] = use{w, plus}, use{w, plus}
}

// widen makes a window cover more bytes, and reports whether it may. A function's whole frame lies within the memory.
func (p *planner) widen(w *window, from origin, low, high int64) bool {
	low, high = min(low, w.low), max(high, w.high)
	grows, isFrame := low < w.low || high > w.high, from != zero && from == p.locals[stackLocal].origin
	if high-low > maxWindow || grows && w.stretch != p.stretch && !isFrame {
		return false
	}
	w.low, w.high = low, high
	return true
}
