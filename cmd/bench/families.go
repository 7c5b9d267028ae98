package main

import (
	"context"
	"slices"
	"strconv"

	"github.com/troupekv/troupe/cmd/bench/internal/load"
	"github.com/troupekv/troupe/cmd/internal/launch"
)

// A key's number also picks one of a thousand collections, by its last digits.
const collection = "col:###"

func counted(args ...string) load.Op { return load.Command(args...).Starts(":") }

// command adds a row for an op at the usual pipeline.
func (f *fleet) command(ctx context.Context, name string, t trial) {
	f.throughput(ctx, name+", pipeline 16", atLeast(1.1), t)
}

// repeat returns a command with n groups of arguments after head.
func repeat(head []string, n int, group func(i string) []string) []string {
	for i := range n {
		head = slices.Concat(head, group(strconv.Itoa(i)))
	}
	return head
}

func plainMember(i string) []string  { return []string{"member:" + i} }
func scoredMember(i string) []string { return []string{i, "member:" + i} }

func (b *bench) counters(ctx context.Context) error {
	incr := counted("INCR", key)
	return b.withKeys(ctx, incr, func(f *fleet) error {
		f.command(ctx, "INCR", pipelined(incr, b.keys))
		mset := load.Command(repeat([]string{"MSET"}, 10, func(i string) []string {
			return []string{"{############}:" + i, value}
		})...)
		if err := f.fill(ctx, mset, b.keys/10); err != nil {
			return err
		}
		f.command(ctx, "MSET of 10 keys", pipelined(mset, b.keys/10))
		return nil
	})
}

func (b *bench) standalone(ctx context.Context) error {
	tune := func(_ contender, spec launch.Spec) launch.Spec {
		spec.Standalone = true
		return spec
	}
	return b.withTunedFleet(ctx, tune, func(f *fleet) error {
		mset := load.Command(repeat([]string{"MSET"}, 10, func(i string) []string { return []string{"############:" + i, value} })...)
		mget := load.Command(repeat([]string{"MGET"}, 10, func(i string) []string { return []string{"############:" + i} })...)
		if err := f.fill(ctx, mset, b.keys/10); err != nil {
			return err
		}
		f.command(ctx, "Standalone SET", pipelined(load.Command("SET", "############:0", value), b.keys/10))
		f.command(ctx, "Standalone MSET of 10 slots", pipelined(mset, b.keys/10))
		f.command(ctx, "Standalone MGET of 10 slots", pipelined(mget.Starts("*10\r\n$16\r\n"+value), b.keys/10))
		return nil
	})
}

func (b *bench) fieldExpiry(ctx context.Context) error {
	hsetex := counted("HSETEX", collection, "EX", "3600", "FIELDS", "1", key, value)
	return b.withKeys(ctx, hsetex, func(f *fleet) error {
		f.command(ctx, "HSETEX", pipelined(hsetex, b.keys))
		for _, words := range [][]string{{"HEXPIRE", collection, "3600"}, {"HGETEX", collection, "EX", "3600"}, {"HTTL", collection}} {
			f.command(ctx, words[0], pipelined(load.Command(append(words, "FIELDS", "1", key)...).Starts("*1\r\n"), b.keys))
		}
		return nil
	})
}

func (b *bench) hashes(ctx context.Context) error {
	hset := counted("HSET", collection, key, value)
	return b.withKeys(ctx, hset, func(f *fleet) error {
		f.command(ctx, "HSET", pipelined(hset, b.keys))
		f.command(ctx, "HGET", pipelined(load.Command("HGET", collection, key).Returns(value), b.keys))
		return nil
	})
}

func (b *bench) lists(ctx context.Context) error {
	return b.withFleet(ctx, func(f *fleet) error {
		f.command(ctx, "LPUSH", pipelined(counted("LPUSH", collection, value), b.keys))

		// Each slice starts on full lists, and ends before they are empty.
		const length = 100
		lists := b.keys / length
		rpush := counted(repeat([]string{"RPUSH", key}, length, func(string) []string { return []string{value} })...)
		refill := func(s *server) error {
			if err := s.fill(ctx, counted("DEL", key), lists); err != nil {
				return err
			}
			return s.fill(ctx, rpush, lists)
		}
		lpop := pipelined(load.Command("LPOP", key).Returns(value), lists)
		lpop.InOrder, lpop.Count, lpop.prepare = true, lists*length, refill
		f.command(ctx, "LPOP", lpop)

		if err := f.each(refill); err != nil {
			return err
		}
		lrange := load.Command("LRANGE", key, "0", "99").Starts("*100\r\n$16\r\n" + value)
		f.command(ctx, "LRANGE of 100", pipelined(lrange, lists))
		return nil
	})
}

func (b *bench) sets(ctx context.Context) error {
	sadd := counted("SADD", collection, value)
	return b.withKeys(ctx, sadd, func(f *fleet) error {
		f.command(ctx, "SADD", pipelined(sadd, b.keys))

		// A new score each time, so that the member moves.
		zadd := load.Command("ZADD", "z"+collection, "INCR", "1###", value).Starts("$")
		if err := f.fill(ctx, zadd, b.keys); err != nil {
			return err
		}
		f.command(ctx, "ZADD INCR", pipelined(zadd, b.keys))
		length := min(10, b.keys/1000)
		zrange := load.Command("ZRANGE", "z"+collection, "0", strconv.Itoa(length-1)).Starts("*" + strconv.Itoa(length) + "\r\n$16\r\nval:")
		f.command(ctx, "ZRANGE of "+strconv.Itoa(length), pipelined(zrange, b.keys))
		return nil
	})
}

func (b *bench) streams(ctx context.Context) error {
	return b.withFleet(ctx, func(f *fleet) error {
		f.command(ctx, "XADD", pipelined(load.Command("XADD", collection, "*", "field", value).Starts("$1"), b.keys))
		return nil
	})
}

// enqueueJob is shaped like a job queue's: it numbers a job, stores it, queues
// it, and drops the oldest once the queue is long.
const enqueueJob = `
local job = cjson.decode(ARGV[1])
local id = redis.call('INCR', KEYS[1] .. ':id')
redis.call('HSET', KEYS[1] .. ':' .. id, 'name', job.name, 'data', ARGV[1], 'attempts', job.attempts)
if redis.call('LPUSH', KEYS[1], id) > 100 then
	redis.call('DEL', KEYS[1] .. ':' .. redis.call('RPOP', KEYS[1]))
end
return id`

func (b *bench) lua(ctx context.Context) error {
	return b.withFleet(ctx, func(f *fleet) error {
		sha, err := f.loadScript(ctx, enqueueJob)
		if err == nil {
			op := counted("EVALSHA", sha, "1", "{"+collection+"}", `{"name":"`+value+`","attempts":3}`)
			f.command(ctx, "A job queue's script", pipelined(op, b.keys))
		}
		return err
	})
}
