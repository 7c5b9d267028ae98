package bus

import (
	"encoding/binary"
	"math"
)

// The layout of a frame.
const (
	signature   = "RCmb"
	version     = 1
	troupeMagic = "Trp1"

	// briefType is added to the type of a frame with a brief header. Valkey uses the bit above.
	briefType = 0x4000

	headerLen = 2256
	briefLen  = prefixLen + IDLen
	gossipLen = 104
	slotsLen  = 2048
	ipLen     = 46
	troupeLen = 30
	moveLen   = 4 + IDLen

	flagPaused     = 1 << 0
	flagForceAck   = 1 << 1
	flagExtensions = 1 << 2
)

// Extension types. Redis and Valkey disagree about those from 4 up, so
// Troupe's own keep well clear of them.
const (
	extHostname  = 0
	extName      = 1
	extForgotten = 2
	extShardID   = 3
	// These four are Valkey's.
	extClientIPv4    = 4
	extClientIPv6    = 5
	extClientPort    = 6
	extClientTLSPort = 7
	extUnbanned      = 0x5401
	extMoves         = 0x5402
	extHistory       = 0x5403
	// Troupe 0.1 has its own use for 0x5404.
	extCopy      = 0x5405
	extLinkKey   = 0x5406
	extRegister  = 0x5407
	extPublicKey = 0x5408
	extProfile   = 0x5409
)

type writer struct{ buf []byte }

func (w *writer) u16(v uint16) { w.buf = binary.BigEndian.AppendUint16(w.buf, v) }
func (w *writer) u32(v uint32) { w.buf = binary.BigEndian.AppendUint32(w.buf, v) }
func (w *writer) u64(v uint64) { w.buf = binary.BigEndian.AppendUint64(w.buf, v) }
func (w *writer) zeros(n int)  { w.buf = append(w.buf, make([]byte, n)...) }

// text writes s into a field of the given width, padded with zeros.
func (w *writer) text(s string, width int) {
	s = s[:min(len(s), width)]
	w.buf = append(w.buf, s...)
	w.zeros(width - len(s))
}

func (w *writer) slots(s *Slots) {
	if s == nil {
		w.zeros(slotsLen)
		return
	}
	for _, word := range s {
		w.buf = binary.LittleEndian.AppendUint64(w.buf, word)
	}
}

func bit(on bool, value byte) byte {
	if on {
		return value
	}
	return 0
}

// Encode returns the message as a frame.
func (m *Message) Encode() []byte {
	var extensions writer
	count := extensions.extensions(&m.Extensions)
	size := headerLen
	if m.Brief {
		size = briefLen
	}
	w := writer{make([]byte, 0, size+len(m.Gossip)*gossipLen+len(extensions.buf)+len(m.Channel)+len(m.Payload)+48)}
	w.header(m, count)
	switch m.Type {
	case Ping, Pong, Meet:
		for i := range m.Gossip {
			w.gossip(&m.Gossip[i])
		}
		w.buf = append(w.buf, extensions.buf...)
	case Fail:
		w.text(m.About, IDLen)
	case Update:
		w.u64(m.AboutEpoch)
		w.text(m.About, IDLen)
		w.slots(m.AboutSlots)
	case Publish, PublishShard:
		w.u32(uint32(len(m.Channel)))
		w.u32(uint32(len(m.Payload)))
		w.buf = append(append(w.buf, m.Channel...), m.Payload...)
	case Module:
		// The body is a C struct of 16 bytes, of which the payload overlays the last 3.
		w.u64(m.ModuleID)
		w.u32(uint32(len(m.Payload)))
		w.zeros(1)
		w.buf = append(w.buf, m.Payload...)
	}
	binary.BigEndian.PutUint32(w.buf[len(signature):], uint32(len(w.buf)))
	return w.buf
}

