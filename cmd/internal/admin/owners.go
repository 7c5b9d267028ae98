package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/cmd/internal/wait"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// Owner is a master with slots, or a standalone master, which has them all.
type Owner struct {
	Addr  string
	Slots Slots
	// Run is the run_id of its process. Only Owners sets it.
	Run        string
	Standalone bool

	epoch uint64
}

// Dialer returns how the Admin reaches nodes.
func (a *Admin) Dialer() Dialer { return a.dialer }

func isStandalone(err error) bool {
	return err != nil && strings.Contains(err.Error(), "cluster support disabled")
}

// OwnersSeenBy returns the owners as one node sees them, in the order of their slots.
func (a *Admin) OwnersSeenBy(ctx context.Context, addr string) (owners []Owner, err error) {
	v, err := a.view(ctx, addr)
	if isStandalone(err) {
		return []Owner{{Addr: addr, Slots: SlotRange(0, hashslot.Count-1), Standalone: true}}, nil
	}
	for _, n := range v {
		if len(n.Slots) > 0 {
			owners = append(owners, Owner{Addr: n.Addr, Slots: n.Slots, epoch: n.listed.Epoch})
		}
	}
	slices.SortFunc(owners, func(a, b Owner) int { return a.Slots[0] - b.Slots[0] })
	return owners, err
}

// Owners is OwnersSeenBy once every slot has an owner that says so itself. It gives news a moment to spread.
func (a *Admin) Owners(ctx context.Context, seed string) (owners []Owner, err error) {
	if _, err := a.OwnersSeenBy(ctx, seed); err != nil {
		return nil, err
	}
	_ = wait.Within(ctx, newsTimeout, func(context.Context) error { // The last cause says more than the timeout.
		owners, err = a.confirmedOwners(ctx, seed)
		return err
	})
	return owners, err
}

func (a *Admin) confirmedOwners(ctx context.Context, seed string) ([]Owner, error) {
	owners, err := a.OwnersSeenBy(ctx, seed)
	covered := 0
	for i := 0; i < len(owners) && err == nil; i++ {
		covered += len(owners[i].Slots)
		err = a.confirm(ctx, &owners[i])
	}
	if err == nil && covered < hashslot.Count {
		err = fmt.Errorf("%d slots have no owner", hashslot.Count-covered)
	}
	return owners, err
}

func (a *Admin) confirm(ctx context.Context, owner *Owner) error {
	info, err := Fields(a.Client(owner.Addr).Info(ctx))
	switch owner.Run = info["run_id"]; {
	case err != nil:
		return fmt.Errorf("%s: %w", owner.Addr, err)
	case info["role"] != "master":
		return fmt.Errorf("%s is not a master", owner.Addr)
	case owner.Standalone:
		return nil
	}
	own, err := a.view(ctx, owner.Addr)
	switch self := own.self(); {
	case err != nil:
		return err
	case self.openSlots() != "":
		return fmt.Errorf("%s is moving slots %s", owner.Addr, self.openSlots())
	case !slices.Equal(self.Slots, owner.Slots):
		return fmt.Errorf("%s disagrees with another node about its slots", owner.Addr)
	default:
		owner.epoch = self.listed.Epoch
		return nil
	}
}

// StillOwn returns nil if no slot has moved, and no master has changed or restarted, since Owners was called.
func (a *Admin) StillOwn(ctx context.Context, seed string, earlier []Owner) error {
	owners, err := a.Owners(ctx, seed)
	if err == nil && !slices.EqualFunc(owners, earlier, func(a, b Owner) bool { return a.Run == b.Run && a.epoch == b.epoch && slices.Equal(a.Slots, b.Slots) }) {
		return errors.New("slots have moved, or a master has changed, meanwhile")
	}
	return err
}

// Living lists the nodes that are not known to have failed.
func (a *Admin) Living(ctx context.Context, seed string) (addrs []string, err error) {
	v, err := a.view(ctx, seed)
	if isStandalone(err) {
		return []string{seed}, nil
	}
	for _, n := range v {
		if !n.is("fail") && !n.is("fail?") && !n.is("handshake") && !n.is("noaddr") {
			addrs = append(addrs, n.Addr)
		}
	}
	return addrs, err
}
