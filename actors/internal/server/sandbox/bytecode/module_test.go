package bytecode_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/server/sandbox/bytecode"
	"github.com/troupekv/troupe/actors/internal/server/sandbox/bytecode/bytecodetest"
)

func read(binary []byte) error {
	module, err := bytecode.Parse(binary)
	if err != nil {
		return err
	}
	return module.Edit(func(*bytecode.Function) error { return nil })
}

// withSection returns a sound module with one section replaced or added.
func withSection(t *testing.T, id byte, body ...[]byte) []byte {
	module, err := bytecode.Parse(bytecodetest.Module())
	require.NoError(t, err)
	whole := bytes.Join(body, nil)
	if _, has := module.Sections[id]; !has {
		return slices.Concat(module.Encode(), []byte{id, byte(len(whole))}, whole)
	}
	module.Sections[id] = whole
	return module.Encode()
}

// The runtime allocates what a length claims before it reads on, and a lack of memory ends a process.
func TestALengthThatAModuleDoesNotBearOutIsRefused(t *testing.T) {
	huge, segment := []byte{0xff, 0xff, 0xff, 0xff, 0x0f}, []byte{1, 0, 0x41, 0, 0x0b}
	for _, id := range []byte{1, 2, 3, 4, 5, 6, 7, 9, 10, 11} {
		assert.Error(t, read(withSection(t, id, huge, []byte{1})), "the items of section %d", id)
	}
	for name, module := range map[string][]byte{
		"an export's name": withSection(t, 7, []byte{1}, huge),
		"elements":         withSection(t, 9, segment, huge),
		"data":             withSection(t, 11, segment, huge),
		"locals":           withSection(t, 10, []byte{1, 8, 1}, huge, []byte{bytecode.I64, 0x0b}),
	} {
		assert.Error(t, read(module), name)
	}
	assert.NoError(t, read(withSection(t, 9, segment, []byte{1, 1})))
	assert.NoError(t, read(withSection(t, 11, segment, []byte{1, 'x'})))
}

// The runtime reads further bytes after these, and so would see another module than the one that was checked.
func TestTypesOfSeveralBytesAreRefused(t *testing.T) {
	const reference, group = 0x63, 0x4e
	for name, module := range map[string][]byte{
		"a local":     withSection(t, 10, []byte{1, 5, 1, 1, reference, 0, 0x0b}),
		"a block":     bytecodetest.Module(0x02, reference, 0, 0x0b),
		"a parameter": withSection(t, 1, []byte{2, 0x60, 0, 0, 0x60, 1, reference, 0}),
		"a group":     withSection(t, 1, []byte{2, 0x60, 0, 0, group, 0, 0}),
		"a table":     withSection(t, 4, []byte{1, reference, 0x70, 0, 1}),
		"a global":    withSection(t, 6, []byte{1, reference, 0, 0x41, 0, 0x0b}),
	} {
		assert.Error(t, read(module), name)
	}
}
