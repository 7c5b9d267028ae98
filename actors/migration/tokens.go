package migration

import (
	"context"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// noToken is the answer of a node that does not import the slot.
const noToken = "0"

// tokenCommands are the target's end of a key-by-key move; see protocol.Tokens.
func (m *Migration) tokenCommands() []plugins.Command {
	const (
		write      = plugins.Write | plugins.Asking | plugins.NoScript
		categories = plugins.CategoryKeyspace | plugins.CategoryDangerous
	)
	return []plugins.Command{
		m.takingNeeds(plugins.Command{Name: "importkeys", Syntax: "slot source-id", Arity: 4, Flags: plugins.NoScript, Categories: categories | plugins.CategoryWrite,
			Run: m.importKeys, Summary: "Gives a slot's owner a token that voids the earlier ones, or checks its users. The source sends it."}),
		{Name: "restorekey", Syntax: "token key ttl serialized-value [REPLACE]", Arity: -6, Flags: write | plugins.DenyOOM, Categories: categories,
			Keys: []plugins.KeySpec{{Use: plugins.OW | plugins.Update, Index: 3}}, Run: m.restoreKey,
			Summary: "Is RESTORE-ASKING under a token. MIGRATE sends it."},
		{Name: "dropkey", Syntax: "token key", Arity: 4, Flags: write, Categories: categories,
			Keys: []plugins.KeySpec{{Use: plugins.RM | plugins.Delete, Index: 3}}, Run: m.dropKey,
			Summary: "Deletes, under a token, the copy of a key that has stayed with the slot's owner."},
		{Name: "awaitreplicas", Syntax: "milliseconds", Arity: 3, Flags: plugins.NoScript, Run: m.awaitReplicas,
			Summary: "Waits until every replica that could take over has the writes so far. MIGRATE sends it."},
	}
}

func (m *Migration) importKeys(c plugins.Call) error {
	args := c.Args()
	slot, err := plugins.Slot(args[2])
	if err != nil {
		return err
	}
	token, err := m.tokens.Issue(m.Data.View, slot, string(args[3]))
	c.Reply().Int(int64(token))
	return err
}

func (m *Migration) checkToken(c plugins.Call) error {
	token, err := plugins.Int(c.Args()[2])
	if err != nil {
		return err
	}
	return m.tokens.Check(m.Data.View(), hashslot.Of(c.Args()[3]), token)
}

func (m *Migration) restoreKey(c plugins.Call) error {
	if err := m.checkToken(c); err != nil {
		return err
	}
	return c.Invoke(c.Reply(), append([][]byte{[]byte("RESTORE-ASKING")}, c.Args()[3:]...))
}

func (m *Migration) dropKey(c plugins.Call) error {
	key := c.Args()[3]
	if err := m.checkToken(c); err != nil {
		return err
	}
	e, err := c.Write(key, plugins.Any)
	if err == nil && e.Exists() {
		m.remove(c, key, e)
	}
	c.Reply().OK()
	return err
}

// awaitReplicas is CLUSTER AWAITREPLICAS, which a source sends after its keys.
func (m *Migration) awaitReplicas(c plugins.Call) error {
	timeout, err := parseTimeout(c.Args()[2])
	if err != nil {
		return err
	}
	tenure, offset := m.Data.Watermark.Tenure(), m.Data.Stream.Offset()
	return c.Defer(func(ctx context.Context, reply *resp.Writer) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if m.awaitStored(ctx, tenure, offset) != nil {
			return errNoReplicas
		}
		reply.OK()
		return nil
	})
}
