package control

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const errBadSetSlot plugins.Error = "ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP"

// parseSlots reads single slots if width is 1, and ranges if it is 2.
func parseSlots(args [][]byte, width int) (*cluster.SlotSet, error) {
	if len(args)%width != 0 {
		return nil, plugins.ErrWrongArity
	}
	set := new(cluster.SlotSet)
	for bounds := range slices.Chunk(args, width) {
		first, err := plugins.Slot(bounds[0])
		if err != nil {
			return nil, err
		}
		last, err := plugins.Slot(bounds[width-1])
		if err != nil {
			return nil, err
		}
		if first > last {
			return nil, plugins.Errorf("ERR start slot number %d is greater than end slot number %d", first, last)
		}
		for slot := first; slot <= last; slot++ {
			if set.Has(slot) {
				return nil, plugins.Errorf("ERR Slot %d specified multiple times", slot)
			}
			set.Add(slot)
		}
	}
	return set, nil
}

func (p *Plane) addSlots(c plugins.Call) error      { return p.changeSlots(c, 1, true) }
func (p *Plane) addSlotRanges(c plugins.Call) error { return p.changeSlots(c, 2, true) }
func (p *Plane) delSlots(c plugins.Call) error      { return p.changeSlots(c, 1, false) }
func (p *Plane) delSlotRanges(c plugins.Call) error { return p.changeSlots(c, 2, false) }

func (p *Plane) changeSlots(c plugins.Call, width int, add bool) error {
	slots, err := parseSlots(c.Args()[2:], width)
	switch {
	case err != nil:
		return err
	case add:
		return p.order(c, msg.AddSlots{Slots: slots})
	}
	return p.order(c, msg.DelSlots{Slots: slots, InTransaction: !c.CanBlock()})
}

func (p *Plane) flushSlots(c plugins.Call) error {
	if hasKeys(c) {
		return plugins.Error("ERR DB must be empty to perform CLUSTER FLUSHSLOTS.")
	}
	return p.order(c, msg.DelSlots{})
}

const errReplaced plugins.Error = "TRYAGAIN This master was replaced meanwhile, and its successor may not have the change"

func (p *Plane) setSlot(c plugins.Call) error {
	slot, err := plugins.Slot(c.Args()[2])
	if err != nil {
		return err
	}
	action, node, rest := strings.ToLower(string(c.Args()[3])), "", c.Args()[4:]
	switch msg.SlotAction(action) {
	case msg.Stable:
	case msg.Importing, msg.Migrating, msg.Assign:
		if len(rest) == 0 {
			return errBadSetSlot
		}
		node, rest = string(rest[0]), rest[1:]
	default:
		return errBadSetSlot
	}
	timeout, err := parseReplicaWait(rest)
	if err != nil {
		return err
	}
	if c.Replaying() {
		// The master has done it. If this node's view disagrees, the bus will settle that.
		if err := p.FollowSetSlot(slot, action, node); err != nil {
			p.log.Info("skipped a replicated CLUSTER SETSLOT", "slot", slot, "reason", err)
		}
		c.Reply().OK()
		return nil
	}
	before := p.View()
	// A slot that migrates to or from its own master is how a handover is recorded, so no client may ask for one.
	if node == before.Myself().ID && msg.SlotAction(action) != msg.Assign {
		return plugins.Error("ERR Target node is myself")
	}
	// No command may add a key between the count and the change of owner.
	exec.FenceSlot(c, slot, func(keys int) {
		err = p.Ask(context.Background(), msg.SetSlot{Slot: slot, Action: msg.SlotAction(action), Node: node, HasKeys: keys > 0})
	})
	if err != nil {
		return err
	}
	return c.Defer(func(ctx context.Context, reply *resp.Writer) error {
		if ctx.Err() != nil {
			// In a transaction, other clients wait too and nothing can interrupt it.
			ctx, timeout = context.WithoutCancel(ctx), min(timeout, replicaWait)
		}
		switch err := p.awaitReplicas(ctx, timeout); {
		case err != nil && ctx.Err() != nil:
			return coded(msg.ErrNoReplicas)
		case err != nil:
			return err
		case p.View().ReplacedSince(before):
			return errReplaced
		}
		reply.OK()
		return nil
	})
}

func parseReplicaWait(args [][]byte) (time.Duration, error) {
	switch {
	case len(args) == 0:
		return replicaWait, nil
	case !plugins.Is(args[0], "timeout") || len(args) > 2:
		return 0, errBadSetSlot
	case len(args) == 1:
		return 0, plugins.Error("ERR Missing timeout value")
	}
	ms, err := plugins.Int(args[1])
	switch {
	case err != nil:
		return 0, plugins.Error("ERR timeout is not an integer or out of range")
	case ms < 0:
		return 0, plugins.Error("ERR timeout is negative")
	case ms == 0:
		ms = math.MaxInt32
	}
	return time.Duration(min(ms, math.MaxInt32)) * time.Millisecond, nil
}

func keySlot(c plugins.Call) error {
	c.Reply().Int(int64(hashslot.Of(c.Args()[2])))
	return nil
}

func countKeysInSlot(c plugins.Call) error {
	slot, err := plugins.Int(c.Args()[2])
	if err != nil {
		return err
	}
	if slot < 0 || slot >= hashslot.Count {
		return plugins.Error("ERR Invalid slot")
	}
	count := 0
	c.Keyspace().Hold(int(slot), func(keys int) { count = keys })
	c.Reply().Int(int64(count))
	return nil
}

func getKeysInSlot(c plugins.Call) error {
	const step = 1024
	slot, err := plugins.Int(c.Args()[2])
	if err != nil {
		return err
	}
	limit, err := plugins.Int(c.Args()[3])
	if err != nil {
		return err
	}
	if slot < 0 || slot >= hashslot.Count || limit < 0 {
		return plugins.Error("ERR Invalid slot or number of keys")
	}
	var keys []string
	seen := map[string]bool{} // a scan may repeat a key
	for cursor := uint64(0); int64(len(keys)) < limit; {
		cursor = c.Keyspace().ScanSlot(int(slot), cursor, int(min(limit, step)), func(v plugins.Value) {
			if key := string(v.Key()); int64(len(keys)) < limit && !seen[key] {
				keys, seen[key] = append(keys, key), true
			}
		})
		if cursor == 0 {
			break
		}
	}
	c.Reply().Strings(keys...)
	return nil
}
