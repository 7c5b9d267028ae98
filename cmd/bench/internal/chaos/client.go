package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/troupekv/troupe/cmd/bench/internal/history"
	"github.com/troupekv/troupe/cmd/internal/admin"
)

// A habit is how a client behaves. Each provokes faults that the others would miss.
type habit struct {
	timeout time.Duration
	// roams has a client begin each operation at any node, and so find a master that was replaced.
	// Other clients stay with a node for as long as it serves them.
	roams bool
	// indirect has it pop by a blocking command, and count in a script.
	indirect bool
}

// A client sends one operation at a time, and never sends one again that may have been run.
type client struct {
	habit
	arena *arena
	conns map[*member]*redis.Client
	node  *member
}

func newClient(a *arena, h habit) *client {
	c := &client{habit: h, arena: a, conns: map[*member]*redis.Client{}, node: a.members[0]}
	for _, m := range a.members {
		c.conns[m] = admin.Dialer{Timeout: h.timeout}.Dial(m.Addr)
	}
	return c
}

func (c *client) close() {
	for _, conn := range c.conns {
		conn.Close()
	}
}

func (c *client) tryAnyNode() { c.node = c.arena.members[rand.IntN(len(c.arena.members))] }

// perform fills in an op's outcome. An error means that the op did nothing.
func (c *client) perform(ctx context.Context, key string, op history.Op) (history.Op, error) {
	if c.roams {
		c.tryAnyNode()
	}
	op.Call = time.Now()
	reply, node, err := c.send(ctx, c.command(key, op)...)
	op.Return, op.Node = time.Now(), node.Addr
	if err == nil {
		op.Result, op.Elements = decode(reply, op.Verb)
		return op, nil
	}
	c.tryAnyNode()
	if op.Unknown = op.Verb.Writes() && !refused(err); op.Unknown {
		return op, nil
	}
	return op, err
}

// refused takes an error reply at its word, so a write that happened all the same is a violation.
func refused(err error) bool {
	_, answered := errors.AsType[redis.Error](err)
	failed, isNetwork := errors.AsType[*net.OpError](err)
	return answered || isNetwork && failed.Op == "dial"
}

func (c *client) command(key string, op history.Op) []any {
	switch {
	case op.Verb == history.Set:
		return []any{"SET", key, op.Value, "GET"}
	case op.Verb == history.Push:
		return []any{"RPUSH", key, op.Value}
	case op.Verb == history.Range:
		return []any{"LRANGE", key, 0, -1}
	case op.Verb == history.Pop && c.indirect:
		return []any{"BLPOP", key, 0.05}
	case op.Verb == history.Incr && c.indirect:
		return []any{"EVAL", "return redis.call('INCR', KEYS[1])", 1, key}
	}
	return []any{op.Verb.String(), key}
}

// send follows redirects, and returns the node that it asked last.
func (c *client) send(ctx context.Context, args ...any) (reply *redis.Cmd, node *member, err error) {
	const mostRedirects = 5
	node, asking := c.node, false
	for redirects := 0; ; redirects++ {
		pipe := c.conns[node].Pipeline()
		if asking {
			pipe.Do(ctx, "ASKING")
		}
		reply = pipe.Do(ctx, args...)
		if _, err = pipe.Exec(ctx); reply.Err() != nil {
			err = reply.Err()
		}
		if reply.Val() != nil || errors.Is(err, redis.Nil) {
			return reply, node, nil
		}
		addr, moved := redis.IsMovedError(err)
		if asking = false; !moved {
			addr, asking = redis.IsAskError(err)
		}
		next := c.arena.announcedAs(addr)
		if next == nil || redirects == mostRedirects {
			return reply, node, err
		}
		if node = next; moved {
			c.node = next
		}
	}
}

// decode reads what no client wrote as -1, which no history can explain.
func decode(reply *redis.Cmd, verb history.Verb) (result int64, elements []int64) {
	number := func(text string) int64 {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		return -1
	}
	texts, err := reply.StringSlice()
	switch {
	case reply.Val() == nil:
		return 0, nil
	case err != nil:
		return number(fmt.Sprint(reply.Val())), nil
	case verb == history.Pop && len(texts) == 2: // BLPOP names the key first
		return number(texts[1]), nil
	}
	for _, text := range texts {
		elements = append(elements, number(text))
	}
	return 0, elements
}
