// Package jobs is a queue of jobs that are due at a time.
//
// A queue is a sorted set of its jobs, scored by the time at which each is due.
// Taking a job puts that time off by a lease, so a job comes again unless its
// worker reports it done. A waiting worker is woken by plugins.Wait.Until.
package jobs

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/sortedsets"
	"github.com/troupekv/troupe/transport/resp"
)

// longestDelay, in milliseconds, keeps every time exact as a score.
const longestDelay = 1 << 50

var errBadDelay = errors.New("the milliseconds are negative or too many")

type plugin struct{}

// New returns the plugin.
func New() plugins.Plugin { return plugin{} }

func (plugin) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: "jobs", Requires: []string{"sortedsets"}, DeclaredKeysOnly: true,
		Commands: []plugins.Command{{
			Name: "job.add", Syntax: "key delay-milliseconds job", Summary: "Adds a job that is due after a delay, or gives it that delay anew.",
			Arity: 4, Flags: plugins.Write | plugins.DenyOOM, Keys: plugins.FirstKey(plugins.RW | plugins.Update), Run: add,
		}, {
			Name: "job.take", Syntax: "key lease-milliseconds timeout", Summary: "Waits for a job that is due, which comes again after the lease.",
			Arity: 4, Flags: plugins.Write | plugins.Blocking | plugins.AllowOOM, Keys: plugins.FirstKey(plugins.RW | plugins.Access | plugins.Update), Run: take,
		}, {
			Name: "job.done", Syntax: "key job", Summary: "Deletes a job.",
			Arity: 3, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW | plugins.Delete), Run: done,
		}},
	}
}

func add(c plugins.Call) error {
	delay, err := parseDelay(c.Args()[2])
	if err != nil {
		return err
	}
	return schedule(c, c.Reply(), c.Args()[3], c.Now()+delay)
}

func done(c plugins.Call) error {
	return c.Invoke(c.Reply(), [][]byte{[]byte("ZREM"), c.Args()[1], c.Args()[2]})
}

func take(c plugins.Call) error {
	lease, badLease := parseDelay(c.Args()[2])
	timeout, badTimeout := plugins.Timeout(c.Args()[3])
	queue, badKey := c.Read(c.Args()[1], sortedsets.TypeName)
	if err := cmp.Or(badLease, badTimeout, badKey); err != nil {
		return err
	}
	job, due := first(queue)
	if job == nil || due > c.Now() {
		return c.Block(plugins.Wait{Keys: c.Args()[1:2], Type: sortedsets.TypeName, Timeout: timeout, Until: due})
	}
	c.Reply().Bulk(job)
	return schedule(c, new(resp.Writer), job, c.Now()+lease)
}

// first returns a copy of the job that is due first, or nil.
func first(queue plugins.Value) (job []byte, due int64) {
	for member, score := range sortedsets.Members(queue) {
		return append([]byte{}, member...), int64(min(max(score, 1), 2*longestDelay))
	}
	return nil, 0
}

func schedule(c plugins.Call, reply *resp.Writer, job []byte, due int64) error {
	return c.Invoke(reply, [][]byte{[]byte("ZADD"), c.Args()[1], strconv.AppendInt(nil, due, 10), job})
}

func parseDelay(arg []byte) (int64, error) {
	millis, err := plugins.Int(arg)
	if err == nil && (millis < 0 || millis > longestDelay) {
		err = errBadDelay
	}
	return millis, err
}
