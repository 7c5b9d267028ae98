package rdb

import "strings"

// Each item in a module value follows a tag that says what it is.
const (
	moduleEnd    = 0
	moduleInt    = 1
	moduleUint   = 2
	moduleFloat  = 3
	moduleDouble = 4
	moduleString = 5
)

// A module id packs nine characters of this alphabet above a 10-bit version.
const moduleAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

// MaxTypeVersion is the highest version of a plugin's type. It fills the low bits of a module's id.
const MaxTypeVersion = 1<<10 - 1

// pluginModule is the id under which all plugins' types are stored. The type's
// name is the value's first item, so it may have any length, and cannot be
// mistaken for a C module's.
var pluginModule = moduleID("troupe-pl")

func moduleID(name string) uint64 {
	var id uint64
	for i := range len(name) {
		id = id<<6 | uint64(strings.IndexByte(moduleAlphabet, name[i]))
	}
	return id << 10
}

func moduleName(id uint64) string {
	var name [9]byte
	for i := range name {
		name[i] = moduleAlphabet[id>>(58-6*i)&63]
	}
	return string(name[:])
}

// expect reads the tag that precedes each item of a module value.
func (v *Value) expect(tag byte) {
	v.touched = true
	if v.kind == Module && !v.in.skips(tag) && v.in.length() != uint64(tag) {
		v.in.failf("the value does not have the layout that type %q reads", v.typeName)
	}
}

func (v *Value) beginModule() {
	id := v.in.length()
	if v.typeVersion = int(id & MaxTypeVersion); id&^MaxTypeVersion != pluginModule {
		v.in.failf("its type belongs to the module %q, and modules are not supported", moduleName(id))
		return
	}
	v.expect(moduleString)
	if name := v.in.text(&v.buffer); string(name) != v.typeName {
		v.typeName = string(name)
	}
	v.touched = false
}

func (v *Value) skipModule() {
	for v.in.err == nil {
		switch tag := v.in.length(); tag {
		case moduleEnd:
			return
		case moduleInt, moduleUint:
			v.in.length()
		case moduleFloat:
			v.in.take(4)
		case moduleDouble:
			v.in.take(8)
		case moduleString:
			v.in.text(&v.buffer)
		default:
			v.in.failf("unknown item %d in a module value", tag)
		}
	}
}
