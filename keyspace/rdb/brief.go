package rdb

// A brief payload is a Module value for a place that knows its type's name, and has a checksum of its own.
// It has the type's version in two bytes, the first marked by a bit that no other payload begins with, and then the body.
const briefMark, briefHead = 0x80, 2

// BeginBrief starts a brief payload in an encoder that has no writer, in place of what that holds.
func (e *Encoder) BeginBrief(typeVersion int) {
	e.buf, e.inModule = append(e.buf[:0], briefMark|byte(typeVersion&MaxTypeVersion>>8), byte(typeVersion)), true
}

// EndBrief returns the payload, which is valid until the encoder's next write.
func (e *Encoder) EndBrief() []byte {
	e.buf = append(e.buf, moduleEnd)
	return e.buf
}

// OpenBrief is [Value.Open] for a payload that may be a brief one of the named type.
func (v *Value) OpenBrief(payload []byte, typeName string) error {
	if len(payload) < briefHead || payload[0] < briefMark {
		return v.Open(payload)
	}
	v.in.window, v.in.pos, v.in.err = payload, briefHead, nil
	v.version, v.encoding, v.kind, v.typeName = Version10, typeModule, Module, typeName
	v.typeVersion = int(payload[0]-briefMark)<<8 | int(payload[1])
	v.touched, v.closed, v.payload = false, false, true
	return nil
}
