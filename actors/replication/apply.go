package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// maxTransaction bounds what is held of the stream until its last command arrives.
const maxTransaction = 4 << 30

func (l *link) applyStream(ctx context.Context, acks *acknowledger) error {
	r := l.replication
	ctx, cancel := context.WithCancelCause(ctx)
	acks.begin()
	awaitAcks := r.Workers.Start("acknowledger", func() {
		cancel(acks.run(ctx))
		l.conn.Close()
	})
	defer awaitAcks()
	defer l.conn.Close()
	defer cancel(nil)

	applier, asked := r.Data.Exec.NewApplier(exec.FromMaster), false
	applier.KeepsBuffers, applier.Workers = true, r.Workers
	applier.Control = func(args [][]byte) (bool, error) {
		if plugins.Is(args[0], "replconf") {
			asked = true
			return true, nil
		}
		return l.followSetSlot(args), nil
	}
	for buf := make([]byte, 0, readBuffer); ; {
		n, err := l.in.Read(buf[len(buf):cap(buf)])
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		buf = buf[:len(buf)+n]
		applied, err := applier.Apply(ctx, buf)
		if err == nil && len(buf)-applied > maxTransaction {
			err = fmt.Errorf("a transaction is longer than %d bytes", maxTransaction)
		}
		switch {
		case err == nil:
		case ctx.Err() != nil && errors.Is(err, context.Cause(ctx)):
			return err // The command was waiting for its turn, and has changed nothing.
		default:
			if errors.Is(err, exec.ErrPartlyApplied) {
				err = errors.Join(err, r.diverge())
			}
			l.stuck = fmt.Errorf("cannot follow the master's stream: %w", err)
			return dataError{l.stuck}
		}
		acks.send(asked)
		asked = false
		buf = keepRest(buf, applied, min(applier.Announced(), maxTransaction))
	}
}

// diverge gives up the shard's history, for data that the master never had. Neither this
// node nor one that loads its snapshot can then resume, and it is no in-sync copy.
func (r *Replication) diverge() error {
	r.Data.Stream.Disown(commitlog.NewID())
	r.mailbox.PostUserMessage(stopFeeding{errRoleChanged})
	r.mu.Lock()
	r.setWhole(false, "")
	r.mu.Unlock()
	return r.RenewCopy()
}

// keepRest drops what has been applied, and leaves room to read into. The applier may have kept a large buffer.
func keepRest(buf []byte, applied, announced int) []byte {
	switch rest := buf[applied:]; {
	case applied == 0 && len(buf) == cap(buf) && announced > 2*len(buf):
		return append(make([]byte, 0, resp.NextSize(len(buf), announced)), buf...)
	case applied == 0 && len(buf) == cap(buf):
		return slices.Grow(buf, len(buf))
	case applied == 0:
		return buf
	case cap(buf) > 16*readBuffer && len(rest) < readBuffer, cap(buf) > exec.LargeBuffer && applied > cap(buf)/2:
		return append(make([]byte, 0, max(readBuffer, 2*len(rest))), rest...)
	default:
		return buf[:copy(buf, rest)]
	}
}

// followSetSlot takes the CLUSTER SETSLOT that a Valkey master replicates.
func (l *link) followSetSlot(args [][]byte) bool {
	if len(args) < 4 || !plugins.Is(args[0], "cluster") || !plugins.Is(args[1], "setslot") {
		return false
	}
	slot, _ := resp.ParseInt(args[2])
	node := string(append(args, nil)[4])
	// The bus carries the outcome too, so a refusal here loses nothing.
	if err := l.replication.FollowSetSlot(int(slot), strings.ToLower(string(args[3])), node); err != nil {
		l.replication.Logger.Warn("cannot follow the master's CLUSTER SETSLOT", "slot", slot, "error", err)
	}
	return true
}
