// Package syntax reads Lua 5.1 into a tree in which every name is resolved.
//
// The tree's depth is bounded, except along the left operands of a chain such
// as a+b+c or a.b().c, which may be as long as the source. See [Left].
package syntax

import "fmt"

// Error is a mistake in the source.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%d: %s", e.Line, e.Message) }

// Variable is a local variable or a parameter.
type Variable struct {
	Name  string
	Owner *Function
	// Captured tells that an inner function uses it.
	Captured, Used bool
}

// Expr is an expression.
type Expr interface{ expr() }

type (
	// Nil is the literal nil.
	Nil struct{}
	// Bool is true or false.
	Bool bool
	// Number is a numeral.
	Number float64
	// String is a string literal, without its escapes.
	String string
	// Vararg is "...".
	Vararg struct{}
	// Local names a variable of this function or of one around it.
	Local struct{ *Variable }
	// Global names a field of the function's environment.
	Global struct {
		Name string
		Line int
	}
	// Index is Object[Key].
	Index struct {
		Object, Key Expr
		Line        int
	}
	// Call calls Callee, or its Method if that is not empty.
	Call struct {
		Callee Expr
		Method string
		Args   []Expr
		Line   int
	}
	// Paren is an expression in parentheses, which has exactly one value.
	Paren struct{ Inner Expr }
	// Unary is "-", "not" or "#".
	Unary struct {
		Op      string
		Operand Expr
		Line    int
	}
	// Binary is any operator of two operands but "..".
	Binary struct {
		Op          string
		Left, Right Expr
		Line        int
	}
	// Concat is two or more operands with ".." between them.
	Concat struct {
		Operands []Expr
		Line     int
	}
	// Table is a table constructor.
	Table struct{ Fields []Field }
	// Function is a function's definition.
	Function struct {
		Params   []*Variable
		Variadic bool
		// Arg is the implicit variable "arg" of a variadic function. It holds the
		// extra arguments unless the function UsesVararg.
		Arg        *Variable
		UsesVararg bool
		Body       []Stmt
		Line       int
	}
)

// Field is an item of a table constructor. A positional one has no Key.
type Field struct {
	Key, Value Expr
	Line       int
}

func (Nil) expr()       {}
func (Bool) expr()      {}
func (Number) expr()    {}
func (String) expr()    {}
func (Vararg) expr()    {}
func (Local) expr()     {}
func (*Global) expr()   {}
func (*Index) expr()    {}
func (*Call) expr()     {}
func (*Paren) expr()    {}
func (*Unary) expr()    {}
func (*Binary) expr()   {}
func (*Concat) expr()   {}
func (*Table) expr()    {}
func (*Function) expr() {}

// Left returns the operand that e continues as a link of a chain, or nil.
func Left(e Expr) Expr {
	switch e := e.(type) {
	case *Binary:
		return e.Left
	case *Index:
		return e.Object
	case *Call:
		return e.Callee
	}
	return nil
}

// IsMultiple reports whether e, at the end of a list, has any number of values.
func IsMultiple(e Expr) bool {
	switch e.(type) {
	case *Call, Vararg:
		return true
	}
	return false
}

// Stmt is a statement. A *Call is one too.
type Stmt interface{ stmt() }

type (
	// Declare is a local statement.
	Declare struct {
		Variables []*Variable
		Values    []Expr
	}
	// DeclareFunction is "local function", whose variable is visible in its body.
	DeclareFunction struct {
		Variable *Variable
		Function *Function
	}
	// Assign is an assignment, or a function statement.
	Assign struct {
		Targets, Values []Expr
		Line            int
	}
	// Do is a block of its own.
	Do struct{ Body []Stmt }
	// If has a branch for "if" and for each "elseif".
	If struct {
		Branches []Branch
		Else     []Stmt
	}
	// While is a while loop.
	While Branch
	// Repeat is a repeat loop, whose condition sees the body's variables.
	Repeat Branch
	// NumericFor is a loop over numbers.
	NumericFor struct {
		Variable           *Variable
		Start, Limit, Step Expr
		Body               []Stmt
		Line, DoLine       int
	}
	// GenericFor is a loop over an iterator.
	GenericFor struct {
		Variables []*Variable
		Values    []Expr
		Body      []Stmt
		Line      int
	}
	// Return is a return statement.
	Return struct{ Values []Expr }
	// Break leaves the innermost loop.
	Break struct{}
)

// Branch is a condition and the block that depends on it.
type Branch struct {
	Condition Expr
	Body      []Stmt
	Line      int
}

func (*Call) stmt()            {}
func (*Declare) stmt()         {}
func (*DeclareFunction) stmt() {}
func (*Assign) stmt()          {}
func (*Do) stmt()              {}
func (*If) stmt()              {}
func (*While) stmt()           {}
func (*Repeat) stmt()          {}
func (*NumericFor) stmt()      {}
func (*GenericFor) stmt()      {}
func (*Return) stmt()          {}
func (Break) stmt()            {}
