package exec

import (
	"bytes"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/plugins"
)

const (
	errCrossSlot    plugins.Error = "CROSSSLOT Keys in request don't hash to the same slot"
	errUnserved     plugins.Error = "CLUSTERDOWN Hash slot not served"
	errClusterDown  plugins.Error = "CLUSTERDOWN The cluster is down"
	errNoMaster     plugins.Error = "MASTERDOWN The shard has no master that a majority of its nodes backs"
	errDownForWrite plugins.Error = "CLUSTERDOWN The cluster is down and only accepts read commands"
	errTryAgain     plugins.Error = "TRYAGAIN Multiple keys request during rehashing of slot"
)

// awaitDoubt parks a write or a redirect while its migrating slot is in doubt. MIGRATE waits by itself, within its timeout.
func (r *Runner) awaitDoubt(view *cluster.View, redirect error) *Pending {
	j := &r.job
	if redirect == nil && (j.flags&mayChange == 0 || isChannel(j.flags)) || j.lead.migrates() {
		return nil
	}
	if changed := r.executor.inDoubt(view, j.slot); changed != nil {
		return r.executor.retryAfterEither(changed, view)
	}
	return nil
}

func (e *Executor) inDoubt(view *cluster.View, slot int) (changed <-chan struct{}) {
	if view.MigratingTo(slot) == nil || !view.Serves(slot) {
		return nil
	}
	return e.InDoubt(slot)
}

// route returns the redirect or refusal for requests on a slot, or nil if they
// are served here. It runs in the slot's turn, so no migration slips between
// its answer and the command.
func (r *Runner) route(view *cluster.View, slot int, flags plugins.Flags, lead *Request, queued []Request) error {
	if view.Serves(slot) && view.Up() && view.MigratingTo(slot) == nil {
		return nil
	}
	if view.Standalone() {
		return r.routeStandalone(view, flags)
	}
	owner := view.Owner(slot)
	if owner == nil {
		return errUnserved
	}
	isChannel := isChannel(flags)
	if !view.Up() {
		if err := r.executor.refuseWhileDown(view, flags, isChannel); err != nil {
			return err
		}
	}
	shard := view.Myself()
	if master := view.MyMaster(); master != nil && (isChannel || r.client.ReadOnly && r.executor.copies(master)) && flags&plugins.Write == 0 {
		shard = master
	}
	target, source := view.MigratingTo(slot), view.ImportingFrom(slot)
	switch {
	case (target != nil || source != nil) && lead.migrates() && view.MyMaster() == nil:
		return nil
	case (target != nil && owner == shard || source != nil && r.client.Asking) && spansDatabases(lead, queued):
		return errTryAgain // The key of that name in the other database may be on the other node.
	case owner == shard && target != nil && !isChannel:
		return r.routeMigrating(slot, target, lead, queued)
	case owner == shard:
		return nil
	case source != nil && shard.Is(cluster.Master) && (r.client.Asking || flags&plugins.Asking != 0):
		if keys := r.countKeys(slot, lead, queued); keys.missing > 0 && keys.several && !isChannel {
			return errTryAgain
		}
		return nil
	}
	return plugins.Errorf("MOVED %d %s", slot, owner.Redirect(r.client.TLS, r.client.IPv6))
}

// routeStandalone lets a replica serve reads, and leaves it to the checks that follow to refuse writes.
func (r *Runner) routeStandalone(view *cluster.View, flags plugins.Flags) error {
	master := view.MyMaster()
	switch {
	case isChannel(flags):
		return nil
	case view.Recovering() && flags&plugins.Loading == 0 && r.executor.Refusal(Loading) != nil:
		return r.executor.Refusal(Loading)
	case master == nil:
		return errNoMaster
	case !r.client.Redirects || r.client.ReadOnly && flags&plugins.Write == 0:
		return nil
	}
	return plugins.Error("REDIRECT " + master.Redirect(r.client.TLS, r.client.IPv6))
}

// SetCopyOf names the master whose data this replica holds in full, as of some time. It redirects reads of any other's.
func (e *Executor) SetCopyOf(masterID string) { e.copyOf.Store(&masterID) }