func (w *writer) header(m *Message, extensions uint16) {
	w.text(signature, len(signature))
	w.u32(0)
	w.u16(version)
	w.u16(m.Port)
	if m.Brief {
		w.u16(uint16(m.Type | briefType))
		w.text(m.Sender, IDLen)
		return
	}
	w.u16(uint16(m.Type))
	w.u16(uint16(len(m.Gossip)))
	w.u64(m.CurrentEpoch)
	w.u64(m.ConfigEpoch)
	w.u64(uint64(m.Offset))
	w.text(m.Sender, IDLen)
	w.slots(m.Slots)
	w.text(m.MasterID, IDLen)
	w.text(m.IP, ipLen)
	w.u16(extensions)
	w.troupe(m.Troupe)
	w.u16(m.OtherPort)
	w.u16(m.BusPort)
	w.u16(uint16(m.Flags))
	flags := bit(m.Paused, flagPaused) | bit(m.ForceAck, flagForceAck) | bit(m.ReadsExtensions || extensions > 0, flagExtensions)
	w.buf = append(w.buf, bit(m.ClusterDown, 1), flags, 0, 0)
}

func (w *writer) troupe(t Troupe) {
	end := len(w.buf) + troupeLen
	if t.Marks != 0 {
		w.text(troupeMagic, len(troupeMagic))
		w.u16(uint16(t.Marks))
		w.u32(t.Run)
		w.u32(t.Seq)
		w.u32(t.Echo)
		w.u32(t.Roster)
		w.u32(uint32(min(t.Promise.Milliseconds(), math.MaxUint32)))
	}
	w.zeros(end - len(w.buf))
}

func (w *writer) gossip(g *Gossip) {
	w.text(g.ID, IDLen)
	w.u32(g.PingSent)
	w.u32(g.PongReceived)
	w.text(g.IP, ipLen)
	w.u16(g.Port)
	w.u16(g.BusPort)
	w.u16(uint16(g.Flags))
	w.u16(g.OtherPort)
	w.zeros(2)
}

// extensions writes those that are set and returns their number.
func (w *writer) extensions(e *Extensions) (count uint16) {
	add := func(kind uint16, present bool, body func()) {
		if !present {
			return
		}
		start := len(w.buf)
		w.u32(0)
		w.u16(kind)
		w.zeros(2)
		body()
		w.zeros(-(len(w.buf) - start) & 7)
		binary.BigEndian.PutUint32(w.buf[start:], uint32(len(w.buf)-start))
		count++
	}
	add(extHostname, e.Hostname != "", func() { w.text(e.Hostname, len(e.Hostname)+1) })
	add(extName, e.Name != "", func() { w.text(e.Name, len(e.Name)+1) })
	for _, ban := range e.Forgotten {
		add(extForgotten, true, func() { w.text(ban.ID, IDLen); w.u64(ban.Seconds) })
	}
	add(extShardID, e.ShardID != "", func() { w.text(e.ShardID, IDLen) })
	c := e.ForClients
	add(extClientIPv4, c.IPv4 != "", func() { w.text(c.IPv4, len(c.IPv4)+1) })
	add(extClientIPv6, c.IPv6 != "", func() { w.text(c.IPv6, len(c.IPv6)+1) })
	add(extClientPort, c.Port != 0, func() { w.u16(c.Port) })
	add(extClientTLSPort, c.TLSPort != 0, func() { w.u16(c.TLSPort) })
	for _, id := range e.Unbanned {
		add(extUnbanned, true, func() { w.text(id, IDLen) })
	}
	add(extMoves, len(e.Moves) > 0, func() {
		for _, move := range e.Moves {
			w.u16(uint16(move.Slot))
			w.u16(uint16(bit(move.Importing, 1)))
			w.text(move.Peer, IDLen)
		}
	})
	add(extHistory, e.History != "", func() { w.text(e.History, IDLen); w.text(e.PreviousHistory, IDLen) })
	add(extCopy, e.Copy != 0, func() { w.u64(e.Copy); w.u64(uint64(e.PreviousOffset)) })
	add(extLinkKey, e.LinkKey != [16]byte{}, func() { w.buf = append(w.buf, e.LinkKey[:]...) })
	add(extPublicKey, e.PublicKey != [32]byte{}, func() { w.buf = append(w.buf, e.PublicKey[:]...) })
	add(extProfile, e.Profile != nil, func() { w.profile(e.Profile) })
	for _, g := range e.Registers {
		add(extRegister, true, func() { w.register(g) })
	}
	return count
}
