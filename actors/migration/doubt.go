package migration

import (
	"bytes"
	"iter"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/migration/protocol"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/transport/resp"
)

// keyBatches yields keys together with their database.
type keyBatches = iter.Seq2[int64, [][]byte]

// doubt holds up a slot until its machine ends. The keys in doubt come in batches. It
// takes over the caller's turn at the departure, and belongs to the actor's turn.
func (m *Migration) doubt(d *departure, cause protocol.Cause, keys keyBatches) {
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

func (m *Migration) keysOf(slot int) keyBatches {
	return func(yield func(int64, [][]byte) bool) {
		runner := m.Data.Exec.NewRunner(exec.Client{})
		for database, table := range m.Data.Slots.Store.Tables(slot) {
			for cursor, more := uint32(0), true; more; more = cursor != 0 {
				var keys [][]byte
				runner.Begin()
				runner.Visit(slot, func(exec.Turn) {
					cursor = table.Scan(cursor, pipelineDepth, func(item *keyspace.Item) { keys = append(keys, bytes.Clone(item.Key())) })
				})
				_ = runner.End() // Nothing was changed, and no reply depends on it.
				if len(keys) > 0 && !yield(int64(database), keys) {
					return
				}
			}
		}
	}
}

func inBatches(database int64, keys [][]byte) keyBatches {
	return func(yield func(int64, [][]byte) bool) {
		for batch := range slices.Chunk(keys, pipelineDepth) {
			if !yield(database, batch) {
				return
			}
		}
	}
}

func (m *Migration) dropCopies(d *departure, batches keyBatches) error {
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
	for database, keys := range batches {
		if err := t.use(database); err != nil {
			return err
		}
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
