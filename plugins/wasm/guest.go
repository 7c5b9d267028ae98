package wasm

import (
	"errors"
	"fmt"
	"time"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

// served is the module's one plugin, since an export can reach nothing but package variables.
var served guest

// Serve makes a plugin that of the module. Call it from init.
func Serve(plugin plugins.Plugin) { served.plugin = plugin }

// guest answers the node's messages.
type guest struct {
	plugin   plugins.Plugin
	handlers []plugins.Handler
	types    []ownType
	kinds    []durable.Kind

	call call
	// out is the next message to the node.
	out abi.Message
	// heard is how much of the inbox this run's messages have filled.
	heard uint32
	// fetched is the size of the messages that did not fit there. The call's buffers may refer to them, or be as large.
	fetched int
	inbox   [abi.InboxSize]byte
}

// ownType is a type that the plugin declares.
type ownType struct {
	plugins.Type
	code abi.Type
}

// codeOf returns abi.None for plugins.Any.
func (g *guest) codeOf(name string) abi.Type {
	for i := range g.types {
		if g.types[i].Name == name {
			return g.types[i].code
		}
	}
	switch name {
	case plugins.Any:
		return abi.None
	case abi.StringType:
		return abi.String
	}
	return abi.Other
}

// run returns the outcome, after its length.
func (g *guest) run(length uint32) abi.Message {
	const largeBuffer = 1 << 20
	if g.heard = 0; g.out == nil || cap(g.out)+g.fetched > largeBuffer {
		g.out, g.call, g.fetched = make(abi.Message, abi.IntSize), call{}, 0
	}
	if err := g.dispatch(g.receive(length)); err != nil {
		g.out, g.call = g.begin(abi.Failed).Text(plugins.ErrorText(err)).Bool(errors.Is(err, durable.ErrBadMessage)), call{}
	}
	g.out.SetInt(0, int64(len(g.out)-abi.IntSize))
	return g.out
}

// refusal is panicked by a method that cannot return an error.
type refusal struct{ error }

func unsupported(what string) refusal {
	return refusal{fmt.Errorf("%s is unsupported in a sandboxed plugin", what)}
}

// dispatch leaves the outcome in g.out, unless it fails.
func (g *guest) dispatch(message abi.Message) (err error) {
	defer func() {
		switch reason := recover().(type) {
		case nil:
		case refusal:
			err = reason.error
		default:
			panic(reason) // The node drops the instance, whose own state may be half changed.
		}
	}()
	switch kind, fields := message.Kind(); kind {
	case abi.Command:
		return g.call.run(g, fields)
	case abi.Turn:
		return g.takeTurn(abi.Read(fields))
	}
	return g.describe()
}

// begin starts a message, after room for its length.
func (g *guest) begin(kind int64) abi.Message { return g.out[:abi.IntSize].Int(kind) }

func (g *guest) receive(length uint32) abi.Message {
	if length <= abi.InboxSize-g.heard {
		g.heard += length
		return g.inbox[g.heard-length : g.heard]
	}
	g.fetched += int(length)
	message := make(abi.Message, length)
	receiveInto(&message[0], length)
	return message
}

// ask sends a question, and returns the answer, which is valid until the run ends.
func (g *guest) ask(question abi.Message) (abi.Reader, error) {
	g.out = question
	answer := abi.Read(g.receive(sendFrom(&question[abi.IntSize], uint32(len(question)-abi.IntSize))))
	if failure := answer.Bytes(); len(failure) > 0 {
		return answer, plugins.Error(failure)
	}
	return answer, nil
}

func (g *guest) takeTurn(in abi.Reader) error {
	kind := g.kinds[in.Int()]
	turn := durable.Turn{Key: in.Text(), Now: time.UnixMilli(in.Int())}
	turn.Message, turn.Body, turn.State = in.Text(), in.Bytes(), in.Bytes()
	err := kind.Run(&turn)
	g.out = g.begin(abi.Done).Outcome(&turn.Exchange)
	return err
}
