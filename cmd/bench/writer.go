package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/troupekv/troupe/cmd/internal/admin"
)

// A writer sets a new key in its shard every millisecond. It stays with a node
// as long as that acknowledges, and otherwise tries the shard's other one.
type writer struct {
	tag          string
	members      [2]*member
	clients      [2]*redis.Client
	current      atomic.Int32 // the one that last acknowledged
	acknowledged []string
	outage       time.Duration
}

func newWriter(tag string, master, replica *member) *writer {
	dialer := admin.Dialer{Timeout: outageGap}
	return &writer{
		tag: tag, members: [2]*member{master, replica},
		clients: [2]*redis.Client{dialer.Dial(master.Addr), dialer.Dial(replica.Addr)},
	}
}

func (w *writer) close() {
	w.clients[0].Close()
	w.clients[1].Close()
}

func (w *writer) master() *member { return w.members[w.current.Load()] }

func (w *writer) run(ctx context.Context) {
	last := time.Now()
	countGap := func() {
		if gap := time.Since(last); gap > outageGap {
			w.outage += gap
		}
		last = time.Now()
	}
	defer countGap()
	for n, node := 0, int32(0); pause(ctx, probeInterval) == nil; n++ {
		key := fmt.Sprintf("{%s}%d", w.tag, n)
		if w.clients[node].Set(ctx, key, n, 0).Err() != nil {
			node = 1 - node
			_ = pause(ctx, 10*probeInterval)
			continue
		}
		countGap()
		w.current.Store(node)
		w.acknowledged = append(w.acknowledged, key)
	}
}

func (w *writer) countLost(ctx context.Context) (lost int, err error) {
	for keys := range slices.Chunk(w.acknowledged, 1000) {
		node := w.current.Load()
		err := admin.Await(ctx, func() error {
			found, err := w.members[node].Client.Exists(ctx, keys...).Result()
			if node = 1 - node; err == nil {
				lost += len(keys) - int(found)
			}
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	return lost, nil
}
