package vm

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/yuin/gopher-lua/ast"
)

const (
	maxSyntaxDepth = 1000
	maxLocals      = 2000
	// The compiler finds each constant by a scan of its function's others.
	maxConstantScans = 1 << 29
)

// rewriter changes a syntax tree so that gopher-lua runs it as Lua 5.1 would.
// Some operations become calls of intrinsics, and forms that gopher-lua
// miscompiles become equivalent ones that it gets right.
type rewriter struct {
	locals        []string
	depth         int
	closures      int
	function      functionState
	constantScans int
}

type functionState struct {
	constants  map[string]struct{}
	usesVararg bool
}

// rewrite returns a chunk's statements as a function.
func rewrite(statements []ast.Stmt) *ast.FunctionExpr {
	r := rewriter{function: functionState{constants: map[string]struct{}{}}}
	r.block(statements)
	// A variadic function that ignores "..." would build the table "arg" on every call.
	return &ast.FunctionExpr{ParList: &ast.ParList{HasVargs: r.function.usesVararg}, Stmts: statements}
}

func refuse(at ast.PositionHolder, problem string) {
	panic(fmt.Sprintf("%d: %s", at.Line(), problem))
}

func (r *rewriter) enter(node ast.PositionHolder) {
	if r.depth++; r.depth > maxSyntaxDepth {
		refuse(node, "chunk has too many syntax levels")
	}
	if len(r.locals) > maxLocals {
		refuse(node, "too many local variables")
	}
}

func (r *rewriter) leave() { r.depth-- }

// block rewrites statements in a scope that starts with the given locals.
func (r *rewriter) block(statements []ast.Stmt, locals ...string) {
	outer := len(r.locals)
	r.locals = append(r.locals, locals...)
	r.statements(statements)
	r.locals = r.locals[:outer]
}

func (r *rewriter) statements(statements []ast.Stmt) {
	for i, statement := range statements {
		statements[i] = r.statement(statement)
	}
}

func (r *rewriter) statement(statement ast.Stmt) ast.Stmt {
	r.enter(statement)
	defer r.leave()
	switch s := statement.(type) {
	case *ast.AssignStmt:
		return r.assignment(s)
	case *ast.FuncDefStmt:
		return r.assignment(definitionAsAssignment(s))
	case *ast.LocalAssignStmt:
		r.declaration(s)
	case *ast.FuncCallStmt:
		s.Expr = r.expr(s.Expr)
	case *ast.ReturnStmt:
		r.exprs(s.Exprs)
	case *ast.DoBlockStmt:
		r.block(s.Stmts)
	case *ast.IfStmt:
		s.Condition = r.expr(s.Condition)
		r.block(s.Then)
		r.block(s.Else)
	case *ast.WhileStmt:
		s.Condition = r.expr(s.Condition)
		s.Stmts = r.loop(s, s.Stmts)
	case *ast.RepeatStmt:
		outer, closures := len(r.locals), r.closures
		r.statements(s.Stmts)
		s.Condition = r.expr(s.Condition)
		r.locals = r.locals[:outer]
		s.Stmts = loopBody(s, s.Stmts, r.closures > closures)
	case *ast.NumberForStmt:
		s.Init, s.Limit, s.Step = r.bound("initial value", s.Init), r.bound("limit", s.Limit), r.bound("step", s.Step)
		s.Stmts = r.loop(s, s.Stmts, s.Name)
	case *ast.GenericForStmt:
		r.exprs(s.Exprs)
		for len(s.Exprs) < 3 && !isMultiple(s.Exprs[len(s.Exprs)-1]) {
			s.Exprs = append(s.Exprs, placed(&ast.NilExpr{}, s)) // Else the register keeps an old value.
		}
		s.Stmts = r.loop(s, s.Stmts, s.Names...)
	case *ast.GotoStmt, *ast.LabelStmt:
		refuse(s, "Lua 5.1 has no goto")
	}
	return statement
}

func (r *rewriter) loop(at ast.Stmt, body []ast.Stmt, locals ...string) []ast.Stmt {
	closures := r.closures
	r.block(body, locals...)
	return loopBody(at, body, r.closures > closures)
}

// loopBody starts a body with a local, since a jump back to a jump goes astray.
// If the body has closures the local is captured, or else a break would leave
// open the upvalues of the blocks inside it.
func loopBody(at ast.Stmt, body []ast.Stmt, hasClosures bool) []ast.Stmt {
	const name = "(loop)"
	prefix := []ast.Stmt{placed(&ast.LocalAssignStmt{Names: []string{name}}, at)}
	if hasClosures {
		use := &ast.ReturnStmt{Exprs: []ast.Expr{&ast.IdentExpr{Value: name}}}
		capture := &ast.ReturnStmt{Exprs: []ast.Expr{&ast.FunctionExpr{ParList: &ast.ParList{}, Stmts: []ast.Stmt{use}}}}
		prefix = append(prefix, placed(&ast.IfStmt{Condition: &ast.FalseExpr{}, Then: []ast.Stmt{capture}}, at))
	}
	return append(prefix, body...)
}

