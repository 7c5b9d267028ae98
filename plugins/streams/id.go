package streams

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const errInvalidID plugins.Error = "ERR Invalid stream ID specified as stream command argument"

// id names an entry: a time in milliseconds, and a sequence number within it.
type id struct{ ms, seq uint64 }

const (
	idBinarySize = 16
	idTextSize   = 41
)

func maxID() id { return id{math.MaxUint64, math.MaxUint64} }

func (i id) isZero() bool { return i == id{} }

func (i id) before(other id) bool { return i.ms < other.ms || i.ms == other.ms && i.seq < other.seq }

// next returns the following id, and false if there is none.
func (i id) next() (id, bool) {
	if i.seq++; i.seq == 0 {
		i.ms++
	}
	return i, !i.isZero()
}

// prev returns the preceding id, and false if there is none.
func (i id) prev() (id, bool) {
	if i.seq--; i.seq == math.MaxUint64 {
		i.ms--
	}
	return i, i != maxID()
}

func (i id) appendText(dst []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(dst, i.ms, 10), '-'), i.seq, 10)
}

func (i id) write(reply *resp.Writer) {
	var text [idTextSize]byte
	reply.Bulk(i.appendText(text[:0]))
}

func (i id) addTo(effect *resp.Request) *resp.Request {
	var text [idTextSize]byte
	return effect.Bytes(i.appendText(text[:0]))
}

func (i id) binary() (b [idBinarySize]byte) {
	binary.BigEndian.PutUint64(b[:], i.ms)
	binary.BigEndian.PutUint64(b[8:], i.seq)
	return b
}

func binaryID(b []byte) id { return id{binary.BigEndian.Uint64(b), binary.BigEndian.Uint64(b[8:])} }

// parseID reads "ms-seq", or "ms" for the first id of that millisecond.
func parseID(arg []byte) (id, error) { return parsePartialID(arg, 0) }

func parsePartialID(arg []byte, missingSeq uint64) (parsed id, err error) {
	ms, seq, hasSeq := bytes.Cut(arg, []byte("-"))
	parsed.seq = missingSeq
	if parsed.ms, err = parsePart(ms); err == nil && hasSeq {
		parsed.seq, err = parsePart(seq)
	}
	return parsed, err
}

func parsePart(text []byte) (uint64, error) {
	if n, ok := resp.ParseInt(text); ok && n >= 0 {
		return uint64(n), nil
	}
	n, err := strconv.ParseUint(string(bytes.TrimPrefix(text, []byte("+"))), 10, 64)
	if err != nil {
		return 0, errInvalidID
	}
	return n, nil
}

// parseIDs appends to ids, so that a command checks them all before it acts.
func parseIDs(ids []id, args [][]byte) ([]id, error) {
	for _, arg := range args {
		parsed, err := parseID(arg)
		if err != nil {
			return ids, err
		}
		ids = append(ids, parsed)
	}
	return ids, nil
}

// parseBound also reads "-" and "+", the least and the greatest id.
func parseBound(arg []byte, missingSeq uint64) (id, error) {
	switch string(arg) {
	case "-":
		return id{}, nil
	case "+":
		return maxID(), nil
	}
	return parsePartialID(arg, missingSeq)
}

// interval includes both its ends.
type interval struct{ start, end id }

func everything() interval { return interval{end: maxID()} }

// parseInterval reads two bounds, of which one that starts with "(" is excluded.
func parseInterval(start, end []byte) (in interval, err error) {
	if in.start, err = parseStart(start); err == nil {
		in.end, err = parseEdge(end, math.MaxUint64, id.prev, "ERR invalid end ID for the interval")
	}
	return in, err
}

func parseStart(arg []byte) (id, error) {
	return parseEdge(arg, 0, id.next, "ERR invalid start ID for the interval")
}

func parseEdge(arg []byte, missingSeq uint64, inward func(id) (id, bool), complaint plugins.Error) (id, error) {
	text, excluded := bytes.CutPrefix(arg, []byte("("))
	if !excluded {
		return parseBound(arg, missingSeq)
	}
	edge, err := parsePartialID(text, missingSeq)
	if err != nil {
		return edge, err
	}
	edge, ok := inward(edge)
	if !ok {
		return edge, complaint
	}
	return edge, nil
}
