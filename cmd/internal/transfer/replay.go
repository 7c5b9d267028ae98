package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// replayer turns one master's stream into commands for the target. Transactions lose their frame, since nobody reads there yet.
type replayer struct {
	*loader
	target   *target
	commands *commandTable
	// slots are the master's, and database is the one that its stream has selected.
	slots    admin.Slots
	database int
	// databases holds those that the target is known to have.
	databases map[int]bool
	writes    int64
}

func (r *replayer) checkDatabase(ctx context.Context, database int) error {
	if database == 0 || r.databases[database] {
		return nil
	}
	r.databases[database] = true
	return r.target.checkDatabase(ctx, database)
}

func (r *replayer) apply(ctx context.Context, args [][]byte, encoded []byte) (err error) {
	if len(args) == 0 {
		return nil
	}
	name := strings.ToLower(string(args[0]))
	switch name {
	case "ping", "replconf", "multi", "exec", "publish", "spublish":
		return nil
	case "select":
		r.database, err = strconv.Atoi(string(args[len(args)-1]))
		return err
	case "cluster", "restore-asking":
		// One master would tell of the keys' end, and another of their arrival, in no known order.
		if len(r.slots) < hashslot.Count {
			return errors.New("the source is moving slots, which it must not do during an import")
		}
	}
	r.writes++
	if err := r.checkDatabase(ctx, r.database); err != nil {
		return err
	}
	if name == "function" || name == "script" || name == "flushall" || name == "flushdb" || name == "swapdb" {
		return r.applyToAll(ctx, name, args)
	}
	if r.target.owners[0].Standalone {
		r.next.addEncoded(0, r.database, 0, encoded)
		return nil
	}
	keys, err := r.commands.keysOf(ctx, name, args)
	if err != nil {
		return blame(args, err)
	}
	if slot := hashslot.Of(keys[0]); !slices.ContainsFunc(keys[1:], func(key []byte) bool { return hashslot.Of(key) != slot }) {
		r.next.addEncoded(slot, r.database, 0, encoded)
		return nil
	}
	return r.applyAcrossSlots(ctx, name, args, keys)
}

func asAny(args [][]byte) []any {
	words := make([]any, len(args))
	for i, arg := range args {
		words[i] = arg
	}
	return words
}

// applyToAll is for a command without keys.
func (r *replayer) applyToAll(ctx context.Context, name string, args [][]byte) error {
	if err := r.flush(ctx, exactlyOnce); err != nil {
		return err
	}
	if name == "function" {
		return r.applyFunction(ctx, args)
	}
	if name != "script" && len(r.slots) < hashslot.Count {
		return fmt.Errorf("one of the source's masters has run %s, which concerns only a part of the target", strings.ToUpper(name))
	}
	return r.target.onMasters(ctx, func(c *redis.Client) error {
		_, err := c.Pipelined(ctx, func(p redis.Pipeliner) error {
			p.Do(ctx, "SELECT", r.database)
			p.Do(ctx, asAny(args)...)
			p.Do(ctx, "SELECT", 0)
			return nil
		})
		return err
	})
}

// applyFunction lets a library be replaced, since each of the source's masters tells of it.
func (r *replayer) applyFunction(ctx context.Context, args [][]byte) error {
	switch last := args[len(args)-1]; strings.ToLower(string(args[min(1, len(args)-1)])) {
	case "load":
		return r.target.function(ctx, "LOAD", "REPLACE", last)
	case "restore":
		if !strings.EqualFold(string(last), "flush") {
			return r.target.function(ctx, "RESTORE", args[min(2, len(args)-1)], "REPLACE")
		}
	}
	return r.target.function(ctx, asAny(args[1:])...)
}
