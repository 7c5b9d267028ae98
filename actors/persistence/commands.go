package persistence

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const errSaving plugins.Error = "ERR Background save already in progress"

// Manifest declares the keeper's settings, commands and INFO section.
func (k *Keeper) Manifest() plugins.Manifest {
	const admin = plugins.Admin | plugins.NoScript
	return plugins.Manifest{
		Name:     "persistence",
		Settings: k.keys(),
		Info:     []plugins.InfoSection{{Name: "Persistence", Fields: k.info}},
		Commands: []plugins.Command{{
			Name: "save", Arity: 1, Flags: admin | plugins.NoMulti, Run: k.save,
			Summary: "Saves a snapshot, and answers when it is on disk. Other clients are served meanwhile.",
		}, {
			Name: "bgsave", Syntax: "[SCHEDULE]", Arity: -1, Flags: admin, Run: k.saveInBackground,
			Summary: "Starts to save a snapshot.",
		}, {
			Name: "lastsave", Arity: 1, Flags: plugins.Loading | plugins.Stale | plugins.Fast, Run: k.lastSave,
			Categories: plugins.CategoryAdmin | plugins.CategoryDangerous, Tips: []string{"nondeterministic_output"},
			Summary: "Returns the Unix time of the last snapshot.",
		}, {
			Name: "bgrewriteaof", Arity: 1, Flags: admin, Run: k.rewriteInBackground,
			Summary: "Starts to replace the append-only files with a snapshot of the data.",
		}, {
			Name: "waitaof", Syntax: "numlocal numreplicas timeout", Arity: 4, Run: k.waitForDisks,
			Categories: plugins.CategoryConnection | plugins.CategoryBlocking, Tips: []string{"request_policy:all_shards", "response_policy:agg_min"},
			Summary: "Waits until the client's writes are synced to the append-only file here and on replicas.",
		}, {
			Name: "debug", Arity: -2, Subcommands: []plugins.Command{{
				Name: "reload", Syntax: "[NOSAVE]", Arity: -2, Flags: admin | plugins.Stale | plugins.NoMulti, Run: k.debugReload,
				Summary: "Saves a snapshot, unless told not to, and replaces the data with what the file holds.",
			}},
		}},
	}
}

func (k *Keeper) save(call plugins.Call) error {
	if k.saver.job.status().busy() {
		return errSaving
	}
	return call.Defer(func(ctx context.Context, reply *resp.Writer) error {
		reply.OK()
		return k.saver.actor.do(ctx, func() error { return k.saver.save("SAVE") })
	})
}

func (k *Keeper) saveInBackground(call plugins.Call) error {
	args := call.Args()
	schedule := len(args) == 2 && plugins.Is(args[1], "schedule")
	if len(args) > 1 && !schedule {
		return plugins.ErrSyntax
	}
	cut, busy := k.saver.job.request()
	if busy {
		return errSaving
	}
	k.saver.actor.poke()
	return announce(call, cut, "Background saving")
}

func (k *Keeper) rewriteInBackground(call plugins.Call) error {
	cut, busy := k.journal.job.request()
	if busy {
		return plugins.Error("ERR Background append only file rewriting already in progress")
	}
	k.journal.actor.poke()
	return announce(call, cut, "Background append only file rewriting")
}

// announce answers after the cut, so that the client's later writes are not in
// the snapshot. A transaction cannot wait for that.
func announce(call plugins.Call, cut <-chan struct{}, what string) error {
	if !call.CanBlock() {
		call.Reply().Status(what + " scheduled")
		return nil
	}
	return call.Defer(func(ctx context.Context, reply *resp.Writer) error {
		select {
		case <-cut:
		case <-ctx.Done():
		}
		reply.Status(what + " started")
		return nil
	})
}

func (k *Keeper) lastSave(call plugins.Call) error {
	call.Reply().Int(k.saver.lastSaved().Unix())
	return nil
}

func (k *Keeper) waitForDisks(call plugins.Call) error {
	local, replicas, timeout, err := parseWait(call.Args())
	switch {
	case err != nil:
		return err
	case k.Data.IsReplica():
		return errors.New("WAITAOF cannot be used with replica instances. " +
			"Please also note that writes to replicas are just local and are not propagated.")
	case local && !k.settings.appendOnly.Get():
		return errors.New("WAITAOF cannot be used when numlocal is set but appendonly is disabled.")
	}
	offset := min(exec.ClientOf(call).Offset, k.Data.Stream.Offset())
	return call.Defer(func(ctx context.Context, reply *resp.Writer) error {
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		if local {
			if err, failed := errors.AsType[plugins.Error](k.progress.awaitSynced(ctx, offset)); failed {
				return err
			}
		}
		acknowledged := k.AwaitReplicas(ctx, offset, replicas)
		synced, inUse := k.Synced()
		if k.Data.IsReplica() {
			return exec.ErrDemoted // The offsets may be of another history by now.
		}
		reply.Array(2)
		reply.Int(oneIf(inUse && synced >= offset))
		reply.Int(int64(acknowledged))
		return nil
	})
}

func parseWait(args [][]byte) (local bool, replicas int, timeout time.Duration, err error) {
	locals, badLocals := plugins.Int(args[1])
	others, badOthers := plugins.Int(args[2])
	millis, badTimeout := plugins.Int(args[3])
	switch {
	case badLocals != nil:
		err = badLocals
	case locals < 0 || locals > 1:
		err = errors.New("value is out of range, value must between 0 and 1")
	case badOthers != nil || others < 0:
		err = errors.New("value is out of range, must be positive")
	case badTimeout != nil:
		err = errors.New("timeout is not an integer or out of range")
	case millis < 0:
		err = errors.New("timeout is negative")
	}
	const longest = math.MaxInt64 / int64(time.Millisecond) / 2
	return locals == 1, int(others), time.Duration(min(millis, longest)) * time.Millisecond, err
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
