package migration

import (
	"bytes"
	"iter"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/transport/resp"
)

// confirmDeparture ends the doubt with which a migration begins. A successor that
// had not heard of it would deny the keys that clients have been sent away with.
// And the former master of an inherited one may have died in the middle of a MIGRATE.
func (m *Migration) confirmDeparture(d *departure, inherited bool) bool {
	committed := func() bool { return m.Data.Watermark.Tenure().Await(d.ctx, m.Data.Stream.Offset()) == nil }
	if !m.awaitView(d.ctx, func(view *cluster.View) bool { return !view.Recovering() }) || !retry(d.ctx, committed) {
		return false
	}
	// Without the promise this node's keys may be older than the target's.
	if m.Data.View().Promise().State == cluster.PromiseOff {
		return true
	}
	return m.awaitKnown(d.ctx) && (!inherited || m.dropCopies(d, m.keysOf(d.slot)))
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

// doubtKeys is for a transfer whose outcome is unknown.
func (m *Migration) doubtKeys(d *departure, keys [][]byte) {
	m.inTurn(func() { m.doubt(d, func() bool { return m.dropCopies(d, slices.Chunk(keys, pipelineDepth)) }) })
}

// dropCopies has the slot's target, whoever that is by then, delete its copies of
// keys that have stayed here. It reports false if the migration ends first.
func (m *Migration) dropCopies(d *departure, batches iter.Seq[[][]byte]) bool {
	for warned := false; ; warned = true {
		peer := m.Data.View().MigratingTo(d.slot)
		if peer == nil {
			return false
		}
		if !takesTokens(peer) {
			return true
		}
		err := m.dropCopiesAt(peer, d, batches)
		if err == nil {
			m.Logger.Info("a migration's target has no copy of the keys that stayed here", "slot", d.slot, "target", peer.ID)
			return true
		}
		if !warned && d.ctx.Err() == nil {
			m.Logger.Warn("writes to a migrating slot wait until its target has dropped its copies of the keys that stayed here; "+
				"CLUSTER SETSLOT with STABLE ends the wait and the migration", "slot", d.slot, "target", peer.ID, "error", err)
		}
		if !sleep(d.ctx, reapRetry) {
			return false
		}
	}
}

func takesTokens(n *cluster.Node) bool {
	return n != nil && !n.Is(cluster.Foreign)
}

func (m *Migration) dropCopiesAt(peer *cluster.Node, d *departure, batches iter.Seq[[][]byte]) error {
	select {
	case m.departures.calls <- struct{}{}:
		defer func() { <-m.departures.calls }()
	case <-d.ctx.Done():
		return d.ctx.Err()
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
