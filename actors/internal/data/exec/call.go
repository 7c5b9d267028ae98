package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

var (
	errStrayKey = errors.New("a command can only access keys in the hash slot of the keys that it declares")
	errNotWrite = errors.New("a command without the Write flag cannot change keys")
)

// call implements plugins.Call.
type call struct {
	runner   *Runner
	request  *Request
	flags    plugins.Flags
	reply    *resp.Writer
	database int
	progress

	// guard names the plugin whose handler is running, unless that is Unguarded.
	guard string

	// held are checked proposals, which wait until it is known whether the call changes a key.
	proposals, held []proposal
	// vouched is the reply that the handler beneath an interceptor wrote, or that has been checked.
	vouched span

	wait plugins.Wait
	// took is set when the call blocks.
	took     time.Duration
	deferred func(context.Context, *resp.Writer) error
	// invocation is the request of the command that this one is invoking.
	invocation Request
	// firstInvocation is where the effects of invoked commands begin, once invoked is set.
	firstInvocation mark
}

// progress is what a call has done so far.
type progress struct {
	canBlock bool
	// changed tells of the call's own changes, and invokedChange of those that it invoked.
	changed, invokedChange bool
	// exposed tells that the handler holds an Object that it may be changing.
	exposed               bool
	replicate, hasEffects bool
	// changedKeys tells that a guarded handler, or a command that it invoked, has changed a key. One beneath it does not count.
	changedKeys bool
	// storesValues tells that a guarded handler has given a value as an effect, so its other effects are not the whole change.
	storesValues bool
	// flushed tells of a change to whole databases, and swapped of one that a replica must not make twice.
	flushed, swapped bool
	// recorded tells that the stream already has changes of this call, or of handlers inside it.
	recorded bool
	// beneath is set for the handler beneath an interceptor, and repeatable if that one is Unguarded.
	beneath, repeatable   bool
	invoked, errorCounted bool
	// intercepted tells that an interceptor, which no replica runs, has a part in the call.
	intercepted bool
	// invokedWrite tells that it has run a write, whether or not that changed anything.
	invokedWrite bool
	// keepsDatabase tells that the caller goes on in this call's database.
	keepsDatabase bool
}

func (c *call) Args() [][]byte      { return c.request.Args }
func (c *call) Reply() *resp.Writer { return c.reply }
func (c *call) Now() int64          { return c.runner.now }
func (c *call) Replaying() bool     { return c.runner.replaying() }
func (c *call) CanBlock() bool      { return c.canBlock }
func (c *call) Changed() bool       { return c.changed || c.invokedChange }

func (c *call) Replicate() {
	c.replicate = true
	if c.flags&plugins.Write != 0 {
		c.runner.tally.Changes++ // Save rules must notice a new function too.
	}
}

func (c *call) AfterCommit(tell func()) {
	r := c.runner
	if slot := c.request.slot; slot >= 0 && !r.executor.IsReplica() {
		r.dependOnSlot(slot) // The node's own work has not been admitted as a command is.
	}
	e, plugin := r.executor, c.guard
	if plugin == "" {
		r.AfterCommit(0, tell)
		return
	}
	r.AfterCommit(0, func() {
		defer e.survive(plugin, "its AfterCommit function panicked")
		tell()
	})
}

func (c *call) Keyspace() plugins.Keyspace { return (*wholeKeyspace)(c) }

func (c *call) Client() plugins.Client {
	if identity := c.runner.client.Identity; identity != nil {
		return identity
	}
	return nobody{}
}

func (c *call) Scratch(n int) []byte {
	c.runner.scratch = slices.Grow(c.runner.scratch[:0], n)
	return c.runner.scratch
}

func (c *call) Read(key []byte, typ string) (plugins.Value, error) {
	r := c.runner
	e := c.open(key)
	if !e.item.Exists() || r.expired(e) && r.expire(e) {
		r.miss(c.database, key)
		return e.orMissing(), nil
	}
	r.tally.Hits++
	if (!r.client.NoTouch || c.flags&plugins.Touches != 0) && !r.executor.Usage.IgnoresReads.Load() {
		e.touch()
	}
	return e, e.checkType(typ)
}

func (c *call) Peek(key []byte) plugins.Value {
	r := c.runner
	e := c.open(key)
	isRead := c.flags&(plugins.ReadOnly|plugins.SkipHits) == plugins.ReadOnly
	if !e.item.Exists() || r.expired(e) && r.expire(e) {
		if isRead {
			r.miss(c.database, key)
		}
		return e.orMissing()
	}
	if isRead {
		r.tally.Hits++
	}
	return e
}

