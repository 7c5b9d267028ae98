package plugins

import (
	"context"

	"github.com/troupekv/troupe/transport/resp"
)

// ErrOutcomeUnknown is for a command whose reply did not come. It may or may not have run.
const ErrOutcomeUnknown Error = "ERR the other node did not answer, and may have run the command"

// Cluster runs commands where their keys are, in database 0 and with every permission.
// Replies are committed, and those that are errors come as an [Error]. On other nodes, which
// must be Troupe's, commands with the flag Admin are refused and none waits for long.
// Its methods wait, so a handler calls them only through [Call.Defer].
type Cluster interface {
	// Do runs a command on the master of its keys. Until ctx ends, it follows redirects, and waits out
	// failovers and slot moves. It never repeats a command that may have run: see ErrOutcomeUnknown.
	Do(ctx context.Context, args ...string) (resp.Reply, error)
	// Pipeline sends many commands at once, and tries each only once, apart from an ASK redirect.
	// Those for one slot run in order. There is a result for each.
	Pipeline(ctx context.Context, commands [][]string) []Result
	// AskMasters runs a command on every master. Until ctx ends, it asks them all again
	// unless their answers cover each slot exactly once, so the command should only read.
	AskMasters(ctx context.Context, args ...string) ([]Answer, error)
	// ShardOf returns the id of the shard that serves a key, or "". It does not wait.
	ShardOf(key string) string
}

// Result is the outcome of one command.
type Result struct {
	Reply resp.Reply
	Err   error
}

// Answer is one master's reply.
type Answer struct {
	Node  string
	Reply resp.Reply
	// Migrating tells that one of its slots was moving key by key. A key that
	// moved while the masters were being asked may be in two answers, or in none.
	Migrating bool
}
