package syntax

import (
	"fmt"
	"slices"
	"strings"
)

const (
	maxDepth  = 1000
	maxLocals = 200
)

// parser is a recursive descent that reports a mistake by panicking with an *Error.
type parser struct {
	scanner
	scope
	// visible holds, for each name, the variables in scope that have it, innermost last.
	visible map[string][]*Variable
	depth   int
}

// scope is the state of the function that is being read.
type scope struct {
	function *Function
	locals   []*Variable
	inLoop   bool
}

// Parse reads a chunk, which is the body of a function. The error is an *Error.
func Parse(source string) (chunk *Function, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Error:
			err = cause
		default:
			panic(cause)
		}
	}()
	main := &Function{Variadic: true}
	p := parser{scanner: scanner{rest: source, line: 1}, scope: scope{function: main}, visible: map[string][]*Variable{}}
	p.advance()
	main.Body = p.block()
	p.expect(kindEnd)
	return main, nil
}

func (p *parser) accept(kind string) bool {
	if p.kind != kind {
		return false
	}
	p.advance()
	return true
}

func (p *parser) expect(kind string) {
	if !p.accept(kind) {
		p.fail("'" + kind + "' expected")
	}
}

// expectClosing is expect for the end of something that began on a given line.
func (p *parser) expectClosing(kind, opening string, line int) {
	if p.kind != kind && p.line != line {
		p.fail(fmt.Sprintf("'%s' expected (to close '%s' at line %d)", kind, opening, line))
	}
	p.expect(kind)
}

// name returns a copy, so that what is compiled does not keep the source alive.
func (p *parser) name() string {
	text := p.text
	p.expect(kindName)
	return strings.Clone(text)
}

func (p *parser) descend() {
	if p.depth++; p.depth > maxDepth {
		panic(&Error{p.line, "chunk has too many syntax levels"})
	}
}

func (p *parser) variable(name string) *Variable { return &Variable{Name: name, Owner: p.function} }

// variables reads the rest of a list of names.
func (p *parser) variables(first string) []*Variable {
	list := []*Variable{p.variable(first)}
	for p.accept(",") {
		list = append(list, p.variable(p.name()))
	}
	return list
}

// reveal brings variables into scope.
func (p *parser) reveal(variables ...*Variable) {
	if p.locals = append(p.locals, variables...); len(p.locals) > maxLocals {
		owner := "main function"
		if p.function.Line > 0 {
			owner = fmt.Sprint("function at line ", p.function.Line)
		}
		panic(&Error{p.line, fmt.Sprintf("%s has more than %d local variables", owner, maxLocals)})
	}
	for _, v := range variables {
		p.visible[v.Name] = append(p.visible[v.Name], v)
	}
}

// hide ends the scope of all but the function's first few variables.
func (p *parser) hide(kept int) {
	for _, v := range p.locals[kept:] {
		p.visible[v.Name] = p.visible[v.Name][:len(p.visible[v.Name])-1]
	}
	p.locals = p.locals[:kept]
}

// block reads statements in a scope that starts with the given variables.
func (p *parser) block(variables ...*Variable) []Stmt {
	outer := len(p.locals)
	p.reveal(variables...)
	body := p.statements()
	p.hide(outer)
	return body
}

func (p *parser) atBlockEnd() bool {
	return slices.Contains([]string{"end", "else", "elseif", "until", kindEnd}, p.kind)
}

func (p *parser) statements() (body []Stmt) {
	p.descend()
	for last := false; !last && !p.atBlockEnd(); p.accept(";") {
		last = p.kind == "return" || p.kind == "break"
		body = append(body, p.statement())
	}
	p.depth--
	return body
}

func (p *parser) statement() Stmt {
	switch line := p.line; {
	case p.accept("local"):
		return p.declaration()
	case p.accept("function"):
		return p.definition(line)
	case p.accept("if"):
		return p.conditional(line)
	case p.accept("do"):
		s := &Do{p.block()}
		p.expectClosing("end", "do", line)
		return s
	case p.accept("while"):
		return &While{p.expr(), p.loopBody("while", line), line}
	case p.accept("repeat"):
		return p.repeat(line)
	case p.accept("for"):
		return p.forLoop(line)
	case p.accept("return"):
		if p.atBlockEnd() || p.kind == ";" {
			return &Return{}
		}
		return &Return{p.exprs()}
	case p.accept("break"):
		if !p.inLoop {
			p.fail("no loop to break")
		}
		return Break{}
	}
	first := p.suffixed()
	if call, ok := first.(*Call); ok {
		return call
	}
	return p.assignment(first)
}

