package control

import (
	"context"
	"net"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

const (
	resolveTimeout = 5 * time.Second
	// maxSeedAddresses bounds the visits to one name.
	maxSeedAddresses = 16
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

// visitSeeds resolves the seeds anew, since their names may lead elsewhere by now.
func (p *Plane) visitSeeds() {
	defer p.resolving.Store(false)
	for _, seed := range strings.Fields(p.opts.Settings.Seeds.Get()) {
		host, port, _ := net.SplitHostPort(seed) // the setting has checked it
		ctx, cancel := context.WithTimeout(p.life, resolveTimeout)
		ips, err := net.DefaultResolver.LookupHost(ctx, host)
		cancel()
		if err != nil {
			p.log.Debug("cannot resolve a seed", "seed", seed, "error", err)
		}
		for _, ip := range ips[:min(len(ips), maxSeedAddresses)] {
			p.tell(msg.Topology, msg.Visit{Addr: net.JoinHostPort(ip, port)})
		}
	}
}
