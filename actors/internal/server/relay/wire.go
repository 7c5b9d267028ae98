package relay

import (
	"bufio"
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// A message is a head in the form of a command, followed by commands or by their replies.
type message interface{ encode() []byte }

// batch is commands for one node.
type batch struct {
	id     uint64
	plugin string
	// census asks which slots the node served meanwhile.
	census bool
	orders []exec.Order
}

// outcome answers a batch. After a failure it has no replies.
type outcome struct {
	id      uint64
	failure plugins.Error
	census  census
	replies []byte
}

// census is the slots that a node served throughout a batch. They are none if they changed.
type census struct {
	slots     string
	migrating bool
}

func censusOf(before, after *cluster.View) census {
	first, last := before.Slots(before.Myself().ID), after.Slots(after.Myself().ID)
	if first != last {
		return census{}
	}
	return census{last.Pack(), len(before.Moves())+len(after.Moves()) > 0}
}

func (b batch) encode() []byte {
	const framing = 8 // about, for each word
	size := 0
	for _, order := range b.orders {
		for _, arg := range order.Args {
			size += framing + len(arg)
		}
	}
	out := resp.AppendCommand(make([]byte, 0, size), "batch", strconv.FormatUint(b.id, 10), b.plugin, strconv.FormatBool(b.census))
	for _, order := range b.orders {
		if order.Asking {
			out = resp.AppendCommand(out, "asking")
		}
		out = resp.AppendCommand(out, order.Args...)
	}
	return out
}

func (o outcome) encode() []byte {
	head := resp.AppendCommand(nil, "outcome", strconv.FormatUint(o.id, 10), string(o.failure), strconv.FormatBool(o.census.migrating), o.census.slots)
	return append(head, o.replies...)
}

// decode returns nil for what it does not understand. The message points into payload.
func decode(payload []byte) message {
	parser := resp.Parser{MaxBulk: math.MaxInt}
	head, length, _ := parser.Next(payload, nil)
	if length == 0 || len(head) < 4 {
		return nil
	}
	id, _ := strconv.ParseUint(string(head[1]), 10, 64)
	flag, rest := string(head[3]) == "true", payload[length:]
	switch kind := string(head[0]); {
	case kind == "outcome" && len(head) > 4:
		return outcome{id: id, failure: plugins.Error(head[2]), census: census{string(head[4]), flag}, replies: rest}
	case kind != "batch":
		return nil
	}
	b := batch{id: id, plugin: string(head[2]), census: flag}
	const usualWords = 32
	var args, room [][]byte // Many commands share one allocation.
	for asking := false; len(rest) > 0; rest = rest[length:] {
		if cap(room) < usualWords {
			room = make([][]byte, 0, min(len(rest)/4, usualWords*usualWords))
		}
		if args, length, _ = parser.Next(rest, room); length == 0 || len(args) == 0 {
			return nil
		}
		asked := asking
		args, room = slices.Clip(args), args[len(args):]
		if asking = len(args) == 1 && string(args[0]) == "asking"; !asking {
			b.orders = append(b.orders, exec.Order{Args: args, Asking: asked})
		}
	}
	return b
}

// results parses the replies to so many commands.
func (o outcome) results(count int) []plugins.Result {
	results, in := make([]plugins.Result, count), bufio.NewReaderSize(bytes.NewReader(o.replies), min(len(o.replies), 4<<10))
	var reply resp.Reply
	var err error
	for i := range results {
		// After a reply that cannot be read, as one nested too deeply, nothing tells where the next begins.
		if err == nil {
			reply, err = resp.ReadReply(in)
		}
		switch {
		case o.failure != "":
			results[i].Err = o.failure
		case err != nil:
			results[i].Err = plugins.ErrOutcomeUnknown
		case reply.IsError():
			results[i].Err = plugins.Error(reply.Text)
		default:
			results[i].Reply = reply
		}
	}
	return results
}
