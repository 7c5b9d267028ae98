package transfer

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/resp"
)

// applyAcrossSlots is for a plain server's command whose keys are in several of the target's slots.
func (r *replayer) applyAcrossSlots(ctx context.Context, name string, args, keys [][]byte) error {
	b := r.next
	switch {
	case name == "del" || name == "unlink":
		for _, key := range keys {
			b.request.Text("DEL").Bytes(key)
			b.add(hashslot.Of(key), r.database)
		}
	// A master passes MSETNX on only if it has stored.
	case name == "mset" || name == "msetnx":
		for pair := range slices.Chunk(args[1:], 2) {
			b.request.Text("SET").Bytes(pair...)
			b.add(hashslot.Of(pair[0]), r.database)
		}
	case name == "copy" && slices.ContainsFunc(args[3:], func(arg []byte) bool { return bytes.EqualFold(arg, []byte("db")) }):
		return fmt.Errorf("%.200q: a copy into another database and another slot is unsupported", args[:3])
	default:
		if err := r.runOnCopies(ctx, name, args, keys); err != nil {
			return blame(args, err)
		}
	}
	return nil
}

// state is a key's DUMP, which is null if it is missing, and its PEXPIRETIME.
type state struct{ payload, expiry reply }

// addState adds the two commands whose replies are a key's state.
func (b *batch) addState(key []byte, slot, database int) {
	for _, name := range []string{"DUMP", "PEXPIRETIME"} {
		b.request.Text(name).Bytes(key)
		b.add(slot, database)
	}
}

func (s state) equal(other state) bool {
	return s.payload.text == other.payload.text && s.expiry.text == other.expiry.text
}

// appendStore appends the command that gives a key this state.
func (s state) appendStore(dst, key []byte) []byte {
	if s.payload.kind == 0 {
		return resp.AppendCommand(dst, []byte("DEL"), key)
	}
	at := s.expiry.text
	if at[0] == '-' {
		at = "0"
	}
	return resp.AppendCommand(dst, "RESTORE", string(key), at, s.payload.text, "ABSTTL", "REPLACE")
}

// runOnCopies works for any command. The target's keys are as the source's were when it ran that, so
// it runs on copies of them in one slot, inside a transaction, and those that it has changed are put back.
func (r *replayer) runOnCopies(ctx context.Context, name string, args, keys [][]byte) error {
	keys = slices.CompactFunc(slices.SortedFunc(slices.Values(keys), bytes.Compare), bytes.Equal)
	prefix, copies := "{troupe-import}"+rand.Text(), make([][]byte, len(keys))
	for i := range keys {
		copies[i] = fmt.Append(nil, prefix, i)
	}
	renamed := slices.Clone(args)
	for at := 1; at < len(args); at++ {
		if i, found := slices.BinarySearchFunc(keys, args[at], bytes.Compare); found {
			isKey, err := r.commands.isKeyAt(ctx, name, args, at)
			if err != nil {
				return err
			} else if isKey {
				renamed[at] = copies[i]
			}
		}
	}
	before, err := r.statesOf(ctx, keys)
	if err != nil {
		return err
	}
	after, err := r.transact(ctx, renamed, copies, before)
	for i := range after {
		if !after[i].equal(before[i]) {
			r.next.addEncoded(hashslot.Of(keys[i]), r.database, 0, after[i].appendStore(nil, keys[i]))
		}
	}
	return err
}

func (r *replayer) statesOf(ctx context.Context, keys [][]byte) ([]state, error) {
	if err := r.flush(ctx, exactlyOnce); err != nil {
		return nil, err
	}
	b := new(batch)
	for _, key := range keys {
		b.addState(key, hashslot.Of(key), r.database)
	}
	replies, err := r.router.exchange(ctx, b, repeatable)
	if err != nil {
		return nil, err
	}
	return statesIn(replies)
}

func statesIn(replies []reply) (states []state, err error) {
	for pair := range slices.Chunk(replies, 2) {
		states, err = append(states, state{pair[0], pair[1]}), errors.Join(err, pair[0].err(), pair[1].err())
	}
	return states, err
}

// transact leaves nothing behind, and so may be repeated.
func (r *replayer) transact(ctx context.Context, command, copies [][]byte, before []state) (after []state, err error) {
	script := resp.AppendCommand(nil, "MULTI")
	for i, key := range copies {
		script = before[i].appendStore(script, key)
	}
	script = resp.AppendCommand(script, command...)
	for _, key := range copies {
		script = resp.AppendCommand(resp.AppendCommand(script, []byte("DUMP"), key), []byte("PEXPIRETIME"), key)
	}
	script = resp.AppendCommand(resp.AppendCommand(script, append([][]byte{[]byte("DEL")}, copies...)...), "EXEC")
	b, count := new(batch), 3*len(copies)+2
	b.addEncoded(hashslot.Of(copies[0]), r.database, count+1, script)
	replies, err := r.router.exchange(ctx, b, repeatable)
	if err != nil {
		return nil, err
	}
	results := replies[0].items
	for _, result := range append(results, replies[0]) {
		if err := result.err(); err != nil {
			return nil, err
		}
	}
	if len(results) != count {
		return nil, fmt.Errorf("a transaction of %d commands has had %d replies", count, len(results))
	}
	return statesIn(results[len(copies)+1 : count-1])
}
