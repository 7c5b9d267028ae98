// Package throttle is a rate limiter that answers CL.THROTTLE as the
// redis-cell module does.
//
// It uses the generic cell rate algorithm. Each action books a share of time,
// and a key holds only the instant up to which time is booked. An action is
// refused if it would book further ahead than a full burst does. The key
// expires at that instant, so idle limiters take no memory.
package throttle

import (
	"encoding/binary"
	"errors"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

const typeName = "throttle"

type plugin struct{ refused atomic.Int64 }

// New returns the plugin.
func New() plugins.Plugin { return &plugin{} }

func (p *plugin) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name:  "throttle",
		Types: []plugins.Type{{Name: typeName, Kind: rdb.Module, Save: save, Load: load}},
		Commands: []plugins.Command{{
			Name: "cl.throttle", Syntax: "key max-burst count period [quantity]", Arity: -5,
			Summary: "Takes tokens from a limiter that refills by count every period seconds.",
			Flags:   plugins.Write | plugins.DenyOOM | plugins.Fast,
			Keys:    plugins.FirstKey(plugins.RW | plugins.Access | plugins.Update),
			Run:     p.throttle,
		}},
		Metrics: []plugins.Metric{{
			Name: "throttle_refusals_total", Help: "Actions that CL.THROTTLE limited.", Counter: true,
			Collect: func(add func(float64, ...string)) { add(float64(p.refused.Load())) },
		}},

		DeclaredKeysOnly: true,
	}
}

func (p *plugin) throttle(c plugins.Call) error {
	r, err := parse(c.Args()[2:])
	if err != nil {
		return err
	}
	entry, err := c.Write(c.Args()[1], typeName)
	if err != nil {
		return err
	}
	now := time.Duration(c.Now()) * time.Millisecond
	v := r.decide(max(bookedUntil(entry)-now, 0))
	if v.limited {
		p.refused.Add(1)
	} else if r.quantity > 0 {
		until := now + v.booked
		entry.Put(pack(until), roundUp(until, time.Millisecond))
		entry.Changed(plugins.EventPlugin, "cl.throttle")
	}
	r.answer(c.Reply(), v)
	return nil
}

// bookedUntil is a key's value: a time since the Unix epoch.
func bookedUntil(v plugins.Value) time.Duration {
	if !v.Exists() {
		return 0
	}
	return time.Duration(binary.BigEndian.Uint64(v.Bytes()))
}

func pack(until time.Duration) []byte { return binary.BigEndian.AppendUint64(nil, uint64(until)) }

func save(out *rdb.Encoder, v plugins.Value) { out.Int(int64(bookedUntil(v))) }

func load(in *rdb.Value, entry plugins.Entry) error {
	until := time.Duration(in.Int())
	if until < 0 {
		return errors.New("the limiter's time is negative")
	}
	entry.SetBytes(pack(until))
	return nil
}
