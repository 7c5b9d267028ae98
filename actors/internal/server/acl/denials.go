package acl

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/troupekv/troupe/plugins/setting"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// A refusal counts towards an equal one among the last groupDepth, if that is no older than groupTime.
	groupDepth = 10
	groupTime  = time.Minute
	// maxLoggedName bounds what a refused client can make the node keep.
	maxLoggedName = 1024
)

// event is what makes two refusals equal.
type event struct {
	reason                reason
	context, object, user string
}

type entry struct {
	event
	id, count        int64
	created, updated time.Time
	client           string
}

// denials is ACL LOG, and the counters of INFO.
type denials struct {
	limit *setting.Int

	mu      sync.Mutex
	entries []entry // The latest is last.
	nextID  int64
	counts  [reasons]int64
}

func (d *denials) record(e event, client string) {
	shorten := func(name string) string { return strings.Clone(name[:min(len(name), maxLoggedName)]) }
	e.object, e.user = shorten(e.object), shorten(e.user)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.counts[e.reason]++
	now := time.Now()
	latest := entry{event: e, id: d.nextID, created: now}
	first := max(0, len(d.entries)-groupDepth)
	at := slices.IndexFunc(d.entries[first:], func(old entry) bool { return old.event == e && now.Sub(old.updated) <= groupTime })
	if at >= 0 {
		latest = d.entries[first+at]
		d.entries = slices.Delete(d.entries, first+at, first+at+1)
	} else {
		d.nextID++
	}
	latest.count, latest.updated, latest.client = latest.count+1, now, client
	d.entries = append(d.entries, latest)
	d.entries = d.entries[max(0, len(d.entries)-int(d.limit.Get())):]
}

// latest returns up to count entries, the newest first.
func (d *denials) latest(count int64) []entry {
	d.mu.Lock()
	defer d.mu.Unlock()
	count = max(0, min(count, int64(len(d.entries))))
	entries := slices.Clone(d.entries[len(d.entries)-int(count):])
	slices.Reverse(entries)
	return entries
}

func (d *denials) clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.entries = nil
}

func (d *denials) resetCounts() {
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.counts[:])
}

func (d *denials) fields(add func(name, value string)) {
	d.mu.Lock()
	counts := d.counts
	d.mu.Unlock()
	add("acl_access_denied_auth", strconv.FormatInt(counts[badPassword], 10))
	add("acl_access_denied_cmd", strconv.FormatInt(counts[badCommand], 10))
	add("acl_access_denied_db", strconv.FormatInt(counts[badDatabase], 10))
	add("acl_access_denied_key", strconv.FormatInt(counts[badKey], 10))
	add("acl_access_denied_channel", strconv.FormatInt(counts[badChannel], 10))
}

func (e entry) write(reply *resp.Writer) {
	m := reply.BeginMap()
	m.Field("count").Int(e.count)
	m.Field("reason").BulkString(e.reason.String())
	m.Field("context").BulkString(e.context)
	m.Field("object").BulkString(e.object)
	m.Field("username").BulkString(e.user)
	m.Field("age-seconds").Float(float64(time.Since(e.updated).Milliseconds()) / 1000)
	m.Field("client-info").BulkString(e.client)
	m.Field("entry-id").Int(e.id)
	m.Field("timestamp-created").Int(e.created.UnixMilli())
	m.Field("timestamp-last-updated").Int(e.updated.UnixMilli())
	m.End()
}
