package control

import (
	"context"
	"math"
	"net/netip"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// busPortOffset is the default distance of the bus port from the client port.
const busPortOffset = 10000

// order runs a command of topology and answers OK.
func (p *Plane) order(c plugins.Call, command msg.Command) error {
	if err := p.ask(command).Err; err != nil {
		return coded(err)
	}
	c.Reply().OK()
	return nil
}

func (p *Plane) meet(c plugins.Call) error {
	args := c.Args()
	if len(args) > 5 {
		return plugins.ErrWrongArity
	}
	port, err := plugins.Int(args[3])
	if err != nil {
		return plugins.Errorf("ERR Invalid base port specified: %s", args[3])
	}
	busPort := port + busPortOffset
	if len(args) == 5 {
		if busPort, err = plugins.Int(args[4]); err != nil {
			return plugins.Errorf("ERR Invalid bus port specified: %s", args[4])
		}
	}
	ip, err := netip.ParseAddr(string(args[2]))
	if err != nil || ip.Zone() != "" || min(port, busPort) <= 0 || max(port, busPort) > math.MaxUint16 {
		return plugins.Errorf("ERR Invalid node address specified: %s:%s", args[2], args[3])
	}
	return p.order(c, msg.Meet{Address: cluster.Address{IP: ip.Unmap().String(), Port: int(port), BusPort: int(busPort)}})
}

func (p *Plane) forget(c plugins.Call) error {
	return p.order(c, msg.Forget{Node: string(c.Args()[2])})
}

func (p *Plane) replicate(c plugins.Call) error {
	if args := c.Args()[2:]; len(args) == 2 && plugins.Is(args[0], "no") && plugins.Is(args[1], "one") {
		return p.leaveShard(c)
	} else if len(args) > 1 {
		return plugins.ErrWrongArity
	}
	hasUnplaced := p.opts.HasUnplaced != nil && p.opts.HasUnplaced()
	return p.order(c, msg.Replicate{Master: string(c.Args()[2]), HasKeys: hasKeys(c) || hasUnplaced})
}

// leaveShard answers when the replica has dropped its keys.
func (p *Plane) leaveShard(c plugins.Call) error {
	before := p.View().Myself().ShardID
	if err := p.ask(msg.ReplicateNoOne{}).Err; err != nil {
		return coded(err)
	}
	shard := p.View().Myself().ShardID
	isDropping := func() bool {
		me := p.View().Myself()
		return shard != before && me.ShardID == shard && !me.OwnsSlots() && p.opts.HasKeys()
	}
	return c.Defer(func(ctx context.Context, reply *resp.Writer) error {
		for isDropping() {
			if !workers.Sleep(ctx, time.Millisecond) {
				break
			}
		}
		reply.OK()
		return nil
	})
}

func hasKeys(c plugins.Call) bool { return len(c.Keyspace().Databases()) > 0 }

func (p *Plane) saveConfig(c plugins.Call) error { return p.order(c, msg.SaveConfig{}) }

// option returns which of two keywords, if either, follows the subcommand.
func option(c plugins.Call, first, second string) (isFirst, isSecond bool, err error) {
	args := c.Args()[2:]
	if len(args) == 0 {
		return false, false, nil
	}
	isFirst, isSecond = plugins.Is(args[0], first), plugins.Is(args[0], second)
	if len(args) > 1 || !isFirst && !isSecond {
		err = plugins.ErrSyntax
	}
	return isFirst, isSecond, err
}

func (p *Plane) reset(c plugins.Call) error {
	hard, _, err := option(c, "hard", "soft")
	if err != nil {
		return err
	}
	return p.order(c, msg.Reset{Hard: hard, HasKeys: hasKeys(c)})
}

func (p *Plane) failover(c plugins.Call) error {
	force, takeover, err := option(c, "force", "takeover")
	if err != nil {
		return err
	}
	return p.order(c, msg.Failover{Force: force, Takeover: takeover})
}

func (p *Plane) setConfigEpoch(c plugins.Call) error {
	epoch, err := plugins.Int(c.Args()[2])
	if err != nil {
		return err
	}
	if epoch < 0 {
		return plugins.Errorf("ERR Invalid config epoch specified: %d", epoch)
	}
	return p.order(c, msg.SetConfigEpoch{Epoch: uint64(epoch)})
}

func (p *Plane) bumpEpoch(c plugins.Call) error {
	result := p.ask(msg.BumpEpoch{})
	c.Reply().Status(result.Text)
	return result.Err
}
