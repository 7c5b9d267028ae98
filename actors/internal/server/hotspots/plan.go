package hotspots

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
)

// plan is the options of HOTKEYS START.
type plan struct {
	cpu, net bool
	// count is how many keys to show. One command in sampleRatio is ranked.
	count, sampleRatio int64
	// duration is 0 for no limit.
	duration  time.Duration
	slots     cluster.SlotSet
	someSlots bool
}

func parsePlan(args [][]byte) (p plan, err error) {
	p.count, p.sampleRatio = 10, 1
	for len(args) > 0 && err == nil {
		if len(args) < 2 {
			return p, plugins.ErrSyntax
		}
		name, value := args[0], args[1]
		args = args[2:]
		var n int64
		switch {
		case plugins.Is(name, "count"):
			p.count, err = upTo(64, name, value)
		case plugins.Is(name, "sample"):
			p.sampleRatio, err = upTo(math.MaxInt32, name, value)
		case plugins.Is(name, "duration"):
			n, err = upTo(1_000_000, name, value)
			p.duration = time.Duration(n) * time.Second
		case plugins.Is(name, "metrics"), plugins.Is(name, "slots"):
			if n, err = upTo(int64(len(args)), name, value); err == nil {
				err, args = p.parseList(name, args[:n]), args[n:]
			}
		default:
			err = plugins.ErrSyntax
		}
	}
	if !p.someSlots {
		p.slots.AddRange(0, hashslot.Count-1)
	}
	if err == nil && !p.cpu && !p.net {
		err = errors.New("METRICS parameter is required")
	}
	return p, err
}

func (p *plan) parseList(name []byte, items [][]byte) error {
	for _, item := range items {
		switch {
		case plugins.Is(name, "slots"):
			slot, err := plugins.Slot(item)
			if err != nil {
				return err
			}
			p.slots.Add(slot)
			p.someSlots = true
		case plugins.Is(item, "cpu"):
			p.cpu = true
		case plugins.Is(item, "net"):
			p.net = true
		default:
			return errors.New("METRICS takes CPU and NET")
		}
	}
	return nil
}

func upTo(limit int64, name, value []byte) (int64, error) {
	n, err := plugins.Int(value)
	if err != nil || n < 1 || n > limit {
		return 0, fmt.Errorf("%s must be between 1 and %d", name, limit)
	}
	return n, nil
}
