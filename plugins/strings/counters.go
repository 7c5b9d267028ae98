package strings

import (
	"math"
	"strconv"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/longdouble"
)

func incr(c plugins.Call) error { return add(c, 1) }

func decr(c plugins.Call) error { return add(c, -1) }

func incrby(c plugins.Call) error {
	delta, err := plugins.Int(c.Args()[2])
	if err != nil {
		return err
	}
	return add(c, delta)
}

func decrby(c plugins.Call) error {
	delta, err := plugins.Int(c.Args()[2])
	if err != nil {
		return err
	}
	if delta == math.MinInt64 {
		return plugins.Error("ERR decrement would overflow")
	}
	return add(c, -delta)
}

func add(c plugins.Call, delta int64) error {
	e, err := c.Write(c.Args()[1], TypeName)
	if err != nil {
		return err
	}
	var old int64
	if e.Exists() {
		if old, err = plugins.Int(e.Bytes()); err != nil {
			return err
		}
	}
	sum := old + delta
	if (sum < old) != (delta < 0) {
		return plugins.Error("ERR increment or decrement would overflow")
	}
	e.SetBytes(strconv.AppendInt(c.Scratch(20), sum, 10))
	e.Changed(plugins.EventString, "incrby")
	c.Reply().Int(sum)
	return nil
}

func incrbyfloat(c plugins.Call) error {
	key := c.Args()[1]
	e, err := c.Write(key, TypeName)
	if err != nil {
		return err
	}
	var old longdouble.Number
	delta, ok := longdouble.Parse(c.Args()[2])
	if ok && e.Exists() {
		old, ok = longdouble.Parse(e.Bytes())
	}
	if !ok {
		return plugins.ErrNotFloat
	}
	sum, err := longdouble.AppendSum(c.Scratch(64), old, delta)
	if err != nil {
		return err
	}
	e.SetBytes(sum)
	e.Changed(plugins.EventString, "incrbyfloat")
	c.Effect("SET").Bytes(key, sum).Text("KEEPTTL")
	c.Reply().Bulk(sum)
	return nil
}
