// Package extlib has the libraries that Redis adds to Lua: cjson, cmsgpack,
// struct and bit.
package extlib

import "github.com/troupekv/troupe/plugins/lua/internal/vm"

// maxNesting bounds how deep a decoder or an encoder recurses, whatever a script asks for.
const maxNesting = 4000

// Open adds the libraries to a machine's globals. Call reset before each script.
func Open(m *vm.Machine) (reset func()) {
	th := m.Main()
	json := newJSON()
	for name, library := range map[string]*vm.Table{
		"cjson": json.library(th), "cmsgpack": openMsgpack(th), "struct": openStruct(th), "bit": openBit(th),
	} {
		m.Globals.SetField(th, name, library.Value())
	}
	return json.reset
}
