package exec

import (
	"context"
	"slices"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// Order is a command of a client without a connection.
type Order struct {
	Args [][]byte
	// Asking is as if ASKING came before it.
	Asking bool
}

// Do runs commands in turn, and waits until their replies are committed.
// After an error there is no reply, and any of the commands may have run.
func (e *Executor) Do(ctx context.Context, client plugins.Client, reply *resp.Writer, orders ...Order) error {
	// The offset makes WAIT cover the client's earlier writes.
	r, start := e.NewRunner(Client{Identity: client, Offset: e.Stream.Offset()}), reply.Len()
	r.Begin()
	defer r.releaseKept() // A plugin may panic between two turns, and its actor goes on.
	err := r.runOrders(ctx, reply, orders)
	if err == nil {
		err = r.endCommitted(ctx)
	}
	if err != nil {
		reply.Truncate(start)
	}
	return err
}

func (r *Runner) runOrders(ctx context.Context, reply *resp.Writer, orders []Order) error {
	batch := make([]Request, min(len(orders), BatchSize))
	for some := range slices.Chunk(orders, BatchSize) {
		for i, order := range some {
			batch[i] = Request{Args: order.Args}
		}
		r.Prepare(batch[:len(some)])
		for i, order := range some {
			r.client.Asking = order.Asking
			if err := r.runToEnd(ctx, &batch[i], reply); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Runner) runToEnd(ctx context.Context, req *Request, reply *resp.Writer) error {
	for pending := r.Run(req, reply); pending != nil; pending = r.Run(req, reply) {
		// The wait has a ticket of its own, so what came before is settled first.
		earlier := r.End()
		ticket, late := r.ticket, resp.Writer{RESP3: reply.RESP3}
		pending.Wait(ctx, &late)
		if earlier == nil {
			earlier = ticket.Await(ctx)
		}
		if earlier == nil && !pending.Retry {
			reply.Raw(late.Bytes())
			earlier = r.endCommitted(ctx)
		}
		if r.Begin(); earlier != nil || !pending.Retry {
			return earlier
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) endCommitted(ctx context.Context) error {
	if err := r.End(); err != nil {
		return err
	}
	return r.ticket.Await(ctx)
}

// SlotOf returns the slot of a command's first key, or -1.
func (e *Executor) SlotOf(args [][]byte) int {
	spec, err := e.Commands.Resolve(args)
	if err != nil {
		return noSlot
	}
	var room [1]plugins.KeyRef
	if keys := spec.KeysIn(args, room[:0]); len(keys) > 0 {
		return hashslot.Of(args[keys[0].Index])
	}
	return noSlot
}

// Arguments returns a command's words as a handler gets them.
func Arguments(words []string) [][]byte {
	size := 0
	for _, word := range words {
		size += len(word)
	}
	all, args := make([]byte, 0, size), make([][]byte, len(words))
	for i, word := range words {
		all = append(all, word...)
		args[i] = all[len(all)-len(word) : len(all) : len(all)]
	}
	return args
}
