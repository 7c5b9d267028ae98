package control

import "github.com/troupekv/troupe/actors/internal/cluster/msg"

// Activity returns what the planner last showed.
func (p *Plane) Activity() msg.Activity {
	if shown := p.activity.Load(); shown != nil {
		return *shown
	}
	return msg.Activity{Waits: "this node has yet to join the bus"}
}

// TellShared has the node's profile show a new digest of what it has for the whole cluster.
func (p *Plane) TellShared(digest uint64) error {
	if p.shared.Swap(digest) == digest {
		return nil
	}
	return p.reconfigure()
}

func (p *Plane) config() msg.Config {
	config := p.opts.Settings.config(p.opts)
	config.Shared = p.shared.Load()
	return config
}

func (p *Plane) moveSlots(move msg.MoveSlots) {
	p.opts.Workers.Go("slot move", func() {
		p.tell(msg.Planner, msg.Moved{Err: p.opts.MoveSlots(p.life, move.Slots, move.Target)})
	})
}
