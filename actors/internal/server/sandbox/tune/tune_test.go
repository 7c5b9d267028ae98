package tune_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/troupekv/troupe/actors/internal/server/sandbox/bytecode"
	"github.com/troupekv/troupe/actors/internal/server/sandbox/bytecode/bytecodetest"
	"github.com/troupekv/troupe/actors/internal/server/sandbox/tune"
)

func tuned(t *testing.T, binary []byte) []byte {
	module, err := bytecode.Parse(binary)
	require.NoError(t, err)
	require.NoError(t, module.Edit(func(f *bytecode.Function) error {
		tune.Function(f)
		return nil
	}))
	return module.Encode()
}

func TestATunedProgramPrintsWhatTheNativeOneDoes(t *testing.T) {
	want, err := exec.Command("go", "run", "./testdata/workout").Output()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "workout.wasm")
	build := exec.Command("go", "build", "-o", path, "./testdata/workout")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	binary, err := os.ReadFile(path)
	require.NoError(t, err)

	runtime := wazero.NewRuntime(t.Context())
	defer runtime.Close(t.Context())
	wasi_snapshot_preview1.MustInstantiate(t.Context(), runtime)
	var got bytes.Buffer
	_, err = runtime.InstantiateWithConfig(t.Context(), tuned(t, binary), wazero.NewModuleConfig().WithStdout(&got).WithStderr(&got))
	require.NoError(t, err, "%s", &got)
	require.Equal(t, string(want), got.String())
}

// writer makes random code in the manner of Go's compiler. Local 1 is the stack pointer, and 2 to 4 are pointers.
// All that it stores are addresses below 256, so every load and store is within the memory.
type writer struct{ *rand.Rand }

func (w writer) pointer() byte { return byte(2 + w.IntN(3)) }
func (w writer) offset() byte  { return byte(8 * w.IntN(4)) }

// number leaves an i64.
func (w writer) number(depth int) []byte {
	switch w.IntN(min(4, depth+2)) {
	case 0:
		return []byte{0x42, w.offset() * 2}
	case 1:
		return []byte{0x20, w.pointer()}
	}
	return append(w.address(depth-1), 0x29, 0, w.offset())
}

// address leaves an i32.
func (w writer) address(depth int) []byte {
	switch w.IntN(4) {
	case 0:
		return []byte{0x20, 1}
	case 1:
		return []byte{0x20, 1, 0x41, 8, 0x6b}
	case 2:
		return append(w.number(depth), 0x42, w.offset(), 0x7c, 0xa7)
	}
	return append(w.number(depth), 0xa7)
}

func (w writer) statement() []byte {
	switch w.IntN(8) {
	case 0, 1:
		return append(w.number(2), 0x21, w.pointer())
	case 2:
		return slices.Concat(w.address(1), w.address(1), []byte{0x41, 16 + w.offset(), 0xfc, 10, 0, 0})
	case 3:
		return slices.Concat(w.address(1), []byte{0x41, 0, 0x41, 16 + byte(w.IntN(9)), 0xfc, 11, 0})
	case 4:
		return slices.Concat(w.address(2), w.number(2), []byte{0x3c, 0, w.offset()})
	}
	return slices.Concat(w.address(2), w.number(2), []byte{0x37, 0, w.offset()})
}

func (w writer) condition() []byte {
	test := append(w.number(1), 0x50)
	if w.IntN(4) > 0 {
		test = slices.Concat(w.number(1), w.number(1), []byte{0x51 + byte(w.IntN(10))})
	}
	return append(test, slices.Repeat([]byte{0x45}, w.IntN(3))...)
}

