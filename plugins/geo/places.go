package geo

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/zset"
	"github.com/troupekv/troupe/transport/resp"
)

func (p *plugin) geoadd(c plugins.Call) error {
	args := c.Args()
	mode, countUpdates, places := zset.ParseMode(args[2:], zset.OnlyNew|zset.OnlyExisting)
	if len(places) == 0 || len(places)%3 != 0 || mode == zset.OnlyNew|zset.OnlyExisting {
		return plugins.ErrSyntax
	}
	elements := make([]zset.Element, 0, len(places)/3)
	for rest := places; len(rest) > 0; rest = rest[3:] {
		position, err := parsePoint(rest)
		if err != nil {
			return err
		}
		elements = append(elements, zset.Element{Member: rest[2], Score: float64(position.score())})
	}
	changed, err := zset.AddAll(c, elements, mode, countUpdates, zset.LimitsOf(p.host))
	if changed {
		zset.AddToEffect(c.Effect("ZADD").Bytes(args[1:len(args)-len(places)]...), elements)
	}
	return err
}

func geopos(c plugins.Call) error { return describe(c, writePoint, (*resp.Writer).NullArray) }

func geohash(c plugins.Call) error {
	return describe(c, func(w *resp.Writer, p point) { w.BulkString(p.geohash()) }, (*resp.Writer).Null)
}

// describe answers for each member that follows the key.
func describe(c plugins.Call, present func(*resp.Writer, point), missing func(*resp.Writer)) error {
	set, err := zset.Read(c, c.Args()[1])
	if err != nil {
		return err
	}
	w, members := c.Reply(), c.Args()[2:]
	w.Array(len(members))
	for _, member := range members {
		if score, found := set.Score(member); found {
			present(w, pointOf(score))
		} else {
			missing(w)
		}
	}
	return nil
}

func geodist(c plugins.Call) (err error) {
	args, unit := c.Args(), 1.0
	if len(args) > 5 {
		return plugins.ErrSyntax
	}
	if len(args) == 5 {
		if unit, err = parseUnit(args[4]); err != nil {
			return err
		}
	}
	set, err := zset.Read(c, args[1])
	if err != nil {
		return err
	}
	from, hasFrom := set.Score(args[2])
	if to, hasTo := set.Score(args[3]); hasFrom && hasTo {
		writeDistance(c.Reply(), distance(pointOf(from), pointOf(to))/unit)
	} else {
		c.Reply().Null()
	}
	return nil
}
