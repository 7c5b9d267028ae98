package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/troupekv/troupe/cmd/bench/internal/load"
	"github.com/troupekv/troupe/cmd/internal/wait"
)

// bytesPerKey adds a row of how much servers grow for each key that op makes.
func (f *fleet) bytesPerKey(ctx context.Context, name string, g goal, op load.Op, keys int) {
	f.measure(func(s *server) ([]float64, error) {
		before, err := resident(s.PID())
		if err := errors.Join(err, s.fill(ctx, op, keys), wait.Sleep(ctx, f.slice)); err != nil {
			return nil, err
		}
		after, err := resident(s.PID())
		return []float64{(after - before) / float64(keys)}, errors.Join(err, expectKeys(ctx, s.Process, keys))
	}, row{name: "Memory, " + count(keys) + " " + name, unit: "B/key", goal: g})
}

// freshBytesPerKey uses new servers, which have no freed memory to reuse.
func (b *bench) freshBytesPerKey(ctx context.Context, name string, g goal, op load.Op, keys int) error {
	return b.withFleet(ctx, func(f *fleet) error {
		f.bytesPerKey(ctx, name, g, op, keys)
		return nil
	})
}

func (b *bench) memory(ctx context.Context) error {
	return errors.Join(
		b.freshBytesPerKey(ctx, "keys, 16-byte values", atMost(0.92), set(value), 2*b.keys),
		b.freshBytesPerKey(ctx, "keys, 100-byte values", atMost(0.92), set(valueOf(100)), 2*b.keys))
}

func (b *bench) collections(ctx context.Context) error {
	measure := func(name, command string, element func(string) []string) error {
		op := load.Command(repeat([]string{command, key}, 10, element)...).Starts(":10\r\n")
		return b.freshBytesPerKey(ctx, name+" of 10", atMost(1.1), op, b.keys/5)
	}
	return errors.Join(
		measure("hashes", "HSET", func(i string) []string { return []string{"field:" + i, value} }),
		measure("lists", "RPUSH", plainMember),
		measure("sets", "SADD", plainMember),
		measure("sorted sets", "ZADD", scoredMember))
}

func (b *bench) idle(ctx context.Context) error {
	return b.withFleet(ctx, func(f *fleet) error {
		f.measure(func(s *server) ([]float64, error) {
			watched := 10 * b.slice
			before, err1 := cpuTime(s.PID())
			err2 := wait.Sleep(ctx, watched)
			after, err3 := cpuTime(s.PID())
			bytes, err4 := resident(s.PID())
			own, err5 := residentWithoutFiles(s.PID())
			return []float64{bytes / 1e6, own / 1e6, 100 * (after - before).Seconds() / watched.Seconds()}, errors.Join(err1, err2, err3, err4, err5)
		}, row{name: "Idle node, memory", unit: "MB", goal: under(25)}, row{name: "Idle node, memory without the program's file", unit: "MB"},
			row{name: "Idle node, CPU", unit: "%", goal: under(1)})
		return nil
	})
}

// overhead adds a row of how much larger a server is after work than it was
// when op had first written the same keys.
func (f *fleet) overhead(ctx context.Context, name string, op load.Op, keys int, work func(*server) error) {
	fresh := map[*server]float64{}
	err := f.each(func(s *server) (err error) {
		if err = s.fill(ctx, op, keys); err == nil {
			fresh[s], err = resident(s.PID())
		}
		return err
	})
	if err == nil {
		f.status.show("%s", name)
		err = errors.Join(f.each(work), wait.Sleep(ctx, 50*f.slice)) // memory is returned gradually
	}
	if err != nil {
		f.table.fail(name, err)
		return
	}
	f.measure(func(s *server) ([]float64, error) {
		now, err := resident(s.PID())
		return []float64{now / fresh[s]}, errors.Join(err, expectKeys(ctx, s.Process, keys))
	}, row{name: name, unit: "× fresh", goal: under(1.3)})
}

func (b *bench) churn(ctx context.Context) error {
	return errors.Join(b.withFleet(ctx, func(f *fleet) error {
		// Keys are written ten at a time, so the survivors lie scattered.
		tenth := func(i string) []string { return []string{"{############}:" + i, valueOf(100)} }
		doomed := func(i string) []string { return tenth(i)[:1] }
		survivor, groups := load.Command(append([]string{"SET"}, tenth("9")...)...), b.keys/5
		f.overhead(ctx, "Memory after deleting 90% of "+count(10*groups)+" keys", survivor, groups, func(s *server) error {
			return errors.Join(
				s.Client.FlushAll(ctx).Err(),
				s.fill(ctx, load.Command(repeat([]string{"MSET"}, 10, tenth)...), groups),
				s.fill(ctx, load.Command(repeat([]string{"DEL"}, 9, doomed)...).Starts(":9\r\n"), groups))
		})
		return nil
	}), b.eviction(ctx))
}

func (b *bench) eviction(ctx context.Context) error {
	limit := max(100*b.keys, 16<<20)
	return b.withFleet(ctx, func(f *fleet) error {
		f.measure(func(s *server) ([]float64, error) {
			err := s.fill(ctx, set(valueOf(1000)), 3*limit/1000)
			now, err2 := resident(s.PID())
			return []float64{now / float64(limit)}, errors.Join(err, err2)
		}, row{name: fmt.Sprintf("Memory after writing thrice a maxmemory of %sB", count(limit)), unit: "× limit", goal: under(1.2)})
		return nil
	}, "--maxmemory", strconv.Itoa(limit), "--maxmemory-policy", "allkeys-lru")
}

func (b *bench) shifting(ctx context.Context) error {
	sizes := []int{16, 400, 60, 250, 30, 150}
	return b.withFleet(ctx, func(f *fleet) error {
		usual := set(valueOf(100))
		f.overhead(ctx, "Memory after shifting value sizes for "+b.soak.String(), usual, b.keys, func(s *server) error {
			for _, size := range sizes {
				w := pipelined(set(valueOf(size)), b.keys).Work
				w.Duration = b.soak / time.Duration(len(sizes))
				if _, err := s.run(ctx, w); err != nil {
					return err
				}
			}
			return s.fill(ctx, usual, b.keys)
		})
		return nil
	})
}

func (b *bench) growth(ctx context.Context) error {
	measure := func(name, key string, keys int) error {
		return b.withFleet(ctx, func(f *fleet) error {
			write, read := load.Command("SET", key, value), load.Command("GET", key).Returns(value)
			f.bytesPerKey(ctx, name, atMost(0.92), write, keys)
			name = count(keys) + " " + name
			f.setAndGet(ctx, "pipeline 16, "+name, atLeast(1.5), pipelined(write, keys), read)
			return f.tails(ctx, "SET, "+name+",", atMost(1), write, keys)
		})
	}
	return errors.Join(measure("keys", key, 10*b.keys), measure("keys of one tag", "{t}:############", 5*b.keys))
}
