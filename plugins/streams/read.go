package streams

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/plugins"
)

// reading is a parsed XREAD or XREADGROUP.
type reading struct {
	grouped, groupGiven bool
	group, consumer     []byte
	claims              bool
	minIdle             int64
	noAck, block        bool
	timeout             time.Duration
	count               int64
	keys, ids           [][]byte
}

// fewStreams is how many streams a command reads without allocating.
const fewStreams = 4

// readOptionWidth is the number of arguments that a known option takes, itself included.
func readOptionWidth(name []byte) int {
	switch {
	case plugins.Is(name, "NOACK"):
		return 1
	case plugins.Is(name, "BLOCK"), plugins.Is(name, "COUNT"), plugins.Is(name, "CLAIM"):
		return 2
	case plugins.Is(name, "GROUP"):
		return 3
	}
	return 0
}

// findStreams skips options one by one, since a group may be named STREAMS.
func findStreams(args [][]byte, found []plugins.KeyRef) []plugins.KeyRef {
	i := 1
	for i < len(args) && readOptionWidth(args[i]) > 0 {
		i += readOptionWidth(args[i])
	}
	if rest := len(args) - i - 1; rest > 0 && rest%2 == 0 && plugins.Is(args[i], "STREAMS") {
		for k := range rest / 2 {
			found = append(found, plugins.KeyRef{Index: i + 1 + k, Use: reads})
		}
	}
	return found
}

func (r *reading) parse(args [][]byte) error {
	r.count = noLimit
	options := args[1:]
	for len(options) > 0 && !plugins.Is(options[0], "STREAMS") {
		width := readOptionWidth(options[0])
		if width == 0 || width > len(options) {
			return plugins.ErrSyntax
		}
		if err := r.parseOption(options); err != nil {
			return err
		}
		options = options[width:]
	}
	switch {
	case len(options) < 2:
		return plugins.ErrSyntax
	case len(options)%2 == 0:
		return r.unbalanced(args[0])
	case r.grouped && !r.groupGiven:
		return plugins.Error("ERR Missing GROUP option for XREADGROUP")
	}
	r.keys, r.ids = options[1:1+len(options)/2], options[1+len(options)/2:]
	return nil
}

func (r *reading) unbalanced(command []byte) error {
	newest := "$"
	if r.grouped {
		newest = ">"
	}
	return plugins.Errorf("ERR Unbalanced '%s' list of streams: for each stream key an ID or '%s' must be specified.",
		strings.ToLower(string(command)), newest)
}

func (r *reading) parseOption(option [][]byte) (err error) {
	switch name := option[0]; {
	case plugins.Is(name, "BLOCK"):
		r.block = true
		r.timeout, err = parseMillis(option[1])
	case plugins.Is(name, "COUNT"):
		if r.count, err = plugins.Int(option[1]); r.count <= 0 {
			r.count = noLimit
		}
	case !r.grouped:
		return plugins.Errorf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", strings.ToUpper(string(name)))
	case plugins.Is(name, "GROUP"):
		r.groupGiven, r.group, r.consumer = true, option[1], option[2]
	case plugins.Is(name, "CLAIM"):
		r.claims = true
		r.minIdle, err = parseMinIdle(option[1])
	default:
		r.noAck = true
	}
	return err
}

func parseMillis(arg []byte) (time.Duration, error) {
	const longest = math.MaxInt64 / time.Millisecond / 2
	millis, err := intOr(arg, "ERR timeout is not an integer or out of range")
	switch {
	case millis < 0:
		return 0, plugins.Error("ERR timeout is negative")
	case millis > math.MaxInt64-time.Now().UnixMilli():
		return 0, plugins.Error("ERR timeout is out of range")
	}
	return min(time.Duration(millis), longest) * time.Millisecond, err
}

// answer is the reply of a read: a map from key to entries, which RESP2 has as pairs.
type answer struct{ array }

func (a *answer) beginStream(key []byte) {
	if a.len++; !a.reply.RESP3 {
		a.reply.Array(2)
	}
	a.reply.Bulk(key)
}

func (a *answer) end() {
	switch {
	case a.len == 0:
		a.reply.NullArray()
	case a.reply.RESP3:
		a.reply.MapAt(a.start, a.len)
	default:
		a.array.end()
	}
}

func xread(c plugins.Call) error {
	var r reading
	if err := r.parse(c.Args()); err != nil {
		return err
	}
	out, seen := answer{beginArray(c.Reply())}, make([]id, 0, fewStreams)
	for i, key := range r.keys {
		s, err := view(c, key)
		if err != nil {
			return err
		}
		last, err := lastSeen(s, r.ids[i])
		if err != nil {
			return err
		}
		if seen = append(seen, last); s != nil && last.before(s.newest().id) {
			start, _ := last.next()
			out.beginStream(key)
			writeEntries(c.Reply(), s.ascending(interval{start, maxID()}), r.count)
		}
	}
	if out.len == 0 && r.block {
		args := withIDs(c.Args(), seen)
		positions := fmt.Sprintf("%q", args[len(args)-2*len(seen):])
		return c.Block(plugins.Wait{Keys: r.keys, Type: TypeName, Timeout: r.timeout, Args: args, Class: positions})
	}
	out.end()
	return nil
}

// lastSeen returns the id after which XREAD reads a stream, which may be missing.
func lastSeen(s *stream, arg []byte) (id, error) {
	switch {
	case string(arg) == ">":
		return id{}, plugins.Error("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	case string(arg) != "$" && string(arg) != "+":
		return parseID(arg)
	case s == nil:
		return id{}, nil
	case string(arg) == "$" || s.length == 0:
		return s.last, nil
	}
	justBefore, _ := s.newest().id.prev()
	return justBefore, nil
}

// withIDs replaces the last arguments, so that "$" keeps its meaning while the client waits.
func withIDs(args [][]byte, ids []id) [][]byte {
	args = slices.Clone(args)
	for i, resolved := range ids {
		args[len(args)-len(ids)+i] = resolved.appendText(nil)
	}
	return args
}