func (r *Runner) miss(database int, key []byte) {
	r.tally.Misses++
	r.notify(KeyEvent{plugins.EventMiss, "keymiss", database, key})
}

func (c *call) Write(key []byte, typ string) (plugins.Entry, error) {
	e := c.open(key)
	if err := c.unseal(e, typ); err != nil {
		return datatype.Missing(key), err
	}
	if !e.item.Exists() {
		return e, nil
	}
	return e, e.checkType(typ)
}

func (c *call) Overwrite(key []byte, typ string) plugins.Entry {
	e := c.open(key)
	if err := c.unseal(e, typ); err != nil {
		panic(abort{err})
	}
	return e
}

// open looks a key up in the slot whose turn it is.
func (c *call) open(key []byte) *entry {
	r, req := c.runner, c.request
	if r.trial != nil {
		r.checkKey(c.database, hashslot.Of(key), key)
	}
	if p := r.claims.next(key); p != nil {
		return r.seekHashed(c.database, p.slot, key, p.hash)
	}
	if isSameArgument(key, req.key) {
		return r.seekHashed(c.database, req.slot, key, req.hash)
	}
	return r.seek(c.database, c.slotOf(key), key)
}

// slotOf ends the command if it may not use the key's slot.
func (c *call) slotOf(key []byte) int {
	r, slot := c.runner, hashslot.Of(key)
	if !r.exclusive && !r.reaches(slot) || r.exclusive && slot != c.request.slot && r.source == fromClient && !r.holdsCopy(slot) {
		panic(abort{errStrayKey})
	}
	return slot
}

// holdsCopy reports whether the slot belongs to this node's shard.
func (r *Runner) holdsCopy(slot int) bool {
	view := r.executor.View()
	owner := view.Owner(slot)
	return owner != nil && (owner == view.Myself() || owner == view.MyMaster())
}

// unseal makes an entry writable, or says why it cannot be.
func (c *call) unseal(e *entry, typ string) error {
	r := c.runner
	if r.source == fromClient {
		if err := c.mayChange(e); err != nil {
			return err
		}
	}
	if e.database != 0 && !e.item.Exists() {
		r.executor.Slots.Store.Open(e.database, e.index).Seek(&e.item, e.item.Key(), e.item.Hash())
	}
	e.preserve()
	if e.item.Exists() {
		if r.expired(e) {
			r.remove(e, plugins.EventExpired, "expired")
		} else if !r.client.NoTouch {
			e.touch()
		}
	}
	if r.trial != nil {
		if err := r.keepOriginal(e); err != nil {
			return err
		}
	}
	e.call, e.typ = c, typ
	return nil
}

func (c *call) mayChange(e *entry) error {
	r := c.runner
	switch err := r.executor.mayStoreIn(e.database); {
	case err != nil:
		return fmt.Errorf("key %.200q: %w", e.item.Key(), err)
	case e.isHeld(), r.trial != nil && c.meetsDoubt(e.index):
		return r.giveUp(errKeyMoving)
	case c.flags&plugins.Write != 0 && !r.exclusive:
		return nil
	case c.flags&mayChange == 0:
		return errNotWrite
	}
	if err := r.mayWrite(e.index); err != nil {
		return err
	}
	return r.executor.refusalOf(plugins.Write | plugins.Loading | plugins.Stale)
}

func (c *call) Block(wait plugins.Wait) error {
	if !c.canBlock || c.request.slot < 0 || c.flags&publishes == publishes {
		c.reply.NullArray()
		return nil
	}
	if spec := c.request.Spec; c.flags&plugins.Exclusive != 0 {
		// It would run again in the turn that changes a key, which has only that key's slot.
		return fmt.Errorf("plugin %s cannot block in '%s', which is Exclusive", cmp.Or(c.guard, spec.Plugin), spec.FullName)
	}
	for _, key := range wait.Keys {
		c.slotOf(key)
	}
	c.wait = wait
	return errSuspended
}

func (c *call) Defer(work func(context.Context, *resp.Writer) error) error {
	// A woken command has another client's runner, which a migration's Lock would go on using.
	if woken := c.runner.client != &c.runner.Client; !c.canBlock || woken && c.request.migrates() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		return work(ctx, c.reply)
	}
	c.deferred = work
	if e, plugin, name := c.runner.executor, c.guard, c.request.Spec.FullName; plugin != "" {
		c.deferred = func(ctx context.Context, reply *resp.Writer) error {
			start := reply.Len()
			if err := work(ctx, reply); err != nil {
				return err
			}
			return e.checkReply(plugin, name, reply, start)
		}
	}
	return errSuspended
}
