package tracking

import (
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/transport/resp"
)

// tracker is one client's tracking. Its options change under the table's lock.
type tracker struct {
	table   *Table
	session clients.Conn
	options
	on bool
	// cachingFor is the sequence number of the command that CLIENT CACHING came before.
	cachingFor     uint64
	redirectBroken atomic.Bool
}

type options struct {
	redirect                         int64
	broadcast, optIn, optOut, noLoop bool
	prefixes                         []string
}

func (k *tracker) enable(o options) {
	t := k.table
	t.mu.Lock()
	defer t.mu.Unlock()
	added := o.prefixes
	o.prefixes = k.prefixes
	k.options, k.on = o, true
	k.redirectBroken.Store(false)
	for _, text := range added {
		if t.prefixes[text] == nil {
			t.prefixes[text] = &prefix{trackers: map[*tracker]struct{}{}}
		}
		if _, has := t.prefixes[text].trackers[k]; !has {
			t.prefixes[text].trackers[k], k.prefixes = struct{}{}, append(k.prefixes, text)
			k.session.Charge(len(text))
		}
	}
	t.trackers[k.session.ID()] = k
	t.rehook()
	if !o.broadcast {
		k.session.Client().OnRead = k.read
	}
	k.show(o.redirect)
}

// Release turns tracking off.
func (k *tracker) Release() {
	t := k.table
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, text := range k.prefixes {
		k.session.Charge(-len(text))
		if delete(t.prefixes[text].trackers, k); len(t.prefixes[text].trackers) == 0 {
			delete(t.prefixes, text)
		}
	}
	delete(t.trackers, k.session.ID())
	t.rehook()
	k.options, k.on, k.cachingFor, k.session.Client().OnRead = options{}, false, 0, nil
	k.show(-1)
}

func (k *tracker) show(redirect int64) {
	k.session.SetFlag('t', k.on)
	k.session.SetFlag('B', k.broadcast)
	k.session.SetFlag('R', false)
	k.session.Update(func(info *clients.Info) { info.Redirect = redirect })
}

func (k *tracker) caching() bool { return k.cachingFor != 0 && k.cachingFor == k.session.Sequence() }

func (k *tracker) read(key []byte) {
	if k.optIn && !k.caching() || k.optOut && k.caching() {
		return
	}
	k.table.remember(key, k.session.ID())
}

// tell sends an invalidation of keys, or of everything if keys is nil.
func (k *tracker) tell(keys [][]byte) {
	to := k.session
	if k.redirect != 0 {
		if to = k.table.sessions.Find(k.redirect); to == nil {
			k.tellRedirectBroken()
			return
		}
	}
	out := resp.Writer{RESP3: to.RESP3()}
	switch {
	case out.RESP3:
		out.Push(2)
		out.BulkString("invalidate")
	case k.redirect != 0 && to.Info().Kind == clients.PubSub:
		out.Array(3)
		out.BulkString("message")
		out.BulkString("__redis__:invalidate")
	default:
		return // RESP2 has no way to push to a client that is not subscribed.
	}
	if keys == nil {
		out.Null()
	} else {
		out.Array(len(keys))
	}
	for _, key := range keys {
		out.Bulk(key)
	}
	to.Push(clients.NewMessage(out.Bytes()))
}

func (k *tracker) tellRedirectBroken() {
	k.redirectBroken.Store(true)
	k.session.SetFlag('R', true)
	if k.session.RESP3() {
		out := resp.Writer{RESP3: true}
		out.Push(2)
		out.BulkString("tracking-redir-broken")
		out.Int(k.redirect)
		k.session.Push(clients.NewMessage(out.Bytes()))
	}
}
