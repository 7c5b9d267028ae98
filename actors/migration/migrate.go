package migration

import (
	"context"
	"errors"
	"math"
	"net"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// The places of MIGRATE's single key and of its first option.
	keyIndex, optionsIndex = 3, 6

	keyUse = plugins.RW | plugins.Access | plugins.Delete
)

var (
	errKeyAndKeys = errors.New("When using MIGRATE KEYS option, the key argument must be set to the empty string")
	errSlotLeft   = errors.New("their slot has moved to another node")
)

func (m *Migration) migrateCommand() plugins.Command {
	return plugins.Command{
		Name: "migrate", Summary: "Moves keys to another server.",
		Syntax: `host port <key | ""> destination-db timeout [COPY] [REPLACE] ` +
			`[AUTH password | AUTH2 username password] [KEYS key [key ...]]`,
		Arity: -optionsIndex, Flags: plugins.Write | plugins.Migrates, Categories: plugins.CategoryKeyspace | plugins.CategoryDangerous,
		Tips:     []string{"nondeterministic_output"},
		Keys:     []plugins.KeySpec{{Use: keyUse, Index: keyIndex}, {Use: keyUse, Index: -2, Keyword: "KEYS", Last: -1}},
		FindKeys: findKeys, Secret: isSecret, Run: m.migrate,
	}
}

// operands is how many arguments follow an option of MIGRATE.
func operands(option []byte) int {
	switch {
	case plugins.Is(option, "auth"):
		return 1
	case plugins.Is(option, "auth2"):
		return 2
	}
	return 0
}

// endOfOptions returns the place of the word KEYS, or else the number of arguments.
func endOfOptions(args [][]byte) int {
	for i := optionsIndex; i < len(args); i += 1 + operands(args[i]) {
		if plugins.Is(args[i], "keys") {
			return i
		}
	}
	return len(args)
}

func findKeys(args [][]byte, found []plugins.KeyRef) []plugins.KeyRef {
	end := endOfOptions(args)
	switch {
	case end == len(args):
		return append(found, plugins.KeyRef{Index: keyIndex, Use: keyUse})
	case len(args[keyIndex]) > 0:
		return found
	}
	for i := end + 1; i < len(args); i++ {
		found = append(found, plugins.KeyRef{Index: i, Use: keyUse})
	}
	return found
}

func isSecret(args [][]byte, index int) bool {
	for i := optionsIndex; i < index && !plugins.Is(args[i], "keys"); i++ {
		if i += operands(args[i]); i >= index {
			return true
		}
	}
	return false
}

// order is what a MIGRATE asks for.
type order struct {
	addr          string
	database      int64
	timeout       time.Duration
	copy, replace bool
	// login is the AUTH command, or nil.
	login []string
	// departure is set, with its turn taken, if the keys' slot is migrating.
	departure *departure
}

func parseMigrate(args [][]byte) (o order, keys [][]byte, err error) {
	end := endOfOptions(args)
	if err := o.parseOptions(args[optionsIndex:end]); err != nil {
		return o, nil, err
	}
	if keys = args[keyIndex : keyIndex+1]; end < len(args) {
		if keys = args[end+1:]; len(args[keyIndex]) > 0 {
			return o, nil, errKeyAndKeys
		}
	}
	if o.timeout, err = parseTimeout(args[5]); err != nil {
		return o, nil, err
	}
	o.addr = net.JoinHostPort(string(args[1]), string(args[2]))
	o.database, err = plugins.Int(args[4])
	return o, keys, err
}

func (o *order) parseOptions(args [][]byte) error {
	for i := 0; i < len(args); i++ {
		switch n := operands(args[i]); {
		case plugins.Is(args[i], "copy"):
			o.copy = true
		case plugins.Is(args[i], "replace"):
			o.replace = true
		case n == 0 || i+n >= len(args):
			return plugins.ErrSyntax
		default:
			o.login = []string{"AUTH"}
			for range n {
				i++
				o.login = append(o.login, string(args[i]))
			}
		}
	}
	return nil
}

