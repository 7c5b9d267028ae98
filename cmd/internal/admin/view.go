package admin

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
)

// Node is a line of CLUSTER NODES.
type Node struct {
	ID     string `json:"id"`
	Addr   string `json:"address"`
	Master string `json:"master,omitempty"` // the id that a replica follows
	Slots  Slots  `json:"slots"`

	host, port, busPort string // as announced; Addr may be another way in
	flags               []string
	openSlots           []string
	epoch               string
}

func (n Node) is(flag string) bool { return slices.Contains(n.flags, flag) }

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
	var v view
	for line := range strings.Lines(strings.TrimSpace(text)) {
		n, err := parseNode(line)
		if err != nil {
			return nil, err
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

func parseNode(line string) (Node, error) {
	fields := strings.Fields(line)
	if len(fields) < 8 || !strings.Contains(fields[1], ":") {
		return Node{}, fmt.Errorf("bad line in CLUSTER NODES: %q", line)
	}
	n := Node{ID: fields[0], flags: strings.Split(fields[2], ","), Master: strings.Trim(fields[3], "-"), epoch: fields[6]}
	endpoint, _, _ := strings.Cut(fields[1], ",")
	endpoint, n.busPort, _ = strings.Cut(endpoint, "@")
	colon := strings.LastIndexByte(endpoint, ':') // an IPv6 address has no brackets here
	n.host, n.port = endpoint[:max(colon, 0)], endpoint[colon+1:]
	n.Addr = net.JoinHostPort(n.host, n.port)
	for _, field := range fields[8:] {
		if strings.HasPrefix(field, "[") {
			n.openSlots = append(n.openSlots, field)
			continue
		}
		slots, err := parseSlots(field)
		if err != nil {
			return Node{}, err
		}
		n.Slots = append(n.Slots, slots...)
	}
	return n, nil
}

func (v view) self() Node {
	for _, n := range v {
		if n.is("myself") {
			return n
		}
	}
	return Node{}
}

func (v view) byID(id string) (Node, bool) {
	i := slices.IndexFunc(v, func(n Node) bool { return n.ID == id })
	if i < 0 {
		return Node{}, false
	}
	return v[i], true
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
	if i := slices.IndexFunc(v, func(n Node) bool { return n.Addr == name && !n.is("noaddr") && !n.is("handshake") }); i >= 0 {
		return v[i], nil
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
