// Package extlib has the libraries that Redis adds to Lua: cjson, cmsgpack,
// struct and bit.
package extlib

import "github.com/troupekv/troupe/plugins/lua/internal/vm"

// maxNesting bounds how deep a decoder or an encoder recurses, whatever a script asks for.
const maxNesting = 4000

// Open adds the libraries to a machine's globals. Call reset before each script.
func Open(m *vm.Machine) (reset func()) {
	L := m.State()
	json := newJSON(L)
	m.Globals.RawSetString("cjson", json.library(L))
	m.Globals.RawSetString("cmsgpack", openMsgpack(L))
	m.Globals.RawSetString("struct", openStruct(L))
	m.Globals.RawSetString("bit", openBit(L))
	return json.reset
}
