package vm

import (
	"math"
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// The compiler numbers a constructor's batches of fields in nine bits.
const maxFieldBatches = 511

func (r *rewriter) exprs(exprs []ast.Expr) {
	for i, expr := range exprs {
		exprs[i] = r.expr(expr)
	}
}

func (r *rewriter) expr(expr ast.Expr) ast.Expr {
	if expr == nil {
		return nil
	}
	r.enter(expr)
	defer r.leave()
	switch e := expr.(type) {
	case *ast.StringExpr:
		r.constant(e, e.Value)
	case *ast.IdentExpr:
		r.constant(e, e.Value)
	case *ast.NumberExpr:
		r.constant(e, e.Value)
		return number(e)
	case *ast.Comma3Expr:
		r.function.usesVararg = true
	case *ast.AttrGetExpr:
		e.Object, e.Key = r.expr(e.Object), r.expr(e.Key)
		if maybeSparse(e.Key) {
			return intrinsic(opGet, e, e.Object, single(e.Key))
		}
	case *ast.FuncCallExpr:
		r.constant(e, e.Method)
		e.Func, e.Receiver = r.expr(e.Func), r.expr(e.Receiver)
		r.exprs(e.Args)
	case *ast.StringConcatOpExpr:
		return r.concatenation(e)
	case *ast.TableExpr:
		return r.constructor(e)
	case *ast.FunctionExpr:
		r.closure(e)
	default:
		r.operands(expr)
	}
	return expr
}

func (r *rewriter) operands(expr ast.Expr) {
	switch e := expr.(type) {
	case *ast.LogicalOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
	case *ast.RelationalOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
	case *ast.ArithmeticOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
	case *ast.UnaryMinusOpExpr:
		e.Expr = r.expr(e.Expr)
	case *ast.UnaryNotOpExpr:
		e.Expr = r.expr(e.Expr)
	case *ast.UnaryLenOpExpr:
		e.Expr = r.expr(e.Expr)
	}
}

func (r *rewriter) constant(at ast.Expr, value string) {
	r.function.constants[value] = struct{}{}
	if r.constantScans += len(r.function.constants); r.constantScans > maxConstantScans {
		refuse(at, "too many constants")
	}
}

func (r *rewriter) closure(e *ast.FunctionExpr) {
	r.closures++
	outer := r.function
	r.function = functionState{constants: map[string]struct{}{}}
	locals := slices.Clone(e.ParList.Names)
	if e.ParList.HasVargs {
		locals = append(locals, "arg")
	}
	r.block(e.Stmts, locals...)
	r.function = outer
}

func (r *rewriter) concatenation(e *ast.StringConcatOpExpr) ast.Expr {
	var operands []ast.Expr
	rest := ast.Expr(e)
	for link, ok := e, true; ok; link, ok = rest.(*ast.StringConcatOpExpr) {
		operands, rest = append(operands, link.Lhs), link.Rhs
	}
	operands = append(operands, single(rest))
	r.exprs(operands)
	return intrinsic(opConcat, e, operands...)
}

func (r *rewriter) constructor(e *ast.TableExpr) ast.Expr {
	var keyed, positional []*ast.Field
	sparse := false
	for i, field := range e.Fields {
		field.Key, field.Value = r.expr(field.Key), r.expr(field.Value)
		if field.Key != nil || i < len(e.Fields)-1 {
			single(field.Value)
		}
		if field.Key == nil {
			positional = append(positional, field)
			continue
		}
		if maybeSparse(field.Key) {
			field.Key, sparse = intrinsic(opFieldKey, field.Key, single(field.Key)), true
		}
		keyed = append(keyed, field)
	}
	if len(positional) > maxFieldBatches*lua.FieldsPerFlush {
		refuse(e, "too many items in a table constructor")
	}
	var rest []ast.Expr
	// The compiler mishandles a key or a call that follows a full batch.
	if last := len(positional) - 1; last+1 >= lua.FieldsPerFlush {
		if isMultiple(positional[last].Value) {
			rest, positional = []ast.Expr{positional[last].Value}, positional[:last]
		}
		e.Fields = slices.Concat(keyed, positional)
	}
	if !sparse && rest == nil {
		return e
	}
	count := placed(&ast.NumberExpr{Value: strconv.Itoa(len(positional))}, e)
	return intrinsic(opFinish, e, append([]ast.Expr{e, count}, rest...)...)
}

// number respells a literal, since gopher-lua reads 0010 as octal and 1e999 as NaN.
func number(e *ast.NumberExpr) ast.Expr {
	f, ok := ParseNumber(e.Value)
	if !ok {
		refuse(e, "malformed number near '"+e.Value+"'")
	}
	if math.IsInf(f, 0) {
		return placed(&ast.ArithmeticOpExpr{Operator: "/", Lhs: &ast.NumberExpr{Value: "1"}, Rhs: &ast.NumberExpr{Value: "0"}}, e)
	}
	e.Value = strconv.FormatFloat(f, 'g', -1, 64)
	return e
}

func maybeSparse(key ast.Expr) bool {
	switch k := key.(type) {
	case *ast.StringExpr:
		return false
	case *ast.NumberExpr:
		f, _ := ParseNumber(k.Value)
		return f > denseKeys
	}
	return true
}

func intrinsic(name string, at ast.PositionHolder, args ...ast.Expr) ast.Expr {
	return placed(&ast.FuncCallExpr{Func: placed(&ast.IdentExpr{Value: name}, at), Args: args, AdjustRet: true}, at)
}

func text(value string, at ast.PositionHolder) ast.Expr {
	return placed(&ast.StringExpr{Value: value}, at)
}

func isMultiple(expr ast.Expr) bool {
	switch e := expr.(type) {
	case *ast.FuncCallExpr:
		return !e.AdjustRet
	case *ast.Comma3Expr:
		return !e.AdjustRet
	}
	return false
}

// single puts an expression in parentheses, so that it has exactly one value.
func single(expr ast.Expr) ast.Expr {
	switch e := expr.(type) {
	case *ast.FuncCallExpr:
		e.AdjustRet = true
	case *ast.Comma3Expr:
		e.AdjustRet = true
	}
	return expr
}
