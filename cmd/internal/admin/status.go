package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/troupekv/troupe/keyspace/hashslot"
)

// Status is the state of a cluster, gathered from all its nodes.
type Status struct {
	Healthy  bool     `json:"healthy"`
	Members  []Member `json:"nodes"` // each master, in slot order, then its replicas
	Problems []string `json:"problems"`

	view view
}

// Member is a node and what it says of itself.
type Member struct {
	Node
	Role    string `json:"role"` // master or replica
	Keys    int64  `json:"keys"`
	Offset  int64  `json:"offset"`            // in the replication stream
	Problem string `json:"problem,omitempty"` // the gravest one
}

// Status fails only if the seed cannot be asked. Other faults are its Problems.
func (a *Admin) Status(ctx context.Context, seed string) (Status, error) {
	v, err := a.view(ctx, seed)
	if err != nil {
		return Status{}, err
	}
	s := Status{Members: make([]Member, len(v)), Problems: []string{}, view: v}
	var asking sync.WaitGroup
	for i, n := range v {
		m := &s.Members[i]
		*m = Member{Node: n, Role: "master"}
		if n.Master != "" {
			m.Role = "replica"
		}
		asking.Go(func() {
			if err := a.examine(ctx, m, v); err != nil {
				m.Problem = err.Error()
			}
		})
	}
	asking.Wait()
	slices.SortFunc(s.Members, v.compare)

	covered := 0
	for _, m := range s.Members {
		covered += len(m.Slots)
		if m.Problem != "" {
			s.Problems = append(s.Problems, m.Addr+" "+m.Problem)
		}
	}
	if covered < hashslot.Count {
		s.Problems = append(s.Problems, fmt.Sprintf("%d slots have no owner", hashslot.Count-covered))
	}
	s.Healthy = len(s.Problems) == 0
	return s, nil
}

func (v view) compare(a, b Member) int {
	shard := func(m Member) (firstSlot int, id string) {
		master, _ := v.byID(cmp.Or(m.Master, m.ID))
		if len(master.Slots) == 0 {
			return hashslot.Count, master.ID
		}
		return master.Slots[0], master.ID
	}
	slotA, idA := shard(a)
	slotB, idB := shard(b)
	return cmp.Or(cmp.Compare(slotA, slotB), cmp.Compare(idA, idB), cmp.Compare(a.Master, b.Master), cmp.Compare(a.Addr, b.Addr))
}

// examine fills in a member's figures and returns its gravest problem.
func (a *Admin) examine(ctx context.Context, m *Member, seed view) error {
	switch {
	case m.is("fail"):
		return errors.New("has failed")
	case m.is("handshake"):
		return errors.New("is still joining")
	case m.is("noaddr"):
		return errors.New("has no known address")
	}
	c := a.client(m.Addr)
	own, err := a.view(ctx, m.Addr)
	if err != nil {
		return fmt.Errorf("cannot be asked: %w", errors.Unwrap(err))
	}
	cluster, err1 := Fields(c.ClusterInfo(ctx))
	replication, err2 := Fields(c.Info(ctx, "replication"))
	keys, err3 := c.DBSize(ctx).Result()
	if err := cmp.Or(err1, err2, err3); err != nil {
		return fmt.Errorf("cannot be asked: %w", err)
	}
	m.Keys = keys
	m.Offset, _ = strconv.ParseInt(replication["master_repl_offset"], 10, 64) // zero if absent

	switch self := own.self(); {
	case self.ID != m.ID:
		return fmt.Errorf("is now another node, %s", self.ID)
	case m.is("fail?"):
		return errors.New("is suspected to have failed")
	case !own.agrees(seed):
		return fmt.Errorf("disagrees with %s about nodes or slots", seed.self().Addr)
	case len(self.openSlots) > 0:
		return fmt.Errorf("has half-migrated slots %s", strings.Join(self.openSlots, " "))
	case cluster["cluster_state"] != "ok":
		return errors.New("says that the cluster is down")
	case m.Master != "" && replication["master_link_status"] != "up":
		return errors.New("is not in sync with its master")
	}
	return nil
}

// awaitHealthy returns the first status without problems.
func (a *Admin) awaitHealthy(ctx context.Context, seed string, also func(view) error) (s Status, err error) {
	err = Await(ctx, func() (err error) {
		if s, err = a.Status(ctx, seed); err != nil {
			return err
		}
		if !s.Healthy {
			return errors.New(s.Problems[0])
		}
		return also(s.view)
	})
	return s, err
}
