package replication

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/engine"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// maxTransaction bounds what is held of the stream until its last command arrives.
const maxTransaction = 4 << 30

func (l *link) applyStream(ctx context.Context) error {
	r := l.replication
	ctx, cancel := context.WithCancel(ctx)
	var acks sync.WaitGroup
	defer acks.Wait()
	defer l.conn.Close()
	defer cancel()
	acks.Go(func() { l.sendAcks(ctx) })

	applier, asked := r.Engine.NewApplier(engine.FromMaster), false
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
			return err
		}
		buf = buf[:len(buf)+n]
		applied, err := applier.Apply(ctx, buf)
		if err == nil && len(buf)-applied > maxTransaction {
			err = fmt.Errorf("a transaction is longer than %d bytes", maxTransaction)
		}
		if err != nil {
			r.mu.Lock()
			r.standing = standing{diverged: true}
			r.mu.Unlock()
			return dataError{fmt.Errorf("the master's stream stops here, and a full sync must follow: %w", err)}
		}
		if asked {
			asked = false
			l.acknowledge()
		}
		buf = keepRest(buf, applied)
	}
}

// keepRest drops what has been applied, and leaves room to read into.
func keepRest(buf []byte, applied int) []byte {
	switch rest := buf[applied:]; {
	case applied == 0 && len(buf) == cap(buf):
		return slices.Grow(buf, len(buf))
	case applied == 0:
		return buf
	case cap(buf) > 16*readBuffer && len(rest) < readBuffer:
		return append(make([]byte, 0, readBuffer), rest...)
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

func (l *link) sendAcks(ctx context.Context) {
	r := l.replication
	second := time.NewTicker(time.Second)
	defer second.Stop()
	var ack resp.Request
	for {
		ack.Reset().Text("REPLCONF", "ACK").Int(r.Engine.Stream.Offset())
		if synced, ok := r.SyncedOffset(); ok {
			ack.Text("FACK").Int(synced)
		}
		// After an error the reader goes on, to apply all that the master sent before it went.
		if l.write(ack.AppendTo(nil)) != nil {
			return
		}
		select {
		case <-l.ackDue:
		case <-second.C:
		case <-ctx.Done():
			return
		}
	}
}
