package admin

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/transport/nodelist"
)

// Node is a line of CLUSTER NODES.
type Node struct {
	ID     string `json:"id"`
	Addr   string `json:"address"`
	Master string `json:"master,omitempty"` // the id that a replica follows
	Slots  Slots  `json:"slots"`

	// listed has the address as announced. Addr may be another way in.
	listed nodelist.Node
}

func (n Node) is(flag string) bool { return n.listed.Is(flag) }

// A view is the cluster as one node sees it, in the order of the nodes' ids.
type view []Node

func (a *Admin) view(ctx context.Context, addr string) (view, error) {
	text, err := a.Client(addr).ClusterNodes(ctx).Result()
	if err == nil {
		var v view
		if v, err = parseView(text, addr); err == nil {
			return v, nil
		}
	}
	return nil, fmt.Errorf("%s: %w", addr, err)
}

// OwnSlots returns the slots that a node says it owns.
func (a *Admin) OwnSlots(ctx context.Context, addr string) (Slots, error) {
	v, err := a.view(ctx, addr)
	return v.self().Slots, err
}

func parseView(text, addr string) (view, error) {
	lines, err := nodelist.Parse(text)
	if err != nil {
		return nil, err
	}
	var v view
	for _, line := range lines {
		n := Node{ID: line.ID, Addr: net.JoinHostPort(line.IP, strconv.Itoa(line.Port)), Master: line.Master, listed: line}
		for _, r := range line.Slots {
			n.Slots = append(n.Slots, SlotRange(r.First, r.Last)...)
		}
		if n.is("myself") {
			n.Addr = addr
		}
		v = append(v, n)
	}
	if v.self().ID == "" {
		return nil, fmt.Errorf("CLUSTER NODES does not list the node itself")
	}
	slices.SortFunc(v, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	return v, nil
}

func (n Node) openSlots() string {
	var moves []string
	for _, move := range n.listed.Moves {
		moves = append(moves, move.String())
	}
	return strings.Join(moves, " ")
}

func (v view) self() Node {
	n, _ := find(v, func(n Node) bool { return n.is("myself") })
	return n
}

func (v view) byID(id string) (Node, bool) {
	return find(v, func(n Node) bool { return n.ID == id })
}

// find returns the first item that matches, or the zero one.
func find[T any](items []T, matches func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	return item, false
}

// agrees reports whether two views have the same members, roles and slots.
func (v view) agrees(other view) bool {
	return slices.EqualFunc(v, other, func(a, b Node) bool {
		return a.ID == b.ID && a.Master == b.Master && slices.Equal(a.Slots, b.Slots)
	})
}

// resolve finds a member by any address that reaches it, its id, or the start of its id.
func (a *Admin) resolve(ctx context.Context, v view, name string) (Node, error) {
	prefix := strings.ToLower(name)
	// The address that the cluster knows also names a node that cannot be asked.
	if n, found := find(v, func(n Node) bool { return n.Addr == name && !n.is("noaddr") && !n.is("handshake") }); found {
		return n, nil
	}
	if strings.Contains(name, ":") {
		own, err := a.view(ctx, name)
		if err != nil {
			return Node{}, err
		}
		prefix = own.self().ID
	}
	matches := slices.DeleteFunc(slices.Clone(v), func(n Node) bool { return !strings.HasPrefix(n.ID, prefix) })
	switch len(matches) {
	case 0:
		return Node{}, fmt.Errorf("%s is not in the cluster", name)
	case 1:
		return matches[0], nil
	}
	return Node{}, fmt.Errorf("%d node ids start with %q", len(matches), name)
}
