package migration

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/migration/protocol"
)

// runtimeSource is the runtime's generator, which any goroutine may use.
type runtimeSource struct{}

func (runtimeSource) Uint64() uint64 { return rand.Uint64() }

func (m *Migration) env(log hclog.Logger) protocol.Env {
	return protocol.Env{Log: log, Rand: runtimeSource{}, View: m.Data.View, LeaseValid: m.Control().LeaseValid, NodeTimeout: m.NodeTimeout}
}

// run has perform carry out a machine's effects until its end, or until ctx ends.
// link, which may be nil, brings the news of the other end.
func (m *Migration) run(ctx context.Context, machine *protocol.Machine, link <-chan protocol.Message, perform func(protocol.Effect) protocol.Done) protocol.End {
	for ctx.Err() == nil {
		changed := m.Data.ViewChanged()
		switch effect, wake := machine.Next(time.Now()); effect := effect.(type) {
		case protocol.End:
			return effect
		case nil:
			var alarm <-chan time.Time
			if !wake.IsZero() {
				alarm = time.After(time.Until(wake))
			}
			select {
			case news := <-link:
				machine.Step(time.Now(), news)
			case <-changed:
			case <-alarm:
			case <-ctx.Done():
			}
		default:
			if done := perform(effect); ctx.Err() == nil {
				machine.Step(time.Now(), done)
			}
		}
	}
	return protocol.End{Err: context.Cause(ctx)}
}

// ask gives a command to topology. Only one that waits for other nodes is given up when ctx ends.
func (m *Migration) ask(ctx context.Context, a protocol.Ask) error {
	if a.Interruptible() {
		return m.Control().Ask(ctx, a.Command)
	}
	return m.Control().Ask(m.life, a.Command)
}
