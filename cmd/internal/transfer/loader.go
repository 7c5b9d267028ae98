package transfer

import (
	"context"

	"github.com/troupekv/troupe/keyspace/rdb"
)

// loader fills one batch while the last is on its way.
type loader struct {
	router *router
	// check judges each reply. Calls do not overlap.
	check func(reply) error
	// next is being filled, and sent is on its way until outcome, if that is set, has a value.
	next, sent *batch
	outcome    chan error
}

func newLoader(r *router, check func(reply) error) *loader {
	return &loader{router: r, check: check, next: new(batch), sent: new(batch)}
}

// store adds a snapshot's key, and sends the batch if that fills it.
func (l *loader) store(ctx context.Context, snapshot *rdb.Reader, record *rdb.Record, slot int, overwrite bool) error {
	if l.next.addKey(snapshot, record, slot, overwrite); l.next.isFull() {
		return l.advance(ctx, repeatable)
	}
	return nil
}

// advance sends the batch that has been filled, once the last has its replies.
func (l *loader) advance(ctx context.Context, m mode) error {
	if err := l.wait(); err != nil || len(l.next.commands) == 0 {
		return err
	}
	l.sent.reset()
	l.next, l.sent, l.outcome = l.sent, l.next, make(chan error, 1)
	go func(b *batch, outcome chan<- error) {
		replies, err := l.router.exchange(ctx, b, m)
		for i := 0; i < len(replies) && err == nil; i++ {
			if err = l.check(replies[i]); err != nil {
				err = b.blame(i, err)
			}
		}
		outcome <- err
	}(l.sent, l.outcome)
	return nil
}

func (l *loader) wait() (err error) {
	if l.outcome != nil {
		err, l.outcome = <-l.outcome, nil
	}
	return err
}

// flush returns when all that was added has its reply.
func (l *loader) flush(ctx context.Context, m mode) error {
	if err := l.advance(ctx, m); err != nil {
		return err
	}
	return l.wait()
}

func (l *loader) close() {
	_ = l.wait() // Another error has ended the work.
	l.router.close()
}