func parseTimeout(arg []byte) (time.Duration, error) {
	millis, err := plugins.Int(arg)
	if millis <= 0 {
		return time.Second, err
	}
	return time.Duration(min(millis, math.MaxInt32)) * time.Millisecond, nil
}

// migrate is the first turn, which locks the keys.
func (m *Migration) migrate(c plugins.Call) error {
	o, keys, err := parseMigrate(c.Args())
	if err != nil {
		return err
	}
	if !c.CanBlock() || exec.SpansSlots(c) {
		return m.migrateInTurn(c, o, keys)
	}
	lock := exec.LockKeys(c, keys)
	if len(lock.Values) == 0 {
		c.Reply().Status("NOKEY")
		return nil
	}
	m.underWay.Add(1)
	read, view := exec.RunnerOf(c).Ticket(), m.Data.View()
	// The work goes on if its client leaves, so that no key ends up on both nodes.
	return c.Defer(func(_ context.Context, reply *resp.Writer) error {
		defer lock.Unlock()
		ctx, cancel := m.whileMaster()
		defer cancel()
		offset, err := m.migrateLocked(ctx, o, lock, read, view)
		// No reply leaves before the deletion is committed, be it this one or an ASK.
		// The replicas that no commit waits for get a while to catch up.
		if offset > 0 {
			ctx, giveUp := context.WithTimeout(ctx, min(o.timeout, m.NodeTimeout()))
			defer giveUp()
			_ = m.awaitStored(ctx, read.Tenure, offset)
		}
		reply.OK()
		return err
	})
}

// migrateLocked returns the stream's offset after the deletion, or 0 if there was none. The keys were locked under view.
func (m *Migration) migrateLocked(ctx context.Context, o order, lock *exec.Lock, read commitlog.Ticket, view *cluster.View) (offset int64, err error) {
	defer m.underWay.Add(-1)
	// The target must not get a value that a failover here could undo.
	patience, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	if read.Await(patience) != nil {
		return 0, errNoReplicas
	}
	slot := hashslot.Of(lock.Values[0].Key())
	arrived, err := m.transfer(ctx, o, slot, lock.Values)
	if len(arrived) == 0 {
		return 0, err
	}
	// An atomic move takes locked keys along, and deleting them here would not reach their new owner.
	hasLeft := func() bool {
		return view.Serves(slot) && view.MigratingTo(slot) == nil && !m.Data.View().ShardOwns(slot)
	}
	for {
		if offset, deleted := lock.Delete(arrived, func() bool { return m.mayFinish() && !hasLeft() }); deleted {
			return offset, err
		}
		if hasLeft() {
			return 0, notDeleted(errSlotLeft)
		}
		if !workers.Sleep(ctx, retryEvery) {
			return 0, notDeleted(context.Cause(ctx))
		}
	}
}

func notDeleted(cause error) error {
	return plugins.Errorf("ERR The keys were copied but not deleted: %v", cause)
}

// mayFinish reports whether a transfer may now delete its keys.
func (m *Migration) mayFinish() bool {
	return !m.Data.IsReplica() && (m.Data.Gate.Closed()&commitlog.Writes == 0 || m.finishing.Load() > 0)
}

// migrateInTurn serves a transaction or a script, which cannot give up its turn, and keys of several slots.
// The slot waits for the network, as all of Redis does.
func (m *Migration) migrateInTurn(c plugins.Call, o order, keys [][]byte) error {
	var values []plugins.Value
	entries := map[string]plugins.Entry{}
	for _, key := range keys {
		e, err := c.Write(key, plugins.Any)
		if err != nil {
			return err
		}
		if e.Exists() && entries[string(key)] == nil {
			values, entries[string(key)] = append(values, e), e
		}
	}
	if len(values) == 0 {
		c.Reply().Status("NOKEY")
		return nil
	}
	arrived, err := m.transfer(m.life, o, hashslot.Of(keys[0]), values)
	for _, key := range arrived {
		m.remove(c, key, entries[string(key)])
	}
	c.Reply().OK()
	return err
}

func (m *Migration) remove(c plugins.Call, key []byte, e plugins.Entry) {
	m.Data.Exec.KeyEffects.Delete(c, key)
	e.Delete()
	e.Changed(plugins.EventGeneric, "del")
}
