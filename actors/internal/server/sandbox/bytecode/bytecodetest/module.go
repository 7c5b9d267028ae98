// Package bytecodetest makes modules of one function, for tests of what rewrites them.
package bytecodetest

import (
	"context"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"
)

func sized(body ...byte) []byte { return append(binary.AppendUvarint(nil, uint64(len(body))), body...) }

func section(id byte, body ...byte) []byte { return append([]byte{id}, sized(body...)...) }

// Module imports h.t as function 0, and has a page of memory and the global g, which starts at 32. It exports as r
// function 1, which has the given code. That takes an i32, has one more as local 1, and has locals 2 to 4 of the type i64.
func Module(code ...byte) []byte {
	body := sized(slices.Concat([]byte{2, 1, 0x7f, 3, 0x7e}, code, []byte{0x0b})...)
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"),
		section(1, 2, 0x60, 0, 1, 0x7f, 0x60, 1, 0x7f, 0), section(2, 1, 1, 'h', 1, 't', 0, 0), section(3, 1, 1), section(5, 1, 0, 1),
		section(6, 1, 0x7f, 1, 0x41, 32, 0x0b), section(7, 2, 1, 'r', 0, 1, 1, 'g', 3, 0), section(10, append([]byte{1}, body...)...))
}

// Runtime returns one that has h.t, until the test ends.
func Runtime(t *testing.T, imported func() int32) wazero.Runtime {
	runtime := wazero.NewRuntime(t.Context())
	t.Cleanup(func() { require.NoError(t, runtime.Close(context.Background())) })
	_, err := runtime.NewHostModuleBuilder("h").NewFunctionBuilder().WithFunc(imported).Export("t").Instantiate(t.Context())
	require.NoError(t, err)
	return runtime
}
