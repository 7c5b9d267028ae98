package rebalance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/troupekv/troupe/keyspace/balance"
	"github.com/troupekv/troupe/plugins"
)

// The measures that a plan can even out.
const (
	byKeys    = "keys"
	byMemory  = "memory"
	byTraffic = "traffic"
)

// trafficWindow is for how long commands are counted.
const trafficWindow = time.Second

// survey weighs the slots of every master.
func (p *peers) survey(ctx context.Context, measure string) ([]*balance.Master, error) {
	nodes, err := participants(p.host.Topology())
	if err != nil {
		return nil, err
	}
	masters, errs := make([]*balance.Master, len(nodes)), make([]error, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() { masters[i], errs[i] = p.weigh(ctx, node, measure) })
	}
	asking.Wait()
	return masters, cmp.Or(errs...)
}

func participants(t plugins.Topology) (masters []plugins.Node, err error) {
	if !t.Up {
		return nil, errors.New("the cluster is down")
	}
	for _, node := range t.Nodes {
		switch silent := node.Failed || node.Suspected; {
		case node.Master != "" || silent && len(node.Slots) == 0:
		case silent:
			return nil, fmt.Errorf("master %s does not answer", node.Addr)
		case !node.Troupe:
			return nil, fmt.Errorf("master %s does not run Troupe", node.Addr)
		default:
			masters = append(masters, node)
		}
	}
	return masters, nil
}

func (p *peers) weigh(ctx context.Context, node plugins.Node, measure string) (*balance.Master, error) {
	to, earlier := &balance.Master{ID: node.ID, Addr: node.Addr}, map[int]uint32{}
	answer, err := p.ask(ctx, to, letter{Ask: askSlots})
	if err == nil && measure == byTraffic {
		for _, s := range answer.Slots {
			earlier[s.Slot] = s.Commands
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(trafficWindow):
		}
		answer, err = p.ask(ctx, to, letter{Ask: askSlots})
	}
	var slots []balance.Slot
	for _, s := range answer.Slots {
		load := s.Keys
		switch measure {
		case byMemory:
			load = s.Bytes
		case byTraffic:
			load = int64(s.Commands - earlier[s.Slot])
		}
		// A node also counts the keys that it has yet to drop.
		if contains(node.Slots, s.Slot) {
			slots = append(slots, balance.Slot{Number: s.Slot, Load: load})
		}
	}
	return balance.NewMaster(node.ID, node.Addr, slots), err
}

func contains(ranges []plugins.SlotRange, slot int) bool {
	_, found := slices.BinarySearchFunc(ranges, slot, func(r plugins.SlotRange, slot int) int {
		return min(r.Last-slot, 0) + max(r.First-slot, 0)
	})
	return found
}
