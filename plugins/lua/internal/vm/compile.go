package vm

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

// MaxSource is the length of the longest chunk.
const MaxSource = 4 << 20

// Chunk is compiled code. It never changes.
type Chunk struct {
	proto    *lua.FunctionProto
	upvalues []*lua.Upvalue
}

// Function returns the chunk as a function whose globals are env.
func (c *Chunk) Function(env *lua.LTable) *lua.LFunction {
	return &lua.LFunction{Proto: c.proto, Upvalues: c.upvalues, Env: env}
}

// Compile compiles source text. Error messages start with name.
func Compile(source, name string) (chunk *Chunk, err error) {
	if len(source) > MaxSource {
		return nil, fmt.Errorf("%s: the source is longer than %d bytes", name, MaxSource)
	}
	statements, err := parse.Parse(strings.NewReader(source), name)
	if err != nil {
		return nil, syntaxError(err, source, name)
	}
	defer func() {
		// The rewriter refuses by panicking, and so at times does the compiler.
		if cause := recover(); cause != nil {
			chunk, err = nil, fmt.Errorf("%s:%v", name, cause)
		}
	}()
	functions := intrinsics()
	outer, err := lua.Compile([]ast.Stmt{
		&ast.LocalAssignStmt{Names: slices.Collect(maps.Keys(functions))},
		&ast.ReturnStmt{Exprs: []ast.Expr{rewrite(statements)}},
	}, name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	chunk = &Chunk{proto: outer.FunctionPrototypes[0]}
	trim(chunk.proto)
	for _, name := range chunk.proto.DbgUpvalues {
		upvalue := &lua.Upvalue{}
		upvalue.SetValue(&lua.LFunction{IsG: true, GFunction: functions[name]})
		chunk.upvalues = append(chunk.upvalues, upvalue)
	}
	return chunk, nil
}

// trim frees the 6 KB that the compiler reserves for every function.
func trim(proto *lua.FunctionProto) {
	proto.Code, proto.Constants = slices.Clone(proto.Code), slices.Clone(proto.Constants)
	proto.DbgSourcePositions = slices.Clone(proto.DbgSourcePositions)
	proto.DbgCalls = append([]lua.DbgCall(nil), proto.DbgCalls...)
	for _, inner := range proto.FunctionPrototypes {
		trim(inner)
	}
}

func syntaxError(err error, source, name string) error {
	syntax, ok := errors.AsType[*parse.Error](err)
	if !ok {
		return fmt.Errorf("%s: %w", name, err)
	}
	line, token := syntax.Pos.Line, syntax.Token
	if line == parse.EOF {
		line, token = strings.Count(source, "\n")+1, "<eof>"
	}
	return fmt.Errorf("%s:%d: %s near '%.64s'", name, line, syntax.Message, token)
}
