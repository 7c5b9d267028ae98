package chaos

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/wait"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

const (
	// About how long each kind of move takes over a slot with its ballast.
	atomicWindow   = 30 * time.Millisecond
	keyByKeyWindow = 300 * time.Millisecond

	keysPerBatch = 10
	// batchPause keeps a slot open for long enough that clients are sent back and forth.
	batchPause = 10 * time.Millisecond
)

// chooseMove keeps the fault's shard at one end of the move.
func (s *scene) chooseMove() {
	tags := slotTags()
	s.slot = hashslot.Of([]byte(tags[s.random.IntN(len(tags))]))
	s.source = slices.IndexFunc(s.slots[:], func(slots admin.Slots) bool { return slices.Contains(slots, s.slot) })
	if s.target = s.shard; s.target == s.source {
		s.target = (s.source + 1 + s.random.IntN(shards-1)) % shards
	}
}

func (s *scene) moveAtomically(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	source, target := s.masters[s.source], s.masters[s.target]
	s.journal.Printf("move slot %d from %s to %s, atomically", s.slot, source.Addr, target.Addr)
	return admin.MoveSlots(ctx, s.admin.Client(source.Addr), admin.Slots{s.slot}, target.id)
}

// attemptAtomicMove lets the move fail, as it may when an end dies.
func (s *scene) attemptAtomicMove(ctx context.Context) error {
	if err := s.moveAtomically(ctx); err != nil {
		s.journal.Print("the move failed: ", err)
	}
	return nil
}

// moveKeyByKey starts again after any error, with whichever nodes then lead the two shards.
func (s *scene) moveKeyByKey(ctx context.Context) error {
	s.journal.Printf("move slot %d from shard %d to shard %d, key by key", s.slot, s.source, s.target)
	var last string
	return wait.Within(ctx, patience, func(ctx context.Context) error {
		source, err1 := s.masterOf(ctx, s.source)
		target, err2 := s.masterOf(ctx, s.target)
		err := errors.Join(err1, err2)
		if err == nil {
			err = s.migrate(ctx, source, target)
		}
		if err != nil && err.Error() != last {
			last = err.Error()
			s.journal.Print("the move must be resumed: ", err)
		}
		return err
	})
}

func (s *scene) migrate(ctx context.Context, source, target *member) error {
	from, to := s.admin.Client(source.Addr), s.admin.Client(target.Addr)
	setSlot := func(c *redis.Client, state string, node *member) error {
		return c.Do(ctx, "CLUSTER", "SETSLOT", s.slot, state, node.id).Err()
	}
	owned, err := s.admin.OwnSlots(ctx, target.Addr)
	if err != nil {
		return err
	}
	if !slices.Contains(owned, s.slot) {
		if err := setSlot(to, "IMPORTING", source); err != nil {
			return err
		}
		if err := setSlot(from, "MIGRATING", target); err != nil {
			return err
		}
		if err := s.drain(ctx, from, target); err != nil {
			return err
		}
	}
	if err := setSlot(to, "NODE", target); err != nil {
		return err
	}
	return setSlot(from, "NODE", target)
}

func (s *scene) drain(ctx context.Context, source *redis.Client, target *member) error {
	for {
		keys, err := source.ClusterGetKeysInSlot(ctx, s.slot, keysPerBatch).Result()
		if err != nil || len(keys) == 0 {
			return err
		}
		// After a MIGRATE that failed both ends may hold a key, and the source's is the one that clients use.
		args := []any{"MIGRATE", target.host, target.proxyPort, "", 0, NodeTimeout.Milliseconds(), "REPLACE", "KEYS"}
		for _, key := range keys {
			args = append(args, key)
		}
		if err := errors.Join(source.Do(ctx, args...).Err(), wait.Sleep(ctx, batchPause)); err != nil {
			return err
		}
	}
}
