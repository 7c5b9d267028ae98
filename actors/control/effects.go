package control

import (
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

func (p *Plane) perform(effect msg.Effect) {
	switch e := effect.(type) {
	case msg.Tell:
		p.elections.noteMessage(e.Message)
		p.tell(e.To, e.Message)
	case msg.Send:
		p.bus.send(e)
	case msg.Dial:
		p.bus.dial(e)
	case msg.Route:
		p.bus.route(e)
	case msg.Hangup:
		p.bus.hangUp(e.Link)
	case msg.Lease:
		p.setLease(e)
	case msg.Save:
		if err := p.conf.save(e.Data); err != nil {
			p.fail(err)
		}
	case msg.Show:
		p.show(e.View)
	case msg.Pause:
		p.opts.Data.PauseWrites(func(offset int64) { p.tell(msg.Topology, msg.Drained{Pause: e.Number, Offset: offset}) })
	case msg.Resume:
		p.opts.Data.ResumeWrites()
	case msg.Reply:
		e.To <- e.Result
	case msg.MoveSlots:
		p.moveSlots(e)
	case msg.Activity:
		p.activity.Store(&e)
	case msg.FindSeeds:
		if p.resolving.CompareAndSwap(false, true) {
			p.opts.Workers.Go("seeds", p.visitSeeds)
		}
	}
}

func (p *Plane) show(view *cluster.View) {
	p.elections.noteView(p.View(), view)
	p.opts.Data.OnView(p.View(), view)
	p.view.Store(view)
}
