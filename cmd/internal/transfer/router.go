package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/wait"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/resp"
)

// router sends each command to the master of its slot, and follows the cluster's changes. One goroutine uses it at a time.
type router struct {
	admin *admin.Admin
	// seeds are the addresses at which to ask for the owners.
	seeds  []string
	owners [hashslot.Count]*lane
	lanes  map[string]*lane
	// greeting is sent on each new connection.
	greeting [][]string
}

// lane is the way to one master.
type lane struct {
	addr     string
	conn     *conn
	database int
	// indexes are the commands of this round, and out is their bytes.
	indexes []int
	out     []byte
	// answered is how many of them have their reply, and err why the others do not.
	answered int
	err      error
}

func (t *target) newRouter(greeting ...[]string) *router {
	r := &router{admin: t.admin, seeds: []string{t.seed}, lanes: map[string]*lane{}, greeting: greeting}
	r.learn(t.owners)
	return r
}

func (r *router) learn(owners []admin.Owner) {
	for _, owner := range owners {
		if r.lanes[owner.Addr] == nil {
			r.lanes[owner.Addr], r.seeds = &lane{addr: owner.Addr}, append(r.seeds, owner.Addr)
		}
		for _, slot := range owner.Slots {
			r.owners[slot] = r.lanes[owner.Addr]
		}
	}
}

func (r *router) close() {
	for _, l := range r.lanes {
		l.hangUp()
	}
}

func (l *lane) hangUp() {
	if l.conn != nil {
		l.conn.Close()
		l.conn, l.database = nil, 0
	}
}

// mode says what may be done with a command whose fate is unknown.
type mode bool

const (
	// repeatable commands may run twice, and in any order.
	repeatable mode = true
	// exactlyOnce commands must run once, and in order within their slot.
	exactlyOnce mode = false
)

// exchange returns each command's reply, once none is a redirect or another refusal that passes.
func (r *router) exchange(ctx context.Context, b *batch, m mode) ([]reply, error) {
	replies, pending := make([]reply, len(b.commands)), make([]int, len(b.commands))
	for i := range pending {
		pending[i] = i
	}
	for deadline := time.Now().Add(patience); len(pending) > 0; {
		r.round(ctx, b, pending, replies)
		var cause error
		if pending, cause = r.leftOver(b, replies, m); errors.Is(cause, errUnknownFate) || ctx.Err() != nil {
			return nil, cmp.Or(context.Cause(ctx), cause)
		}
		if len(pending) > 0 && time.Now().After(deadline) {
			return nil, cause
		} else if len(pending) > 0 {
			r.refresh(ctx)
		}
	}
	return replies, nil
}

func (r *router) round(ctx context.Context, b *batch, pending []int, replies []reply) {
	for _, l := range r.lanes {
		l.indexes, l.answered, l.err = l.indexes[:0], 0, nil
	}
	for _, i := range pending {
		l := r.owners[b.commands[i].slot]
		l.indexes = append(l.indexes, i)
	}
	var running sync.WaitGroup
	for _, l := range r.lanes {
		if len(l.indexes) > 0 {
			running.Go(func() {
				if l.err = r.connect(ctx, l); l.err == nil {
					l.err = l.carry(b, replies)
				}
			})
		}
	}
	running.Wait()
}

func (r *router) connect(ctx context.Context, l *lane) (err error) {
	if l.conn != nil {
		return nil
	}
	if l.conn, err = dial(ctx, r.admin.Dialer(), l.addr); err != nil {
		return err
	}
	for _, args := range r.greeting {
		if _, err := l.conn.call(args...); err != nil {
			l.hangUp()
			return err
		}
	}
	return nil
}

// carry writes while it reads, since a server stops reading from a client that leaves its replies unread.
func (l *lane) carry(b *batch, replies []reply) error {
	l.out = l.out[:0]
	selected := l.database
	for _, i := range l.indexes {
		c := b.commands[i]
		if c.database != selected {
			l.out, selected = resp.AppendCommand(l.out, "SELECT", strconv.Itoa(c.database)), c.database
		}
		l.out = append(l.out, b.bytes[c.start:c.end]...)
	}
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() { _, _ = l.conn.Write(l.out) }) // The reading fails too.
	for _, i := range l.indexes {
		var err error
		if replies[i], err = l.read(b.commands[i]); err != nil {
			l.conn.Close()
			return err
		}
		l.answered++
	}
	return nil
}

// read returns a command's reply or, for a transaction, the first error among its replies.
func (l *lane) read(c command) (result reply, err error) {
	count := c.queued + 1
	if c.database != l.database {
		count, l.database = count+1, c.database
	}
	for ; count > 0 && err == nil; count-- {
		var next reply
		if next, err = l.conn.reply(); result.err() == nil {
			result = next
		}
	}
	return result, err
}

var errUnknownFate = errors.New("the target may lack some writes, or have them out of order")

// leftOver lists the commands of the last round that must be sent again, and gives one reason.
func (r *router) leftOver(b *batch, replies []reply, m mode) (pending []int, cause error) {
	for _, l := range r.lanes {
		refused := map[int]bool{}
		for _, i := range l.indexes[:l.answered] {
			if slot := b.commands[i].slot; replies[i].passes() {
				pending, refused[slot], cause = append(pending, i), true, fmt.Errorf("%s: %w", l.addr, replies[i].err())
			} else if m == exactlyOnce && refused[slot] {
				return nil, fmt.Errorf("%w: %w", errUnknownFate, cause)
			}
		}
		if l.err == nil {
			continue
		}
		pending, cause = append(pending, l.indexes[l.answered:]...), fmt.Errorf("%s: %w", l.addr, l.err)
		if m == exactlyOnce && l.conn != nil {
			return nil, fmt.Errorf("%w: %w", errUnknownFate, cause)
		}
		l.hangUp()
	}
	slices.Sort(pending)
	return pending, cause
}

// passes reports whether a refusal is of the kind that a failover or a slot move causes.
func (r reply) passes() bool {
	return r.kind == '-' && slices.ContainsFunc([]string{"MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "LOADING", "MASTERDOWN"}, r.refusedWith)
}

// refresh keeps the owners that it has if no node can tell them now.
func (r *router) refresh(ctx context.Context) {
	if wait.Sleep(ctx, 10*time.Millisecond) != nil {
		return
	}
	for _, seed := range r.seeds {
		if owners, err := r.admin.OwnersSeenBy(ctx, seed); err == nil {
			r.learn(owners)
			// The next time, another node is asked first.
			r.seeds = append(r.seeds[1:], r.seeds[0])
			return
		}
	}
}
