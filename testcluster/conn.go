package testcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// Conn is one connection to a node, for commands that belong together, such as MULTI and EXEC, or READONLY and GET.
type Conn struct{ client *redis.Client }

// Connect returns a connection of the caller's own, which closes when the test ends.
// If it breaks, the next command makes a new one.
func (n *Node) Connect() *Conn {
	conn := n.connect(patience)
	n.cluster.t.Cleanup(conn.close)
	return conn
}

func (n *Node) connect(timeout time.Duration) *Conn {
	options, password := clientOptions(n.addr, timeout), n.setting("requirepass")
	options.PoolSize = 1
	options.OnConnect = func(ctx context.Context, conn *redis.Conn) error {
		if password != "" {
			conn.Auth(ctx, password) // The test may have changed it, and then sends its own AUTH.
		}
		return nil
	}
	return &Conn{redis.NewClient(options)}
}

func clientOptions(addr string, timeout time.Duration) *redis.Options {
	return &redis.Options{Addr: addr, Protocol: 2, DisableIdentity: true, MaxRetries: -1, ReadTimeout: timeout}
}

// Do sends one command, and returns what Node.Do would.
func (c *Conn) Do(args ...any) (any, error) {
	if name := nameOf(args, 3); name == "client reply off" || name == "client reply skip" {
		return nil, fmt.Errorf("%s gets no reply, so it needs a client that awaits none", strings.ToUpper(name))
	}
	reply, err := c.client.Do(context.Background(), args...).Result()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return reply, err
}

func (c *Conn) close() { c.client.Close() }

// Do sends one command to this node in RESP2, without following redirects. The
// result is an int64, a string, a []any or nil. Any goroutine may call it.
//
// What a command such as MULTI or SELECT does to its connection ends with the call; see Connect.
func (n *Node) Do(args ...any) (any, error) {
	conn := n.shared.Load()
	if conn == nil {
		return nil, fmt.Errorf("node %s is not running", n.addr)
	}
	// Other commands keep their connections, which outlast a change of the password and let WAIT follow a write.
	if changesConnection(args) {
		conn = n.connect(patience)
		defer conn.close()
	}
	return conn.Do(args...)
}

func changesConnection(args []any) bool {
	names := []string{
		"asking", "auth", "hello", "monitor", "multi", "psubscribe", "psync", "quit", "readonly", "replconf", "reset",
		"select", "ssubscribe", "subscribe", "sync", "watch",
		// These answer once for each channel.
		"punsubscribe", "sunsubscribe", "unsubscribe",
		"client caching", "client capa", "client import-source", "client no-evict", "client no-touch", "client reply",
		"client setinfo", "client setname", "client tracking", "script debug",
	}
	return slices.Contains(names, nameOf(args, 1)) || slices.Contains(names, nameOf(args, 2))
}

// nameOf returns a command's first words in lower case.
func nameOf(args []any, words int) string {
	var name []string
	for _, arg := range args[:min(words, len(args))] {
		name = append(name, fmt.Sprintf("%.16s", arg))
	}
	return strings.ToLower(strings.Join(name, " "))
}

func (c *Conn) text(args ...any) (string, error) { return asText(c.Do(args...)) }

func asText(reply any, err error) (string, error) {
	text, _ := reply.(string)
	return text, err
}