func (p *parser) declaration() Stmt {
	if p.accept("function") {
		v := p.variable(p.name())
		p.reveal(v)
		return &DeclareFunction{v, p.functionBody(p.line)}
	}
	s := &Declare{Variables: p.variables(p.name())}
	if p.accept("=") {
		s.Values = p.exprs()
	}
	p.reveal(s.Variables...)
	return s
}

func (p *parser) definition(line int) Stmt {
	target := p.reference()
	for p.accept(".") {
		target = p.index(target, String(p.name()))
	}
	var implicit []string
	if p.accept(":") {
		target, implicit = p.index(target, String(p.name())), []string{"self"}
	}
	return &Assign{[]Expr{p.target(target)}, []Expr{p.functionBody(line, implicit...)}, line}
}

func (p *parser) assignment(first Expr) Stmt {
	targets := []Expr{p.target(first)}
	for p.accept(",") {
		targets = append(targets, p.target(p.suffixed()))
	}
	p.expect("=")
	values := p.exprs()
	return &Assign{targets, values, p.lastLine}
}

func (p *parser) target(e Expr) Expr {
	switch e.(type) {
	case Local, *Index, *Global:
	default:
		p.fail("syntax error")
	}
	return e
}

func (p *parser) conditional(line int) Stmt {
	s := &If{}
	for more := true; more; more = p.accept("elseif") {
		condition := p.expr()
		p.expect("then")
		s.Branches = append(s.Branches, Branch{condition, p.block(), line})
	}
	if p.accept("else") {
		s.Else = p.block()
	}
	p.expectClosing("end", "if", line)
	return s
}

func (p *parser) loopBody(keyword string, line int, variables ...*Variable) []Stmt {
	p.expect("do")
	wasInLoop := p.inLoop
	p.inLoop = true
	body := p.block(variables...)
	p.inLoop = wasInLoop
	p.expectClosing("end", keyword, line)
	return body
}

func (p *parser) repeat(line int) Stmt {
	outer, wasInLoop := len(p.locals), p.inLoop
	p.inLoop = true
	body := p.statements()
	p.inLoop = wasInLoop
	p.expectClosing("until", "repeat", line)
	condition := p.expr()
	p.hide(outer)
	return &Repeat{condition, body, line}
}

func (p *parser) forLoop(line int) Stmt {
	first := p.name()
	if p.accept("=") {
		s := &NumericFor{Variable: p.variable(first), Start: p.expr(), Step: Number(1), Line: line}
		p.expect(",")
		if s.Limit = p.expr(); p.accept(",") {
			s.Step = p.expr()
		}
		s.DoLine = p.line
		s.Body = p.loopBody("for", line, s.Variable)
		return s
	}
	if p.kind != "," && p.kind != "in" {
		p.fail("'=' or 'in' expected")
	}
	variables := p.variables(first)
	p.expect("in")
	return &GenericFor{variables, p.exprs(), p.loopBody("for", line, variables...), line}
}

// functionBody reads from the parameters to the "end".
func (p *parser) functionBody(line int, implicit ...string) *Function {
	f, outer := &Function{Line: line}, p.scope
	p.scope = scope{function: f}
	for _, name := range implicit {
		f.Params = append(f.Params, p.variable(name))
	}
	p.expect("(")
	for more := p.kind != ")"; more; more = !f.Variadic && p.accept(",") {
		switch {
		case p.accept("..."):
			f.Variadic, f.Arg = true, p.variable("arg")
		case p.kind == kindName:
			f.Params = append(f.Params, p.variable(p.name()))
		default:
			p.fail("<name> or '...' expected")
		}
	}
	p.expect(")")
	if p.reveal(f.Params...); f.Variadic {
		p.reveal(f.Arg)
	}
	f.Body = p.statements()
	p.expectClosing("end", "function", line)
	p.hide(0)
	p.scope = outer
	return f
}
