package migration

import (
	"bytes"
	"iter"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/migration/protocol"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/transport/resp"
)

// doubt holds up a slot until its machine ends. The keys in doubt come in batches. It
// takes over the caller's turn at the departure, and belongs to the actor's turn.
func (m *Migration) doubt(d *departure, cause protocol.Cause, keys iter.Seq[[][]byte]) {
	d.inDoubt.Store(true)
	m.spawn("doubt", func() {
		machine := protocol.NewDoubt(m.env(m.Logger), time.Now(), d.slot, cause)
		end := m.run(d.ctx, machine, nil, func(effect protocol.Effect) (done protocol.Done) {
			switch effect := effect.(type) {
			case protocol.Ask:
				done.Err = m.ask(d.ctx, effect)
			case protocol.Commit:
				done.Err = m.Data.Watermark.Tenure().Await(d.ctx, m.Data.Stream.Offset())
			case protocol.DropCopies:
				done.Err = m.dropCopies(d, keys)
			}
			return done
		})
		if end.Err == nil {
			m.departures.update(func() { d.inDoubt.Store(false) })
			d.release()
		}
	})
}

// keysOf yields a slot's keys in batches.
func (m *Migration) keysOf(slot int) iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		runner := m.Data.Exec.NewRunner(exec.Client{})
		for cursor, more := uint32(0), true; more; {
			var keys [][]byte
			runner.Begin()
			runner.Visit(slot, func(t exec.Turn) {
				cursor = t.Table().Scan(cursor, pipelineDepth, func(item *keyspace.Item) { keys = append(keys, bytes.Clone(item.Key())) })
			})
			_ = runner.End() // Nothing was changed, and no reply depends on it.
			more = yield(keys) && cursor != 0
		}
	}
}

func (m *Migration) dropCopies(d *departure, batches iter.Seq[[][]byte]) error {
	select {
	case m.departures.calls <- struct{}{}:
		defer func() { <-m.departures.calls }()
	case <-d.ctx.Done():
		return d.ctx.Err()
	}
	peer := m.Data.View().MigratingTo(d.slot)
	if peer == nil {
		return errInDoubt
	}
	c, err := m.dialMember(d.ctx, peer, m.NodeTimeout())
	if err != nil {
		return err
	}
	defer c.Close()
	defer c.closeWith(d.ctx)()
	t, o := &target{conn: c}, order{login: m.Login()}
	if login := d.login.Load(); login != nil {
		o.login = *login
	}
	if err := t.prepare(o); err != nil {
		return err
	}
	token, err := t.takeToken(d.slot, m.Data.View().Myself().ID)
	if err != nil || token == noToken {
		return err
	}
	for keys := range batches {
		if err := t.drop(token, keys); err != nil {
			return err
		}
	}
	return t.awaitReplicas()
}

func (t *target) drop(token string, keys [][]byte) error {
	var out []byte
	for _, key := range keys {
		out = resp.AppendCommand(out, "CLUSTER", "DROPKEY", token, string(key))
	}
	err := t.write(out)
	for i := 0; i < len(keys) && err == nil; i++ {
		_, err = t.read()
	}
	return err
}
