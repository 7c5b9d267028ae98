package streams

import (
	"cmp"
	"math"

	"github.com/troupekv/troupe/plugins"
)

// released holds a group's pending entries that XNACK has taken from their consumers.
// They count as delivered at time 0, and are claimed in the order of their release.
type released struct {
	// nobody owns their deliveries. It is not among the group's consumers.
	nobody consumer
	// queue has a number that counts up as the first part of its keys, and places has each entry's key.
	queue, places index[id]
}

// releasedOverhead is an estimate of the memory that an entry takes in both.
const releasedOverhead = 96

func (g *group) isReleased(d *delivery) bool {
	return g.released != nil && d.owner == &g.released.nobody
}

// inOrder yields the released entries. r may be nil.
func (r *released) inOrder(yield func(id) bool) {
	if r == nil {
		return
	}
	for _, held := range r.queue.from(id{}) {
		if !yield(*held) {
			return
		}
	}
}

func (r *released) len() int {
	if r == nil {
		return 0
	}
	return r.queue.len
}

// disown makes an entry pending for nobody, behind all that are so already.
func (s *stream) disown(g *group, held id, deliveries int64) {
	if g.released == nil {
		g.released = new(released)
	}
	r, place := g.released, id{}
	s.assign(g, held, delivery{owner: &r.nobody, count: deliveries})
	if last := r.queue.last(); last != nil {
		place.ms = last.id.ms + 1
	}
	*r.queue.put(place), *r.places.put(held) = held, place
	s.size += releasedOverhead
}

// dequeue is for a delivery that is about to end or change.
func (s *stream) dequeue(g *group, held id, d *delivery) {
	if r := g.released; g.isReleased(d) {
		r.queue.remove(*r.places.get(held))
		r.places.remove(held)
		s.size -= releasedOverhead
	}
}

// nack is a parsed XNACK.
type nack struct {
	// recount gives an entry's new number of deliveries.
	recount func(old int64) int64
	ids     [][]byte
	force   bool
}

func parseNack(args [][]byte) (n nack, err error) {
	switch mode := args[0]; {
	case plugins.Is(mode, "SILENT"):
		n.recount = func(old int64) int64 { return max(old-1, 0) }
	case plugins.Is(mode, "FAIL"):
		n.recount = func(old int64) int64 { return old }
	case plugins.Is(mode, "FATAL"):
		n.recount = func(int64) int64 { return math.MaxInt64 }
	default:
		return n, plugins.Error("ERR mode must be SILENT, FAIL, or FATAL")
	}
	for args = args[1:]; len(args) > 0 && err == nil; {
		args, err = n.parseOption(args)
	}
	if err == nil && n.ids == nil {
		err = plugins.Error("ERR syntax error, expected IDS keyword")
	}
	return n, err
}

func (n *nack) parseOption(args [][]byte) (rest [][]byte, err error) {
	switch name, valued := args[0], len(args) > 1; {
	case plugins.Is(name, "FORCE"):
		n.force = true
		return args[1:], nil
	case valued && plugins.Is(name, "RETRYCOUNT"):
		count, err := atLeast(args[1], 0, "ERR Invalid RETRYCOUNT value, must be >= 0")
		n.recount = func(int64) int64 { return count }
		return args[2:], err
	case valued && plugins.Is(name, "IDS"):
		count, err := plugins.Int(args[1])
		if err != nil || count < 1 {
			return nil, plugins.Error("ERR numids must be a positive integer")
		}
		if count > int64(len(args[2:])) {
			return nil, plugins.Error("ERR number of IDs doesn't match numids")
		}
		n.ids = args[2:][:count]
		return args[2+count:], nil
	}
	return nil, plugins.Errorf("ERR Unrecognized XNACK option '%s'", args[0])
}

func xnack(c plugins.Call) error {
	args := c.Args()
	s, g, err := editWithGroup(c, args[1], args[2])
	if err != nil {
		return err
	}
	n, err := parseNack(args[3:])
	if err != nil {
		return err
	}
	ids, err := parseIDs(make([]id, 0, fewIDs), n.ids)
	if err = cmp.Or(err, s.mayExtend()); err != nil {
		return err
	}
	var count int64
	for _, held := range ids {
		var deliveries int64
		if old := g.pending.get(held); old != nil {
			deliveries = old.count
		} else if _, exists := s.find(held); !exists || !n.force {
			continue
		}
		s.disown(g, held, n.recount(deliveries))
		s.changedForReaders("")
		count++
	}
	c.Reply().Int(count)
	return nil
}
