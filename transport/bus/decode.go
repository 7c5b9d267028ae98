package bus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

const maxNameLen = 255

var errShort = errors.New("it is shorter than its contents")

// reader keeps its first error, and yields zeros from then on.
type reader struct {
	buf []byte
	err error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.buf = nil
}

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.buf)) {
		r.fail(errShort)
		return nil
	}
	taken := r.buf[:n:n]
	r.buf = r.buf[n:]
	return taken
}

func (r *reader) number(size uint32) (v uint64) {
	for _, b := range r.take(size) {
		v = v<<8 | uint64(b)
	}
	return v
}

func (r *reader) u16() uint16 { return uint16(r.number(2)) }
func (r *reader) u32() uint32 { return uint32(r.number(4)) }
func (r *reader) u64() uint64 { return r.number(8) }

func (r *reader) uvarint() uint32 {
	v, n := binary.Uvarint(r.buf)
	if n <= 0 || v > math.MaxUint32 {
		r.fail(errShort)
		return 0
	}
	r.take(uint32(n))
	return uint32(v)
}

func (r *reader) cString(width uint32) string {
	text, _, _ := bytes.Cut(r.take(width), []byte{0})
	return string(text)
}

// word reads a name or an address, and drops one that could not stand as a
// field of nodes.conf.
func (r *reader) word(width uint32) string {
	text := r.cString(width)
	if len(text) > maxNameLen || strings.ContainsFunc(text, func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(",=@", c) }) {
		return ""
	}
	return text
}

func (r *reader) optionalID() string {
	id := r.cString(IDLen)
	if id != "" && !ValidID(id) {
		r.fail(fmt.Errorf("%q is not an id", id))
	}
	return id
}

func (r *reader) id() string {
	id := r.optionalID()
	if id == "" {
		r.fail(errors.New("an id is missing"))
	}
	return id
}

func (r *reader) slots() *Slots {
	raw := r.take(slotsLen)
	if raw == nil {
		return nil
	}
	slots := new(Slots)
	for i := range slots {
		slots[i] = binary.LittleEndian.Uint64(raw[i*8:])
	}
	return slots
}

// Decode parses a whole frame. A message of an unknown type has only its
// header. The Slots of Publish, PublishShard and Module messages are skipped.
func Decode(frame []byte) (*Message, error) {
	r, m := reader{buf: frame}, new(Message)
	if string(r.take(4)) != signature || int(r.u32()) != len(frame) {
		return nil, errors.New("bad bus message: wrong signature or length")
	}
	if v := r.u16(); v != version {
		return nil, fmt.Errorf("bad bus message: protocol version %d", v)
	}
	gossip, extensions := r.header(m)
	r.body(m, gossip, extensions)
	if len(r.buf) > 0 {
		r.fail(errors.New("it is longer than its contents"))
	}
	if r.err != nil {
		return nil, fmt.Errorf("bad %s message: %w", m.Type, r.err)
	}
	return m, nil
}

func (r *reader) header(m *Message) (gossip, extensions uint16) {
	m.Port = r.u16()
	m.Type = Type(r.u16())
	if m.Type == Publish|briefType || m.Type == PublishShard|briefType {
		m.Type, m.Brief, m.Sender = m.Type&^briefType, true, r.id()
		return 0, 0
	}
	gossip = r.u16()
	m.CurrentEpoch, m.ConfigEpoch, m.Offset = r.u64(), r.u64(), int64(r.u64())
	m.Sender = r.id()
	if m.Type == Publish || m.Type == PublishShard || m.Type == Module {
		r.take(slotsLen)
	} else {
		m.Slots = r.slots()
	}
	m.MasterID = r.optionalID()
	m.IP = r.word(ipLen)
	extensions = r.u16()
	m.Troupe = decodeTroupe(r.take(troupeLen))
	m.OtherPort, m.BusPort, m.Flags = r.u16(), r.u16(), NodeFlags(r.u16())
	m.ClusterDown = r.number(1) != 0
	flags := r.number(1)
	r.take(2)
	m.Paused, m.ForceAck, m.ReadsExtensions = flags&flagPaused != 0, flags&flagForceAck != 0, flags&flagExtensions != 0
	if !m.ReadsExtensions {
		extensions = 0
	}
	return gossip, extensions
}

