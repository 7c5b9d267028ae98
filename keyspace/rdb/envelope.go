package rdb

import (
	"bytes"
	"encoding/binary"
)

// Envelope is what surrounds a Module value of one type and version in a payload, encoded once.
// Its payloads have the checksum zero, which readers take for none, so keep them inside something that has one.
type Envelope struct {
	typeName    string
	typeVersion int
	start       []byte
}

// NewEnvelope returns that of a type.
func NewEnvelope(typeName string, typeVersion int) *Envelope {
	out := Encoder{TypeVersion: typeVersion, version: Version10}
	out.BeginPayload(Module, typeName)
	return &Envelope{typeName, typeVersion, out.buf}
}

// Begin starts a payload in an encoder that has no writer, in place of what that holds.
func (e *Envelope) Begin(out *Encoder) {
	out.buf, out.version, out.TypeVersion, out.inModule = append(out.buf[:0], e.start...), Version10, e.typeVersion, true
}

// End returns the payload, which is valid until the encoder's next write.
func (*Envelope) End(out *Encoder) []byte {
	out.buf = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint16(append(out.buf, moduleEnd), Version10), 0)
	return out.buf
}

// Open is [Value.Open], and is quicker for a payload that has this envelope.
func (e *Envelope) Open(v *Value, payload []byte) error {
	body := len(payload) - versionSize - checksumSize
	if body <= len(e.start) || binary.LittleEndian.Uint64(payload[body+versionSize:]) != 0 || !bytes.HasPrefix(payload, e.start) {
		return v.Open(payload)
	}
	v.in.window, v.in.pos, v.in.err = payload[:body], len(e.start), nil
	v.version, v.encoding, v.kind, v.typeName, v.typeVersion = Version10, typeModule, Module, e.typeName, e.typeVersion
	v.touched, v.closed, v.payload = false, false, true
	return nil
}
