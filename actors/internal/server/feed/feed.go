package feed

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/calls"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// fullLog is the size at which a slot starts another log, so that none takes long to save or to move.
	fullLog = 256 << 10
	// retryPause follows a read of logs that gave nothing, as while the cluster is down.
	retryPause = 100 * time.Millisecond
)

// Feed implements plugins.Feed.
type Feed struct {
	data   *data.Plane
	calls  plugins.Cluster
	prefix string
	grown  chan struct{}

	mu sync.Mutex
	// logs has those of each slot in order.
	logs  map[int][]knownLog
	tails map[int]tail
	// lastBegun is the time in the name of the newest log.
	lastBegun int64
}

type knownLog struct {
	place
	key  string
	size int
	// memory is size and what the key takes besides.
	memory int
}

// note takes a log's new size, which is 0 once it has gone, and returns by how much it grew.
func (f *Feed) note(slot int, l knownLog) (growth int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tails[slot] = f.tails[slot].follow(l)
	logs := f.logs[slot]
	at, found := slices.BinarySearchFunc(logs, l.key, func(known knownLog, key string) int { return strings.Compare(known.key, key) })
	if !found {
		logs = slices.Insert(logs, at, knownLog{})
	}
	f.data.Slots.AddFeedBytes(l.memory - logs[at].memory)
	if growth, logs[at] = l.size-logs[at].size, l; l.size == 0 {
		logs = slices.Delete(logs, at, at+1)
	}
	if f.logs[slot] = logs; len(logs) == 0 {
		delete(f.logs, slot)
	}
	if growth > 0 && len(f.grown) == 0 {
		f.grown <- struct{}{}
	}
	return growth
}

// oldestLogs returns the first log of each of some slots. A slot that is migrating
// has to wait, since an older log may be at the target already.
func (f *Feed) oldestLogs(limit int) (keys []string) {
	view := f.data.View()
	if !view.Myself().OwnsSlots() || f.data.IsReplica() {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// A map's order is random, which starves no slot.
	for slot, logs := range f.logs {
		if len(keys) == limit {
			break
		}
		if view.Serves(slot) && view.MigratingTo(slot) == nil {
			keys = append(keys, logs[0].key)
		}
	}
	return keys
}

// Read implements plugins.Feed.
func (f *Feed) Read(ctx context.Context, limit int) ([]plugins.FeedEntry, error) {
	for ctx.Err() == nil {
		viewChanged, grown := f.data.ViewChanged(), f.grown
		var retry <-chan time.Time
		if keys := f.oldestLogs(max(limit, 1)); len(keys) > 0 {
			if entries, err := f.read(ctx, keys, max(limit/len(keys), 1)); len(entries) > 0 || err != nil {
				return entries, err
			}
			retry, grown = time.After(retryPause), nil
		}
		select {
		case <-grown:
		case <-viewChanged:
		case <-retry:
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

func (f *Feed) read(ctx context.Context, keys []string, each int) (entries []plugins.FeedEntry, err error) {
	reads := make([][]string, len(keys))
	for i, key := range keys {
		reads[i] = []string{"FEED", "READ", key, strconv.Itoa(each)}
	}
	var blanks []plugins.FeedEntry
	for i, result := range f.calls.Pipeline(ctx, reads) {
		if errors.Is(result.Err, exec.ErrInTurn) {
			return nil, result.Err
		} else if result.Err != nil {
			continue
		}
		first, _ := result.Reply.Items[0].Int()
		for n, item := range result.Reply.Items[1:] {
			entry := parseEntry(item.Text)
			entry.Log, entry.Sequence, entry.Slot = keys[i], uint64(first)+uint64(n), hashslot.Of([]byte(keys[i]))
			if item.Text == blank {
				blanks = append(blanks, entry)
			} else {
				entries = append(entries, entry)
			}
		}
	}
	if len(blanks) > 0 {
		_ = f.Acknowledge(ctx, blanks) // Or else the next read does.
	}
	return entries, nil
}

// parseEntry gives a malformed entry, which only RESTORE can make, an empty command.
func parseEntry(text string) (entry plugins.FeedEntry) {
	parser := resp.Parser{MaxBulk: math.MaxInt}
	words, _, _ := parser.Next([]byte(text), nil)
	if len(words) < 2 {
		return entry
	}
	entry.Time, _ = plugins.Int(words[0])
	entry.Database, _ = plugins.Database(words[1])
	entry.Command = calls.Texts(words[2:])
	return entry
}

// Acknowledge implements plugins.Feed.
func (f *Feed) Acknowledge(ctx context.Context, entries []plugins.FeedEntry) error {
	last := map[string]uint64{}
	for _, entry := range entries {
		last[entry.Log] = max(last[entry.Log], entry.Sequence)
	}
	var trims [][]string
	for key, sequence := range last {
		trims = append(trims, []string{"FEED", "TRIM", key, strconv.FormatUint(sequence, 10)})
	}
	for _, result := range f.calls.Pipeline(ctx, trims) {
		if result.Err != nil {
			return result.Err
		}
	}
	return nil
}
