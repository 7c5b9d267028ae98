package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// retryPause is the longest wait before a command that has not run is sent again.
const retryPause = 20 * time.Millisecond

const errUncovered plugins.Error = "TRYAGAIN The masters' slots changed while they were being asked"

// Caller implements plugins.Cluster for one plugin.
type Caller struct {
	*Relay
	Plugin string
}

// ShardOf implements plugins.Cluster.
func (c Caller) ShardOf(key string) string {
	if master := masterOf(c.Data.View(), hashslot.Of([]byte(key))); master != nil {
		return master.ShardID
	}
	return ""
}

// masterOf returns this node itself for a command without keys.
func masterOf(view *cluster.View, slot int) *cluster.Node {
	if slot < 0 {
		return view.Myself()
	}
	return view.Owner(slot)
}

// Do implements plugins.Cluster.
func (c Caller) Do(ctx context.Context, args ...string) (reply resp.Reply, err error) {
	err = c.retry(ctx, func() error {
		result := c.Pipeline(ctx, [][]string{args})[0]
		reply = result.Reply
		return result.Err
	})
	return reply, err
}

// retry calls attempt until it ends in anything but a refusal that time may cure.
func (c Caller) retry(ctx context.Context, attempt func() error) error {
	for {
		changed := c.Data.ViewChanged()
		err := attempt()
		if !slices.Contains([]string{"MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "MASTERDOWN", "LOADING", "READONLY"}, codeOf(err)) {
			return err
		}
		select {
		case <-changed:
		case <-time.After(retryPause):
		case <-c.Workers.Context().Done():
			return err
		case <-ctx.Done():
			return err
		}
	}
}

func codeOf(err error) string {
	reply, _ := errors.AsType[plugins.Error](err)
	code, _, _ := strings.Cut(string(reply), " ")
	return code
}

// parcel is the commands of a pipeline that go to one node, with their places in it.
type parcel struct {
	batch
	places []int
}

type parcels map[*cluster.Node]*parcel

func (ps parcels) add(to *cluster.Node, place int, order exec.Order) {
	p := ps[to]
	if p == nil {
		p = new(parcel)
		ps[to] = p
	}
	p.orders, p.places = append(p.orders, order), append(p.places, place)
}

// Pipeline implements plugins.Cluster.
func (c Caller) Pipeline(ctx context.Context, commands [][]string) []plugins.Result {
	results, view, first := make([]plugins.Result, len(commands)), c.Data.View(), parcels{}
	words := exec.Arguments(slices.Concat(commands...))
	for i, command := range commands {
		args := words[:len(command):len(command)]
		if words = words[len(command):]; len(args) == 0 {
			results[i].Err = plugins.ErrUnknownCommand
		} else if master := masterOf(view, c.Data.Exec.SlotOf(args)); master == nil || master.Is(cluster.Failed) {
			results[i].Err = errUnreachable
		} else {
			first.add(master, i, exec.Order{Args: args})
		}
	}
	c.exchange(ctx, first, results)
	redirected := parcels{}
	for i, result := range results {
		if target := askedNode(view, result.Err); target != nil {
			redirected.add(target, i, exec.Order{Args: exec.Arguments(commands[i]), Asking: true})
		}
	}
	c.exchange(ctx, redirected, results)
	return results
}

// askedNode returns the node that an ASK redirect names.
func askedNode(view *cluster.View, err error) *cluster.Node {
	if err == nil || codeOf(err) != "ASK" {
		return nil
	}
	for _, node := range view.Nodes() {
		if node.Is(cluster.Master) && !node.Is(cluster.Failed) && strings.HasSuffix(err.Error(), " "+node.Redirect(false, false)) {
			return node
		}
	}
	return nil
}

// exchange sends all parcels before it waits for any, and returns the nodes' censuses.
func (c Caller) exchange(ctx context.Context, sent parcels, results []plugins.Result) map[*cluster.Node]census {
	if len(sent) == 0 {
		return nil
	}
	waits, censuses := map[*cluster.Node]func(context.Context) outcome{}, map[*cluster.Node]census{}
	if exec.InTurn() {
		for i := range results {
			results[i].Err = fmt.Errorf("plugin %s: %w", c.Plugin, exec.ErrInTurn)
		}
		return nil
	}
	for node, p := range sent {
		p.plugin = c.Plugin
		waits[node] = c.start(node, p.batch)
	}
	for node, p := range sent {
		o := waits[node](ctx)
		for i, result := range o.results(len(p.places)) {
			results[p.places[i]] = result
		}
		censuses[node] = o.census
	}
	return censuses
}

// AskMasters implements plugins.Cluster.
func (c Caller) AskMasters(ctx context.Context, args ...string) (answers []plugins.Answer, err error) {
	if len(args) == 0 {
		return nil, plugins.ErrUnknownCommand
	}
	err = c.retry(ctx, func() (err error) {
		if answers, err = c.askMasters(ctx, exec.Arguments(args)); errors.Is(err, plugins.ErrOutcomeUnknown) {
			return errUnreachable
		}
		return err
	})
	return answers, err
}

func (c Caller) askMasters(ctx context.Context, args [][]byte) ([]plugins.Answer, error) {
	view, asked := c.Data.View(), parcels{}
	for _, node := range view.Nodes() {
		// A master without slots may be importing its first.
		if node.OwnsSlots() || node.Is(cluster.Master) && node.Is(cluster.Troupe) && !node.IsGone() && !node.Is(cluster.Handshake) {
			asked.add(node, len(asked), exec.Order{Args: args})
			asked[node].census = true
		}
	}
	results, answers := make([]plugins.Result, len(asked)), make([]plugins.Answer, len(asked))
	censuses, covered := c.exchange(ctx, asked, results), new(cluster.SlotSet)
	for node, p := range asked {
		result, slots := results[p.places[0]], cluster.UnpackSlots(censuses[node].slots)
		switch {
		case result.Err != nil:
			return nil, result.Err
		case covered.Overlaps(slots):
			return nil, errUncovered
		}
		covered, answers[p.places[0]] = covered.Union(slots), plugins.Answer{Node: node.ID, Reply: result.Reply, Migrating: censuses[node].migrating}
	}
	owned := 0
	for _, run := range view.Ranges() {
		owned += run.Last - run.First + 1
	}
	if covered.Len() < max(owned, 1) {
		return nil, errUncovered
	}
	return answers, nil
}
