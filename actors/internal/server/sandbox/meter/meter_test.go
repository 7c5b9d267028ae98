package meter_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/server/sandbox/bytecode"
	"github.com/troupekv/troupe/actors/internal/server/sandbox/bytecode/bytecodetest"
	"github.com/troupekv/troupe/actors/internal/server/sandbox/meter"
)

func metered(binary []byte, tick string) ([]byte, error) {
	module, err := bytecode.Parse(binary)
	if err != nil {
		return nil, err
	}
	fuel, err := meter.New(module, "h", tick)
	if err != nil {
		return nil, err
	}
	err = module.Edit(fuel.Add)
	return module.Encode(), err
}

var errTimeUp = errors.New("the time is up")

// run gives a module 100 units of fuel three times.
func run(t *testing.T, code ...byte) error {
	binary, err := metered(bytecodetest.Module(code...), "t")
	require.NoError(t, err)
	ticks := 0
	instance, err := bytecodetest.Runtime(t, func() int32 {
		if ticks++; ticks > 3 {
			panic(errTimeUp)
		}
		return 100
	}).Instantiate(t.Context(), binary)
	require.NoError(t, err)
	_, err = instance.ExportedFunction("r").Call(t.Context(), 0)
	return err
}

func TestEveryWayToTakeLongUsesFuel(t *testing.T) {
	fill := func(length ...byte) []byte {
		return slices.Concat([]byte{0x41, 0, 0x41, 7, 0x41}, length, []byte{0xfc, 11, 0})
	}
	require.NoError(t, run(t, slices.Repeat(fill(1), 4)...))
	long := slices.Repeat([]byte{0x01}, 1<<20)
	require.NoError(t, run(t, slices.Concat([]byte{0x41, 1, 0x0d, 0}, long)...))
	for name, code := range map[string][]byte{
		"a loop":              {0x03, 0x40, 0x0c, 0, 0x0b},
		"recursion":           {0x41, 0, 0x10, 1},
		"recursion in a loop": {0x23, 0, 0x21, 1, 0x02, 0x40, 0x03, 0x40, 0x41, 0, 0x10, 1, 0x0b, 0x0b},
		"long code":           long,
		"long code in pieces": slices.Repeat(slices.Concat([]byte{0x02, 0x40}, long[:1000], []byte{0x41, 1, 0x0d, 0}, long[:1100], []byte{0x0b}), 1000),
		"long copies":         slices.Repeat(fill(0x80, 0x80, 2), 4),
	} {
		require.ErrorIs(t, run(t, code...), errTimeUp, name)
	}
}

func TestWhatCouldGetAroundTheMeterIsRefused(t *testing.T) {
	for want, code := range map[string][]byte{
		"a global that it does not have": {0x41, 9, 0x24, 1},
		"unsupported instruction 0xfc11": {0xfc, 17, 0},
		"unsupported instruction 0xfd":   {0xfd, 0},
		"a second memory":                {0x3f, 1},
		"branches out of a function":     {0x0c, 1},
		"goes on after its end":          {0x0b, 0x03, 0x40, 0x0c, 0, 0x0b},
	} {
		_, err := metered(bytecodetest.Module(code...), "t")
		require.ErrorContains(t, err, want)
	}
	_, err := metered(bytecodetest.Module(), "other")
	require.ErrorContains(t, err, "lacks the import")
}

func TestADamagedModuleIsNoReasonToPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		damaged := bytecodetest.Module(0x03, 0x40, 0x41, 0, 0x0e, 1, 0, 0, 0x0b)
		damaged[random.IntN(len(damaged))] = byte(random.Uint32())
		require.NotPanics(t, func() { _, _ = metered(damaged[:len(damaged)-random.IntN(2)*random.IntN(len(damaged))], "t") })
	}
}
