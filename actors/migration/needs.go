package migration

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/migration/protocol"
	"github.com/troupekv/troupe/plugins"
)

// A slot's clients need more than its keys: the users that they log in as, and
// the functions that they call. Before a move of either kind, the source sends
//
//	CLUSTER IMPORTSLOTS NEEDS users    (or IMPORTKEYS, whichever right the move takes)
//
// to the target and to each of its replicas, once that has proved its id. They create the users that they lack,
// or refuse, and answer with digests of their libraries. The source then sends the
// target the other libraries, with FUNCTION LOAD. All that is within the rights of its login.

const needsWord = "NEEDS"

var errNoLogin = errors.New("cannot log in")

// Users is the node's access control.
type Users interface {
	// DataUsers describes the users that clients need, or is empty if they need none.
	DataUsers() string
	// Adopt makes sure that this node has another's DataUsers.
	Adopt(described string, hasSlots bool, mayCreate func() error) error
}

// takingNeeds makes a command of the target answer NEEDS too.
func (m *Migration) takingNeeds(command plugins.Command) plugins.Command {
	isNeeds := func(args [][]byte) bool { return len(args) == 4 && plugins.Is(args[2], needsWord) }
	run, arity := command.Run, command.Arity
	command.Syntax, command.Arity = "<"+needsWord+" users | "+command.Syntax+">", min(4, max(arity, -4))
	command.Secret = func(args [][]byte, index int) bool { return isNeeds(args) && index == 3 }
	command.Run = func(c plugins.Call) error {
		switch {
		case isNeeds(c.Args()):
			return m.meetNeeds(c)
		case len(c.Args()) < -arity:
			return plugins.ErrWrongArity
		}
		return run(c)
	}
	return command
}

func (m *Migration) meetNeeds(c plugins.Call) error {
	if !c.CanBlock() {
		return errors.New("NEEDS is not allowed inside a transaction") // It may wait for the disk.
	}
	view := m.Data.View()
	slots := view.Slots(cmp.Or(view.MyMaster(), view.Myself()).ID)
	mayCreate := func() error { return c.Permitted([][]byte{[]byte("ACL"), []byte("SETUSER"), nil}) }
	if err := m.Users.Adopt(string(c.Args()[3]), slots.Len() > 0, mayCreate); err != nil {
		return errors.New(err.Error()) // A wrapped NOPERM would pass for a refusal of this command.
	}
	var digests []string
	for _, source := range m.Data.Types.LibrarySources() {
		digests = append(digests, digestOf(source))
	}
	c.Reply().BulkString(strings.Join(digests, " "))
	return nil
}

func digestOf(source []byte) string { return fmt.Sprintf("%x", sha256.Sum256(source)) }

// needs is what a node's clients need.
type needs struct {
	users     string
	libraries [][]byte
}

func (m *Migration) needs() needs { return needs{m.Users.DataUsers(), m.Data.Types.LibrarySources()} }

func (n needs) equal(other needs) bool {
	return n.users == other.users && slices.EqualFunc(n.libraries, other.libraries, bytes.Equal)
}

// caller is how a source tells another node of its needs.
type caller struct {
	subcommand string
	login      []string
}

// equip returns nil once a target's shard has the users and libraries.
func (m *Migration) equip(ctx context.Context, target *cluster.Node, n needs, as caller) error {
	if n.equal(needs{}) || !protocol.TakesTokens(target) {
		return nil
	}
	if err := m.equipNode(ctx, target, n, as); err != nil {
		return fmt.Errorf("the target %s is not ready for the slot's clients: %w", target.ID, err)
	}
	// Libraries are replicated, and users are not.
	n.libraries = nil
	for _, replica := range m.Data.View().Replicas(target.ID) {
		if n.users == "" || !protocol.TakesTokens(replica) || replica.Is(cluster.Suspected|cluster.Failed) {
			continue
		}
		// One that is down cannot be helped, and must not stop the move.
		if err := m.equipNode(ctx, replica, n, as); protocol.IsRefusal(err) && !isUnready(err) {
			return fmt.Errorf("the target's replica %s is not ready for the slot's clients: %w", replica.ID, err)
		} else if err != nil {
			m.Logger.Warn("cannot check the users of a target's replica", "replica", replica.ID, "error", err)
		}
	}
	return nil
}

