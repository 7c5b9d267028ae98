package syntax

// How tightly operators bind. Zero is no binary operator.
const (
	bindsOr = iota + 1
	bindsAnd
	bindsComparison
	bindsConcat
	bindsSum
	bindsProduct
	bindsUnary
	bindsPower
)

func binding(op string) int {
	switch op {
	case "or":
		return bindsOr
	case "and":
		return bindsAnd
	case "==", "~=", "<", "<=", ">", ">=":
		return bindsComparison
	case "..":
		return bindsConcat
	case "+", "-":
		return bindsSum
	case "*", "/", "%":
		return bindsProduct
	case "^":
		return bindsPower
	}
	return 0
}

func (p *parser) exprs() []Expr {
	list := []Expr{p.expr()}
	for p.accept(",") {
		list = append(list, p.expr())
	}
	return list
}

func (p *parser) expr() Expr { return p.tighterThan(0) }

// tighterThan reads an expression up to the first operator that binds no tighter than the limit.
func (p *parser) tighterThan(limit int) Expr {
	p.descend()
	e := p.unary()
	for binding(p.kind) > limit {
		op := p.kind
		if op == ".." {
			e = p.concatenation(e)
			continue
		}
		p.advance()
		// Powers group to the right.
		right := p.tighterThan(min(binding(op), bindsUnary))
		e = &Binary{op, e, right, p.lastLine}
	}
	p.depth--
	return e
}

func (p *parser) concatenation(first Expr) Expr {
	operands := []Expr{first}
	for p.accept("..") {
		operands = append(operands, p.tighterThan(bindsConcat))
	}
	return &Concat{operands, p.lastLine}
}

func (p *parser) unary() Expr {
	op := p.kind
	if op != "-" && op != "not" && op != "#" {
		return p.simple()
	}
	p.advance()
	operand := p.tighterThan(bindsUnary)
	if n, ok := operand.(Number); ok && op == "-" {
		return -n
	}
	return &Unary{op, operand, p.lastLine}
}

func (p *parser) simple() Expr {
	switch literal := p.literal; {
	case p.accept(kindNumber), p.accept(kindString):
		return literal
	case p.accept("nil"):
		return Nil{}
	case p.accept("true"):
		return Bool(true)
	case p.accept("false"):
		return Bool(false)
	case p.accept("function"):
		return p.functionBody(p.line)
	case p.kind == "{":
		return p.constructor()
	case p.kind != "...":
		return p.suffixed()
	case !p.function.Variadic:
		p.fail("cannot use '...' outside a vararg function")
	}
	p.advance()
	p.function.UsesVararg = true
	return Vararg{}
}

// reference reads a name, and finds what it stands for.
func (p *parser) reference() Expr {
	name := p.name()
	candidates := p.visible[name]
	if len(candidates) == 0 {
		return &Global{name, p.lastLine}
	}
	v := candidates[len(candidates)-1]
	v.Used, v.Captured = true, v.Captured || v.Owner != p.function
	return Local{v}
}

func (p *parser) index(object, key Expr) Expr {
	return &Index{Object: object, Key: key, Line: p.lastLine}
}

func (p *parser) primary() Expr {
	line := p.line
	if p.kind == kindName {
		return p.reference()
	}
	if !p.accept("(") {
		p.fail("unexpected symbol")
	}
	e := &Paren{p.expr()}
	p.expectClosing(")", "(", line)
	return e
}

func (p *parser) suffixed() Expr {
	for e := p.primary(); ; {
		switch {
		case p.accept("."):
			e = p.index(e, String(p.name()))
		case p.kind == "[":
			e = p.index(e, p.bracketedKey())
		case p.accept(":"):
			e = p.call(e, p.name())
		case p.kind == "(" || p.kind == "{" || p.kind == kindString:
			e = p.call(e, "")
		default:
			return e
		}
	}
}

func (p *parser) bracketedKey() Expr {
	p.expect("[")
	key := p.expr()
	p.expect("]")
	return key
}

func (p *parser) call(callee Expr, method string) Expr {
	call := &Call{Callee: callee, Method: method, Line: p.line}
	switch {
	case p.kind == "{" || p.kind == kindString:
		call.Args = []Expr{p.simple()}
	case p.kind != "(":
		p.fail("function arguments expected")
	case p.line != p.lastLine:
		p.fail("ambiguous syntax (function call x new statement)")
	default:
		if p.advance(); p.kind != ")" {
			call.Args = p.exprs()
		}
		p.expectClosing(")", "(", call.Line)
	}
	return call
}

func (p *parser) constructor() Expr {
	t, line := &Table{}, p.line
	p.expect("{")
	for more := true; more && p.kind != "}"; more = p.accept(",") || p.accept(";") {
		var key Expr
		if p.kind == "[" {
			key = p.bracketedKey()
		} else if p.kind == kindName && p.nextKind() == "=" {
			key = String(p.name())
		}
		if key != nil {
			p.expect("=")
		}
		value := p.expr()
		t.Fields = append(t.Fields, Field{key, value, p.lastLine})
	}
	p.expectClosing("}", "{", line)
	return t
}

func (p *parser) nextKind() string {
	ahead := p.scanner
	ahead.advance()
	return ahead.kind
}
