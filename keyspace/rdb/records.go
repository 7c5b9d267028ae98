package rdb

import (
	"encoding/binary"
	"fmt"
)

// A file is a Header, Aux fields, Functions, a Database with its keys, and a Footer.

// Header begins a file.
func (e *Encoder) Header() {
	if e.version == VersionValkey {
		e.buf = fmt.Appendf(e.buf, "VALKEY%03d", e.version)
	} else {
		e.buf = fmt.Appendf(e.buf, "REDIS%04d", e.version)
	}
}

// Aux writes a named fact about the file. Readers ignore those they do not know.
func (e *Encoder) Aux(name, value string) {
	e.buf = append(e.buf, opAux)
	e.Text(name)
	e.Text(value)
}

// Function writes the source of a function library, in a file or before Seal.
func (e *Encoder) Function(source []byte) {
	e.buf = append(e.buf, opFunction)
	e.Bytes(source)
}

// Database begins database 0. The counts only help a reader to size its tables.
func (e *Encoder) Database(keys, expiring int) {
	e.buf = append(e.buf, opSelect, 0, opSizes)
	e.Len(keys)
	e.Len(expiring)
}

// Select has the keys that follow belong to a database. A file may return to one any number of times.
func (e *Encoder) Select(database int) {
	e.buf = append(e.buf, opSelect)
	e.Len(database)
}

// Idle writes for how many seconds the next key has been unused. It follows Expiry.
func (e *Encoder) Idle(seconds int64) {
	e.buf = append(e.buf, opIdle)
	e.Int(seconds)
}

// Frequency writes the next key's access counter. It follows Expiry.
func (e *Encoder) Frequency(counter uint8) { e.buf = append(e.buf, opFrequency, counter) }

// Expiry writes the Unix time in milliseconds at which the next key expires. 0 writes nothing.
func (e *Encoder) Expiry(at int64) {
	if at != 0 {
		e.buf = append(e.buf, opExpireMillis)
		e.Millis(at)
	}
}

// BeginKey begins a key in a file. Its body and EndValue follow. typeName matters only for a Module.
func (e *Encoder) BeginKey(key []byte, kind Kind, typeName string) {
	e.buf = append(e.buf, e.typeByte(kind))
	e.Bytes(key)
	e.beginBody(kind, typeName)
}

// BeginPayload begins a DUMP payload in an empty encoder. The body, EndValue and Seal follow.
func (e *Encoder) BeginPayload(kind Kind, typeName string) {
	e.buf = append(e.buf, e.typeByte(kind))
	e.beginBody(kind, typeName)
}

func (e *Encoder) typeByte(kind Kind) byte {
	if kind == Stream && e.version < Version11 {
		return typeStream2
	}
	if kind == TimedHash && e.version == VersionValkey {
		return typeHashTimedValkey
	}
	return [...]byte{typeString, typeList, typeSet, typeSortedSet, typeHash, typeStream3, typeModule, typeHashTimed, typeStream5}[kind]
}

func (e *Encoder) beginBody(kind Kind, typeName string) {
	if kind == Module {
		e.length(pluginModule | uint64(e.TypeVersion&MaxTypeVersion))
		e.inModule = true
		e.Text(typeName)
	}
}

// EndValue follows a value's body.
func (e *Encoder) EndValue() {
	e.tag(moduleEnd)
	e.inModule = false
}

// Footer ends a file with its checksum, and flushes.
func (e *Encoder) Footer() error {
	e.buf = append(e.buf, opEnd)
	return e.finish()
}

// Seal ends a payload with its version and checksum, and flushes.
func (e *Encoder) Seal() error {
	e.buf = binary.LittleEndian.AppendUint16(e.buf, uint16(e.version))
	return e.finish()
}

func (e *Encoder) finish() error {
	e.buf = binary.LittleEndian.AppendUint64(e.buf, checksum(e.crc, e.buf))
	return e.Flush()
}