func (m *Migration) equipNode(ctx context.Context, node *cluster.Node, n needs, as caller) error {
	c, err := m.dialMember(ctx, node, m.NodeTimeout())
	if err != nil {
		return err
	}
	defer c.Close()
	defer c.closeWith(ctx)()
	if !protocol.TakesTokens(m.Data.View().Node(node.ID)) {
		return nil // It has been heard only now, and has proved nothing.
	}
	if as.login != nil {
		if _, err := c.call(as.login...); err != nil {
			return fmt.Errorf("%w: %w", errNoLogin, err)
		}
	}
	ask := func() (digests string, err error) { return c.call("CLUSTER", as.subcommand, needsWord, n.users) }
	digests, err := ask()
	if err != nil {
		return err
	}
	for _, source := range n.libraries {
		if strings.Contains(digests, digestOf(source)) {
			continue
		}
		if _, err := c.call("FUNCTION", "LOAD", string(source)); err != nil {
			// Another source may just have brought the same.
			if digests, _ = ask(); !strings.Contains(digests, digestOf(source)) {
				heading, _, _ := strings.Cut(string(source), "\n")
				return fmt.Errorf("it lacks the library %.128q as it is here, and cannot load it: %s", heading, err.Error())
			}
		}
	}
	return nil
}

// intercept has CLUSTER SETSLOT open a migration only to a target that is equipped for it, and that has no leftovers of the slot.
func (m *Migration) intercept(name string, _ plugins.Command, next plugins.Handler) plugins.Handler {
	if name != "cluster|setslot" {
		return nil
	}
	return func(c plugins.Call) error {
		args, view := c.Args(), m.Data.View()
		slot, err := plugins.Slot(args[2])
		if err == nil && len(args) >= 5 && plugins.Is(args[3], "importing") && !m.awaitVacant(slot, c.CanBlock()) {
			return errLeftovers
		}
		if err != nil || len(args) < 5 || !plugins.Is(args[3], "migrating") {
			return next(c)
		}
		if view.Myself().Shape.Shards > 0 {
			return errPlanned
		}
		plan := Plan{new(cluster.SlotSet), string(args[4])}
		plan.Slots.Add(slot)
		if checkPlan(view, plan) != nil {
			return next(c)
		}
		// A transaction must not wait for a peer.
		putOff := !c.CanBlock()
		if !putOff {
			err = m.equip(m.life, view.Node(plan.Target), m.needs(), caller{"IMPORTKEYS", m.Login()})
			if putOff = lacksLogin(err); err != nil && !putOff {
				return err
			}
		}
		m.unequipped[slot].Store(putOff)
		return next(c)
	}
}

// equipLate does with MIGRATE's login what CLUSTER SETSLOT could not.
func (m *Migration) equipLate(ctx context.Context, slot int, login []string) error {
	if !m.unequipped[slot].Load() {
		return nil
	}
	if login == nil {
		login = m.Login()
	}
	err := m.equip(ctx, m.Data.View().MigratingTo(slot), m.needs(), caller{"IMPORTKEYS", login})
	if err == nil || isForbidden(err) {
		m.unequipped[slot].Store(false)
	}
	if lacksLogin(err) {
		return nil // MIGRATE has its own answer to that.
	}
	return err
}

// lacksLogin reports that a node would not even be asked.
func lacksLogin(err error) bool {
	return errors.Is(err, errNoLogin) && protocol.IsRefusal(err) || isForbidden(err) || refusedWith(err, "NOAUTH")
}

func isUnready(err error) bool { return refusedWith(err, "LOADING", "MASTERDOWN", "BUSY") }
