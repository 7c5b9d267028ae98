package meter_test

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tetratelabs/wazero"

	"github.com/troupekv/troupe/actors/internal/server/sandbox/meter"
)

func section(id byte, body ...byte) []byte {
	return append(binary.AppendUvarint([]byte{id}, uint64(len(body))), body...)
}

// module imports h.t as function 0, has a page of memory and one global, and exports as r function 1, which has the given code.
func module(code ...byte) []byte {
	body := slices.Concat([]byte{0}, code, []byte{0x0b})
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"),
		section(1, 2, 0x60, 0, 1, 0x7f, 0x60, 0, 0), section(2, 1, 1, 'h', 1, 't', 0, 0), section(3, 1, 1), section(5, 1, 0, 1),
		section(6, 1, 0x7f, 1, 0x41, 0, 0x0b), section(7, 1, 1, 'r', 0, 1), section(10, append([]byte{1, byte(len(body))}, body...)...))
}

var errTimeUp = errors.New("the time is up")

// run gives a module 100 units of fuel three times.
func run(t *testing.T, code ...byte) error {
	metered, err := meter.Add(module(code...), "h", "t")
	require.NoError(t, err)
	runtime, ticks := wazero.NewRuntime(t.Context()), 0
	defer runtime.Close(t.Context())
	_, err = runtime.NewHostModuleBuilder("h").NewFunctionBuilder().WithFunc(func(context.Context) int32 {
		if ticks++; ticks > 3 {
			panic(errTimeUp)
		}
		return 100
	}).Export("t").Instantiate(t.Context())
	require.NoError(t, err)
	instance, err := runtime.Instantiate(t.Context(), metered)
	require.NoError(t, err)
	_, err = instance.ExportedFunction("r").Call(t.Context())
	return err
}

func TestEveryWayToTakeLongUsesFuel(t *testing.T) {
	fill := func(length ...byte) []byte {
		return slices.Concat([]byte{0x41, 0, 0x41, 7, 0x41}, length, []byte{0xfc, 11, 0})
	}
	require.NoError(t, run(t, slices.Repeat(fill(1), 4)...))
	for name, code := range map[string][]byte{
		"a loop": {0x03, 0x40, 0x0c, 0, 0x0b}, "a loop in a block": {0x02, 0x40, 0x03, 0x40, 0x10, 1, 0x0b, 0x0b}, "recursion": {0x10, 1}, "long copies": slices.Repeat(fill(0x80, 0x80, 2), 4),
	} {
		require.ErrorIs(t, run(t, code...), errTimeUp, name)
	}
}

func TestWhatCouldGetAroundTheMeterIsRefused(t *testing.T) {
	for want, code := range map[string][]byte{
		"a global that it does not have": {0x41, 9, 0x24, 1}, "unsupported instruction 0xfc 17": {0xfc, 17, 0}, "unsupported instruction 0xfd": {0xfd, 0},
	} {
		_, err := meter.Add(module(code...), "h", "t")
		require.ErrorContains(t, err, want)
	}
	_, err := meter.Add(module(), "h", "other")
	require.ErrorContains(t, err, "lacks the import")
}

func TestADamagedModuleIsNoReasonToPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		damaged := module(0x03, 0x40, 0x41, 0, 0x0e, 1, 0, 0, 0x0b)
		damaged[random.IntN(len(damaged))] = byte(random.Uint32())
		require.NotPanics(t, func() { _, _ = meter.Add(damaged[:1+random.IntN(len(damaged))], "h", "t") })
	}
}

// jumpy returns a function as Go's compiler would write it, whose blocks add to global 0 and jump at random.
func jumpy(random *rand.Rand) []byte {
	const blocks = 6
	code := slices.Concat([]byte{0x03, 0x40}, slices.Repeat([]byte{0x02, 0x40}, blocks), []byte{0x20, 0, 0x0e, blocks})
	for range blocks + 1 {
		code = append(code, byte(random.IntN(blocks)))
	}
	for block := range byte(blocks) {
		toLoop := blocks - 1 - block
		// The global keeps the path so far, and the function returns when that is long or by chance.
		code = append(code, 0x0b, 0x23, 0, 0x41, 7, 0x6c, 0x41, block+1, 0x6a, 0x24, 0, 0x23, 0, 0x41, 0x80, 0x80, 0x80, 0x10, 0x4b, 0x04, 0x40, 0x0f, 0x0b)
		switch to := byte(random.IntN(blocks+4)-1) & 0x7f; random.IntN(3) {
		case 0:
			code = append(code, 0x41, to, 0x21, 0, 0x0c, toLoop)
		case 1:
			code = append(code, 0x23, 0, 0x41, 1, 0x71, 0x04, 0x40, 0x41, to, 0x21, 0, 0x0c, toLoop+1, 0x0b)
		}
	}
	return append(code, 0x0b, 0x0b)
}

func TestShortenedJumpsTakeTheSamePath(t *testing.T) {
	runtime := wazero.NewRuntime(t.Context())
	defer runtime.Close(t.Context())
	_, err := runtime.NewHostModuleBuilder("h").NewFunctionBuilder().WithFunc(func() int32 { return 100 }).Export("t").Instantiate(t.Context())
	require.NoError(t, err)
	path := func(module []byte, start uint64) uint64 {
		instance, err := runtime.Instantiate(t.Context(), module)
		require.NoError(t, err)
		defer instance.Close(t.Context())
		_, err = instance.ExportedFunction("r").Call(t.Context(), start)
		require.NoError(t, err)
		return instance.ExportedGlobal("g").Get()
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		body := append([]byte{0}, jumpy(random)...)
		code := append(binary.AppendUvarint([]byte{1}, uint64(len(body))), body...)
		plain := slices.Concat([]byte("\x00asm\x01\x00\x00\x00"),
			section(1, 2, 0x60, 0, 1, 0x7f, 0x60, 1, 0x7f, 0), section(2, 1, 1, 'h', 1, 't', 0, 0), section(3, 1, 1),
			section(6, 1, 0x7f, 1, 0x41, 0, 0x0b), section(7, 2, 1, 'r', 0, 1, 1, 'g', 3, 0), section(10, code...))
		metered, err := meter.Add(plain, "h", "t")
		require.NoError(t, err)
		start := random.Uint64N(3)
		require.Equal(t, path(plain, start), path(metered, start))
	}
}