func (e *Executor) copies(master *cluster.Node) bool {
	id := e.copyOf.Load()
	return id != nil && *id == master.ID
}

// isChannel reports whether a command's slot is that of a shard channel, not of keys.
func isChannel(flags plugins.Flags) bool {
	return flags&plugins.PubSub != 0 && flags&(plugins.Write|plugins.ReadOnly) == 0
}

// spansDatabases reports whether a command uses a key in a second database, as MOVE does.
func spansDatabases(lead *Request, queued []Request) bool {
	if databases := lead.Spec.Databases; databases != nil && lead.slot >= 0 &&
		slices.ContainsFunc(databases(lead.Args, lead.database), func(used int) bool { return used != lead.database }) {
		return true
	}
	return slices.ContainsFunc(queued, func(req Request) bool { return spansDatabases(&req, nil) })
}

func (r *Runner) routeMigrating(slot int, target *cluster.Node, lead *Request, queued []Request) error {
	switch keys := r.countKeys(slot, lead, queued); {
	case keys.missing == 0:
		return nil
	case keys.present > 0:
		return errTryAgain
	}
	return plugins.Errorf("ASK %d %s", slot, target.Redirect(r.client.TLS, r.client.IPv6))
}

// errDown is in words that the node's clients know.
func errDown(view *cluster.View) error {
	if view.Standalone() {
		return errNoMaster
	}
	return errClusterDown
}

func (e *Executor) refuseWhileDown(view *cluster.View, flags plugins.Flags, isChannel bool) error {
	switch {
	case isChannel && e.AllowPubSubWhenDown.Get():
		return nil
	case view.Recovering() && flags&plugins.Loading == 0 && e.Refusal(Loading) != nil:
		return e.Refusal(Loading)
	case isChannel || !e.AllowReadsWhenDown.Get() || view.Recovering():
		return errClusterDown
	case flags&plugins.Write != 0:
		return errDownForWrite
	}
	return nil
}

type keyCount struct {
	present, missing int
	several          bool
}

func (r *Runner) countKeys(slot int, lead *Request, queued []Request) (count keyCount) {
	var first []byte
	r.eachKey(lead, queued, func(database int, key []byte) {
		if count.present+count.missing == 0 {
			first = key
		}
		count.several = count.several || !bytes.Equal(key, first)
		if r.holds(database, slot, key) {
			count.present++
		} else {
			count.missing++
		}
	})
	return count
}

// holds reports whether this node answers for a key of a slot that is on the move.
// It does so until it has deleted and unlocked the key, even an expired one:
// a client that was sent on before that would write where the key does not yet count.
func (r *Runner) holds(database, slot int, key []byte) bool {
	e := r.seek(database, slot, key)
	if e.item.Exists() && r.expired(e) {
		r.expire(e)
	}
	r.opened--
	return e.item.Exists() || e.slot().LockOf(database, key) != nil
}

// eachKey visits the declared keys of a command or a transaction.
func (r *Runner) eachKey(lead *Request, queued []Request, visit func(database int, key []byte)) {
	for _, ref := range r.keysOf(lead) {
		visit(lead.database, lead.Args[ref.Index])
	}
	for i := range queued {
		r.eachKey(&queued[i], nil, visit)
	}
}

func isRedirect(err error) bool {
	switch code, _, _ := strings.Cut(plugins.ErrorText(err), " "); code {
	case "MOVED", "ASK", "TRYAGAIN", "CROSSSLOT", "CLUSTERDOWN", "MASTERDOWN", "REDIRECT":
		return true
	}
	return false
}

// dependsOnKeys reports whether a redirect tells which keys this node holds.
func dependsOnKeys(redirect error) bool {
	code, _, _ := strings.Cut(plugins.ErrorText(redirect), " ")
	return code == "ASK" || code == "TRYAGAIN"
}

func withoutPlainCode(err error) string { return strings.TrimPrefix(plugins.ErrorText(err), "ERR ") }