func (r *rewriter) bound(role string, bound ast.Expr) ast.Expr {
	switch bound.(type) {
	case nil:
		return nil
	case *ast.NumberExpr, *ast.UnaryLenOpExpr, *ast.UnaryMinusOpExpr, *ast.ArithmeticOpExpr:
		return r.expr(bound)
	}
	return intrinsic(opForNumber, bound, text(role, bound), single(r.expr(bound)))
}

func (r *rewriter) declaration(s *ast.LocalAssignStmt) {
	// Only its last line tells "local function f" from "local f = function".
	if s.LastLine() != 0 {
		r.locals = append(r.locals, s.Names...)
		r.exprs(s.Exprs)
		return
	}
	r.exprs(s.Exprs)
	r.locals = append(r.locals, s.Names...)
	if len(s.Exprs) != 1 {
		return
	}
	if _, ok := s.Exprs[0].(*ast.FunctionExpr); ok {
		s.Exprs = append(s.Exprs, placed(&ast.NilExpr{}, s)) // Else the function sees its own name.
	}
}

func definitionAsAssignment(s *ast.FuncDefStmt) *ast.AssignStmt {
	target := s.Name.Func
	if target == nil {
		target = &ast.AttrGetExpr{Object: s.Name.Receiver, Key: text(s.Name.Method, s)}
		s.Func.ParList.Names = slices.Insert(s.Func.ParList.Names, 0, "self")
	}
	return placed(&ast.AssignStmt{Lhs: []ast.Expr{placed(target, s)}, Rhs: []ast.Expr{s.Func}}, s)
}

// assignment evaluates everything into temporaries before it stores anything,
// without which "a, b = b, a" would not swap.
func (r *rewriter) assignment(s *ast.AssignStmt) ast.Stmt {
	r.exprs(s.Rhs)
	for _, target := range s.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			field.Object, field.Key = r.expr(field.Object), r.expr(field.Key)
		}
	}
	if len(s.Lhs) == 1 && len(s.Rhs) == 1 {
		return r.store(s.Lhs[0], s.Rhs[0])
	}
	temporaries := placed(&ast.LocalAssignStmt{}, s)
	temporary := func() ast.Expr {
		name := "(temporary " + strconv.Itoa(len(temporaries.Names)) + ")"
		temporaries.Names = append(temporaries.Names, name)
		return placed(&ast.IdentExpr{Value: name}, s)
	}
	for _, target := range s.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			temporaries.Exprs = append(temporaries.Exprs, field.Object, field.Key)
			field.Object, field.Key = temporary(), temporary()
		}
	}
	temporaries.Exprs = append(temporaries.Exprs, s.Rhs...)
	var steps []ast.Stmt
	for _, target := range s.Lhs {
		steps = append(steps, r.store(target, temporary()))
	}
	steps = append(steps, temporaries)
	slices.Reverse(steps)
	return placed(&ast.DoBlockStmt{Stmts: steps}, s)
}

func (r *rewriter) store(target, value ast.Expr) ast.Stmt {
	var call ast.Expr
	switch t := target.(type) {
	case *ast.AttrGetExpr:
		call = intrinsic(opSet, t, t.Object, t.Key, single(value))
	case *ast.IdentExpr:
		if slices.Contains(r.locals, t.Value) {
			return storeLocal(t, value)
		}
		call = intrinsic(opSetGlobal, t, r.expr(text(t.Value, t)), single(value))
	default:
		refuse(target, "syntax error near '='")
	}
	return placed(&ast.FuncCallStmt{Expr: call}, target)
}

// storeLocal passes some values through a temporary. A call would be made over
// the locals that follow the last parameter, and "and" could leave the old value.
func storeLocal(local *ast.IdentExpr, value ast.Expr) ast.Stmt {
	store := placed(&ast.AssignStmt{Lhs: []ast.Expr{local}, Rhs: []ast.Expr{value}}, local)
	switch value.(type) {
	case *ast.FuncCallExpr, *ast.LogicalOpExpr:
	default:
		return store
	}
	const name = "(result)"
	store.Rhs[0] = placed(&ast.IdentExpr{Value: name}, local)
	compute := placed(&ast.LocalAssignStmt{Names: []string{name}, Exprs: []ast.Expr{value}}, local)
	return placed(&ast.DoBlockStmt{Stmts: []ast.Stmt{compute, store}}, local)
}

// placed gives a new node the position of an old one.
func placed[Node ast.PositionHolder](node Node, at ast.PositionHolder) Node {
	node.SetLine(at.Line())
	node.SetLastLine(at.LastLine())
	return node
}