func decodeTroupe(reserved []byte) Troupe {
	r := reader{buf: reserved}
	if string(r.take(uint32(len(troupeMagic)))) != troupeMagic {
		return Troupe{}
	}
	return Troupe{
		Marks: Marks(r.u16()) | IsTroupe,
		Run:   r.u32(), Seq: r.u32(), Echo: r.u32(), Roster: r.u32(),
		Promise: time.Duration(r.u32()) * time.Millisecond,
	}
}

func (r *reader) body(m *Message, gossip, extensions uint16) {
	switch m.Type {
	case Ping, Pong, Meet:
		m.Gossip = r.gossip(int(gossip))
		if r.extensions(&m.Extensions, extensions); !m.KnowsClientAddresses() {
			m.Extensions.ForClients = ClientAddress{}
		}
	case Fail:
		m.About = r.id()
	case Update:
		m.AboutEpoch, m.About, m.AboutSlots = r.u64(), r.id(), r.slots()
	case Publish, PublishShard:
		channel, payload := r.u32(), r.u32()
		m.Channel, m.Payload = r.take(channel), r.take(payload)
	case Module:
		m.ModuleID = r.u64()
		size := r.u32()
		r.take(1)
		m.Payload = r.take(size)
	case AuthRequest, AuthAck, ManualStart:
	default:
		r.buf = nil
	}
}

func (r *reader) gossip(count int) []Gossip {
	if count*gossipLen > len(r.buf) {
		r.fail(errShort)
	}
	if count == 0 || r.err != nil {
		return nil
	}
	entries := make([]Gossip, count)
	for i := range entries {
		entries[i] = Gossip{
			ID: r.id(), PingSent: r.u32(), PongReceived: r.u32(), IP: r.word(ipLen),
			Port: r.u16(), BusPort: r.u16(), Flags: NodeFlags(r.u16()), OtherPort: r.u16(),
		}
		r.take(2)
	}
	return entries
}

func (r *reader) extensions(e *Extensions, count uint16) {
	for ; count > 0 && r.err == nil; count-- {
		r.extension(e)
	}
}

func (r *reader) extension(e *Extensions) {
	size, kind := r.u32(), r.u16()
	r.take(2)
	if size < 8 || size%8 != 0 {
		r.fail(fmt.Errorf("an extension has %d bytes", size))
		return
	}
	body := reader{buf: r.take(size - 8)}
	switch kind {
	case extHostname:
		e.Hostname = body.word(size - 8)
	case extName:
		e.Name = body.word(size - 8)
	case extForgotten:
		e.Forgotten = append(e.Forgotten, Ban{ID: body.id(), Seconds: body.u64()})
	case extShardID:
		e.ShardID = body.id()
	case extClientIPv4:
		e.ForClients.IPv4 = body.word(size - 8)
	case extClientIPv6:
		e.ForClients.IPv6 = body.word(size - 8)
	case extClientPort:
		e.ForClients.Port = uint16(body.number(min(size-8, 2)))
	case extClientTLSPort:
		e.ForClients.TLSPort = uint16(body.number(min(size-8, 2)))
	case extUnbanned:
		e.Unbanned = append(e.Unbanned, body.id())
	case extMoves:
		for len(body.buf) >= moveLen {
			e.Moves = append(e.Moves, Move{Slot: int(body.u16()) % (slotsLen * 8), Importing: body.u16() != 0, Peer: body.id()})
		}
	case extHistory:
		e.History, e.PreviousHistory = body.id(), body.optionalID()
	case extCopy:
		e.Copy, e.PreviousOffset = body.u64(), int64(body.u64())
	case extLinkKey:
		copy(e.LinkKey[:], body.take(uint32(len(e.LinkKey))))
	case extPublicKey:
		copy(e.PublicKey[:], body.take(uint32(len(e.PublicKey))))
	case extProfile:
		e.Profile = body.profile()
	case extRegister:
		e.Registers = append(e.Registers, body.register())
	}
	if body.err != nil {
		r.fail(body.err)
	}
}
