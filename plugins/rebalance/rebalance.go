// Package rebalance evens out keys, memory or traffic among the masters.
//
// REBALANCE PLAN, on any node, gathers every master's slot statistics over the
// bus and shows which slots should move. REBALANCE APPLY has the masters start
// exactly those atomic moves, which then need the planning node no more.
// REBALANCE STATUS follows them.
package rebalance

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/troupekv/troupe/keyspace/balance"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/nodelist"
	"github.com/troupekv/troupe/transport/resp"
)

const defaultTolerance = 5

var errNoPlan = errors.New("this node has no plan; run REBALANCE PLAN on it first")

type plugin struct {
	peers
	planned atomic.Pointer[[]balance.Move]
}

// New returns the plugin.
func New() plugins.Plugin { return &plugin{} }

func (p *plugin) Manifest() plugins.Manifest {
	const flags = plugins.Admin | plugins.NoScript | plugins.NoMulti
	return plugins.Manifest{Name: "rebalance", Commands: []plugins.Command{{
		Name: "rebalance", Summary: "Evens out the masters' load by moving slots.", Arity: -2,
		Subcommands: []plugins.Command{
			{Name: "plan", Syntax: "[KEYS | MEMORY | TRAFFIC] [TOLERANCE percent]", Arity: -2, Flags: flags, Run: p.plan,
				Summary: "Shows the slot moves that would even out the masters, and changes nothing."},
			{Name: "apply", Arity: 2, Flags: flags, Run: p.withPlan(p.apply),
				Summary: "Starts the moves of this node's last plan that are neither running nor done."},
			{Name: "status", Arity: 2, Flags: flags, Run: p.withPlan(p.status),
				Summary: "Shows how far each move of this node's last plan has come."},
		},
	}}}
}

func (p *plugin) Start(host plugins.Host) error {
	p.host = host
	host.OnMessage(p.receive)
	return nil
}

func parsePlan(args [][]byte) (measure string, tolerance int64, err error) {
	measure, tolerance = byKeys, defaultTolerance
	for ; len(args) > 0; args = args[1:] {
		switch word := strings.ToLower(string(args[0])); {
		case word == byKeys || word == byMemory || word == byTraffic:
			measure = word
		case word == "tolerance" && len(args) > 1:
			args = args[1:]
			if tolerance, err = plugins.Int(args[0]); err != nil || tolerance < 0 || tolerance > 100 {
				return "", 0, errors.New("TOLERANCE must be a whole percentage from 0 to 100")
			}
		default:
			return "", 0, plugins.ErrSyntax
		}
	}
	return measure, tolerance, nil
}

func (p *plugin) plan(c plugins.Call) error {
	measure, tolerance, err := parsePlan(c.Args()[2:])
	if err != nil {
		return err
	}
	return c.Defer(func(ctx context.Context, reply *resp.Writer) error {
		masters, err := p.survey(ctx, measure)
		if err != nil {
			return err
		}
		moves := balance.Even(masters, tolerance)
		p.planned.Store(&moves)
		reply.Map(3)
		textField(reply, "measure", measure)
		reply.BulkString("masters")
		reply.Array(len(masters))
		for _, m := range masters {
			reply.Map(4)
			textField(reply, "id", m.ID)
			textField(reply, "address", m.Addr)
			numberField(reply, "now", m.Now)
			numberField(reply, "after", m.After)
		}
		reply.BulkString("moves")
		reply.Array(len(moves))
		for _, m := range moves {
			writeMove(reply, m, "planned")
		}
		return nil
	})
}

func (p *plugin) withPlan(work func(context.Context, *resp.Writer, []balance.Move) error) plugins.Handler {
	return func(c plugins.Call) error {
		moves := p.planned.Load()
		if moves == nil {
			return errNoPlan
		}
		return c.Defer(func(ctx context.Context, reply *resp.Writer) error { return work(ctx, reply, *moves) })
	}
}

func (p *plugin) apply(ctx context.Context, reply *resp.Writer, moves []balance.Move) error {
	for i, m := range moves {
		if _, err := p.ask(ctx, m.Source, question(m, askStart)); err != nil {
			return fmt.Errorf("started %d of %d moves, and then: %w", i, len(moves), err)
		}
	}
	reply.OK()
	return nil
}

func (p *plugin) status(ctx context.Context, reply *resp.Writer, moves []balance.Move) error {
	reply.Array(len(moves))
	for _, m := range moves {
		answer, err := p.ask(ctx, m.Source, question(m, askState))
		if err != nil {
			answer.State = "unknown: " + err.Error()
		}
		writeMove(reply, m, answer.State)
	}
	return nil
}

func question(m balance.Move, ask string) letter {
	l := letter{Ask: ask, Target: m.Target.ID}
	for _, r := range nodelist.RangesOf(m.Slots) {
		l.Ranges = append(l.Ranges, plugins.SlotRange(r))
	}
	return l
}

func writeMove(reply *resp.Writer, m balance.Move, state string) {
	reply.Map(5)
	textField(reply, "source", m.Source.Addr)
	textField(reply, "target", m.Target.Addr)
	textField(reply, "slots", nodelist.FormatSlots(m.Slots, " "))
	numberField(reply, "load", m.Load)
	textField(reply, "state", state)
}

func textField(reply *resp.Writer, name, value string) {
	reply.BulkString(name)
	reply.BulkString(value)
}

func numberField(reply *resp.Writer, name string, value int64) {
	reply.BulkString(name)
	reply.Int(value)
}