// function is a row of pieces that jump at random. Global 0 keeps the path so far, and the function returns when that is long.
func (w writer) function() []byte {
	const pieces = 6
	code := slices.Concat([]byte{0x23, 0, 0x21, 1, 0x03, 0x40}, slices.Repeat([]byte{0x02, 0x40}, pieces), []byte{0x20, 0, 0x0e, pieces, 0})
	for range pieces {
		code = append(code, byte(w.IntN(pieces)))
	}
	for piece := range byte(pieces) {
		code = append(code, 0x0b, 0x23, 0, 0x41, 7, 0x6c, 0x41, piece+1, 0x6a, 0x24, 0, 0x23, 0, 0x41, 0x80, 0x80, 0x80, 0x80, 1, 0x4b, 0x04, 0x40, 0x0f, 0x0b)
		for range 6 {
			code = append(code, w.statement()...)
		}
		switch to, toLoop := byte(w.IntN(pieces+4)-1)&0x7f, pieces-1-piece; w.IntN(4) {
		case 0:
			code = append(code, 0x41, to, 0x21, 0, 0x0c, toLoop)
		case 1, 2:
			code = append(append(code, w.condition()...), 0x04, 0x40, 0x41, to, 0x21, 0, 0x0c, toLoop+1, 0x0b)
		}
	}
	return append(code, 0x0b)
}

func TestRandomCodeTakesTheSamePathAndLeavesTheSameMemory(t *testing.T) {
	runtime := bytecodetest.Runtime(t, func() int32 { return 0 })
	run := func(module []byte) (path uint64, memory []byte) {
		instance, err := runtime.Instantiate(t.Context(), module)
		require.NoError(t, err)
		defer instance.Close(t.Context())
		memory, _ = instance.Memory().Read(0, 512)
		for at := 0; at < len(memory); at += 8 {
			memory[at] = byte(at*5) &^ 0x80
		}
		_, err = instance.ExportedFunction("r").Call(t.Context(), 0)
		require.NoError(t, err)
		return instance.ExportedGlobal("g").Get(), slices.Clone(memory)
	}
	for seed := range uint64(300) {
		plain := bytecodetest.Module(writer{rand.New(rand.NewPCG(seed, 0))}.function()...)
		wantPath, wantMemory := run(plain)
		path, memory := run(tuned(t, plain))
		require.Equal(t, wantPath, path, "seed %d", seed)
		require.Equal(t, wantMemory, memory, "seed %d", seed)
	}
}

func TestALoadThatIsJumpedOverMayLieBeyondTheMemory(t *testing.T) {
	const lastWord = 0xfff8
	load := func(offset byte) []byte { return []byte{0x20, 2, 0xa7, 0x29, 0, offset, 0x21, 3} }
	code := slices.Concat([]byte{0x23, 0, 0x21, 1, 0x42, lastWord&0x7f | 0x80, lastWord>>7&0x7f | 0x80, lastWord >> 14, 0x21, 2},
		load(0), []byte{0x20, 0, 0x04, 0x40, 0x0f, 0x0b}, load(8))
	runtime := bytecodetest.Runtime(t, func() int32 { return 0 })
	instance, err := runtime.Instantiate(t.Context(), tuned(t, bytecodetest.Module(code...)))
	require.NoError(t, err)
	_, err = instance.ExportedFunction("r").Call(t.Context(), 1)
	require.NoError(t, err)
	_, err = instance.ExportedFunction("r").Call(t.Context(), 0)
	require.ErrorContains(t, err, "out of bounds")
}

func TestADamagedModuleIsNoReasonToPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		damaged := bytecodetest.Module(writer{random}.function()...)
		damaged[random.IntN(min(len(damaged), 40+random.IntN(2000)))] = byte(random.Uint32())
		require.NotPanics(t, func() {
			if module, err := bytecode.Parse(damaged); err == nil {
				_ = module.Edit(func(f *bytecode.Function) error {
					tune.Function(f)
					return nil
				})
			}
		})
	}
}

func TestAFunctionGrowsOnlySoMuch(t *testing.T) {
	for _, bulk := range [][]byte{{0x20, 1, 0x41, 0, 0x41, 0xc0, 1, 0xfc, 11, 0}, {0x20, 1, 0x20, 1, 0x41, 0xc0, 1, 0xfc, 10, 0, 0}} {
		plain := bytecodetest.Module(slices.Concat([]byte{0x23, 0, 0x21, 1}, slices.Repeat(bulk, 1000))...)
		require.Less(t, len(tuned(t, plain)), 8*len(plain))
	}
}
