package exec

import (
	"context"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// Client is whom a Runner works for. Only that client's own commands change it.
type Client struct {
	// Identity is what Call.Client returns. It is nil for the node's own work.
	Identity plugins.Client
	// Guard, if set, is asked before every command.
	Guard command.Guard
	// OnRead, if set, is told inside the turn of each key that a read-only command names.
	OnRead func(key []byte)

	// Database is the one that it has selected.
	Database int
	// Redirects tells that a standalone replica may send it to the master.
	Redirects bool
	// ReadOnly and Asking are the states that the commands of those names set.
	ReadOnly, Asking bool
	// NoTouch keeps the client's commands from counting as uses of keys.
	NoTouch bool
	// ImportSource tells that the client passes on another server's writes. It counts only in import mode.
	ImportSource bool
	// TLS and IPv6 select the address that redirects name.
	TLS, IPv6 bool

	// Offset is the stream's offset after the client's last write.
	Offset int64
}

// ClientOf returns the state of the client that made a call.
func ClientOf(c plugins.Call) *Client { return RunnerOf(c).client }

// RunnerOf returns the Runner of a call, for the node's own commands.
func RunnerOf(c plugins.Call) *Runner { return unwrap(c).runner }

// SpecOf returns the command of a call.
func SpecOf(c plugins.Call) *command.Spec { return unwrap(c).request.Spec }

// unwrap returns the call beneath those that interceptors have put around it, which all pass on its keyspace.
func unwrap(c plugins.Call) *call { return (*call)(c.Keyspace().(*wholeKeyspace)) }

// nobody is the Call.Client of replayed commands.
type nobody struct{}

func (nobody) ID() int64    { return 0 }
func (nobody) User() string { return "" }

// Pending is a command that has to wait. Its client sends nothing else
// meanwhile, and leaves its Runner to Wait.
type Pending struct {
	// Retry means that the command has not run, and must be sent again after Wait.
	Retry bool
	// Answered, if set, reports whether Wait is about to return. It may be
	// called during Wait, outside any slot's turn.
	Answered func() bool
	// Wait blocks until the command is done or ctx ends, and writes any reply,
	// which the runner's Ticket then covers.
	// If the cause of ctx is a plugins.Error, that is the reply; any other
	// cause counts as a timeout.
	Wait func(ctx context.Context, reply *resp.Writer)
}

func retryAfter(event <-chan struct{}) *Pending {
	return &Pending{Retry: true, Wait: func(ctx context.Context, _ *resp.Writer) {
		if event == nil {
			return
		}
		select {
		case <-event:
		case <-ctx.Done():
		}
	}}
}
