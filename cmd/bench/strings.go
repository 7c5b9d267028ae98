package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/troupekv/troupe/cmd/bench/internal/load"
)

// Both are 16 bytes long, and a value repeats the number of its key.
const (
	key   = "key:############"
	value = "val:############"
)

func valueOf(size int) string { return value + strings.Repeat("x", size-len(value)) }

func set(value string, options ...string) load.Op {
	return load.Command(append([]string{"SET", key, value}, options...)...)
}

func get(value string) load.Op { return load.Command("GET", key).Returns(value) }

// setAndGet adds a row for a trial of SETs, and one for GETs of the same shape.
func (f *fleet) setAndGet(ctx context.Context, name string, g goal, t trial, read load.Op) {
	f.throughput(ctx, "SET, "+name, g, t)
	t.Op = read
	f.throughput(ctx, "GET, "+name, g, t)
}

// withKeys runs work on new servers that hold the standard keys.
func (b *bench) withKeys(ctx context.Context, op load.Op, work func(*fleet) error, flags ...string) error {
	return b.withFleet(ctx, func(f *fleet) error {
		if err := f.fill(ctx, op, b.keys); err != nil {
			return err
		}
		return work(f)
	}, flags...)
}

func (b *bench) strings(ctx context.Context) error {
	return b.withKeys(ctx, set(value), func(f *fleet) error {
		sets := pipelined(set(value), b.keys)
		f.setAndGet(ctx, "pipeline 1", atLeast(1.1), sets.depth(1), get(value))
		f.setAndGet(ctx, "pipeline 16", atLeast(1.6), sets, get(value))
		f.setAndGet(ctx, "pipeline 64", atLeast(2.1), sets.depth(64), get(value))
		f.roundTrip(ctx, "One client's SET", set(value))
		return nil
	})
}

func (b *bench) withTTLs(ctx context.Context) error {
	expiring := set(value, "EX", "86400")
	return b.withKeys(ctx, expiring, func(f *fleet) error {
		f.setAndGet(ctx, "pipeline 16, with TTLs", atLeast(1.3), pipelined(expiring, b.keys), get(value))
		return nil
	})
}

// withAOF turns rewrites off: one server's would run during the other's slices.
func (b *bench) withAOF(ctx context.Context) error {
	return b.withKeys(ctx, set(value), func(f *fleet) error {
		f.setAndGet(ctx, "pipeline 16, AOF everysec", atLeast(1.3), pipelined(set(value), b.keys), get(value))
		f.roundTrip(ctx, "One client's SET, AOF everysec", set(value))
		return nil
	}, "--appendonly", "yes", "--appendfsync", "everysec", "--auto-aof-rewrite-percentage", "0")
}

func (b *bench) shapes(ctx context.Context) error {
	return b.withKeys(ctx, set(value), func(f *fleet) error {
		sets := pipelined(set(value), b.keys)
		sets.connections = 1000
		f.setAndGet(ctx, "pipeline 16, 1,000 connections", atLeast(1.1), sets, get(value))
		f.setAndGet(ctx, "pipeline 16, one hot key", atLeast(1.1), pipelined(set(value), 1), get(value))
		tagged := load.Command("SET", "{t}:############", value)
		if err := f.fill(ctx, tagged, b.keys); err != nil {
			return err
		}
		f.setAndGet(ctx, "pipeline 16, one hash tag", atLeast(1.1), pipelined(tagged, b.keys), load.Command("GET", "{t}:############").Returns(value))
		for _, size := range []struct{ kilobytes, pipeline int }{{1, 16}, {100, 1}} {
			large, keys := valueOf(size.kilobytes<<10), b.keys/10/size.kilobytes
			if err := f.fill(ctx, set(large), keys); err != nil {
				return err
			}
			name := fmt.Sprintf("pipeline %d, %d KB values", size.pipeline, size.kilobytes)
			f.setAndGet(ctx, name, atLeast(1.1), pipelined(set(large), keys).depth(size.pipeline), get(large))
		}
		return nil
	})
}
