package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tetratelabs/wazero/api"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

const (
	// fuel is how many steps an instance takes between looks at the time.
	fuel = 50_000
	// A run may log so many lines, each cut at maxLine.
	maxLines, maxLine = 16, 1 << 10
)

var (
	errTimeLimit = errors.New("it ran for longer than plugin-time-limit")
	errQuestion  = errors.New("it asked a question that has no answer here")
	errPointer   = errors.New("it passed a pointer outside its memory")
)

// instance is one copy of a module, with a memory of its own.
type instance struct {
	*module
	ctx         context.Context
	guest       api.Module
	memory      api.Memory
	entry       api.Function
	inbox       uint32
	description abi.Description
	lastWords   lastWords
	broken      bool

	// The rest belongs to the present run. The deadline is zero until the time is first looked at.
	deadline time.Time
	// ranLong tells that it has ticked after an earlier look at the time.
	ranLong     bool
	lines, sent int
	// heard is how much of the inbox is filled, and next is the last message to the module.
	heard int
	next  abi.Message
	// outcome is kept here to spare its allocation.
	outcome abi.Reader
	// bridge is what may answer the module's questions.
	bridge bridge
	stack  [1]uint64
}

type instanceKey struct{}

func instanceOf(ctx context.Context) *instance { return ctx.Value(instanceKey{}).(*instance) }

func (in *instance) close() { _ = in.guest.Close(context.Background()) } // It only frees memory.

func (in *instance) checkTime() {
	if now := time.Now(); in.deadline.IsZero() {
		in.deadline = now.Add(in.limits.time())
	} else if now.After(in.deadline) {
		panic(errTimeLimit)
	}
}

func (in *instance) tick(stack []uint64) {
	in.ranLong = !in.deadline.IsZero()
	in.checkTime()
	stack[0] = fuel
}

// stopClock ends a run that has looked at the time. wazero's handle of a function keeps the largest
// stack that a run has needed. Each call takes fuel, so only a long run can have left a large one.
func (in *instance) stopClock() {
	if in.ranLong {
		in.entry = in.guest.ExportedFunction(abi.Run)
	}
	in.deadline, in.ranLong = time.Time{}, false
}

// deliver puts the next message in the inbox if it fits, and returns its length.
func (in *instance) deliver() uint64 {
	if len(in.next) <= abi.InboxSize-in.heard {
		in.memory.Write(in.inbox+uint32(in.heard), in.next) // The inbox has been checked.
		in.heard += len(in.next)
	}
	return uint64(len(in.next))
}

func (in *instance) receive(stack []uint64) {
	if !in.memory.Write(uint32(stack[0]), in.next) {
		panic(errPointer)
	}
	in.next = in.next[:0]
}

func (in *instance) send(stack []uint64) {
	message, ok := in.memory.Read(uint32(stack[0]), uint32(stack[1]))
	if !ok {
		panic(errPointer)
	}
	question := abi.Read(message)
	kind := question.Int()
	// The node's work for a module is not metered. Most runs only open a key or two.
	if in.sent++; in.sent > 2 || kind == abi.Invoke {
		in.checkTime()
	}
	switch in.next = in.next[:0]; {
	case kind == abi.Log:
		in.logLine(question.Bytes())
		in.next = in.next.Text("")
	case kind == abi.Open && in.bridge.call != nil:
		in.next = in.bridge.open(in.next, &question)
	case kind == abi.Invoke && in.bridge.call != nil:
		in.next = in.bridge.invoke(in.next, bytes.Clone(message))
	case kind == abi.Standalone && in.bridge.call != nil:
		in.next = in.next.Text("").Bool(in.bridge.call.Standalone())
	default:
		panic(errQuestion)
	}
	stack[0] = in.deliver()
}

func (in *instance) logLine(line []byte) {
	if in.lines++; in.lines <= maxLines {
		in.log.Info("a sandboxed plugin says", "plugin", in.name, "line", string(bytes.TrimSpace(line[:min(len(line), maxLine)])))
	}
}

// run passes a message, which was built on in.next, and returns the kind of the outcome and its
// fields. Those point into the module's memory, and are valid until the next run.
func (in *instance) run(message abi.Message) (kind int64, outcome *abi.Reader, err error) {
	in.next, in.heard, in.sent, in.lines, in.lastWords = message, 0, 0, 0, in.lastWords[:0]
	in.stack[0], in.broken = in.deliver(), true
	if err = in.entry.CallWithStack(in.ctx, in.stack[:]); !in.deadline.IsZero() {
		in.stopClock()
	}
	if err == nil {
		message, err = in.outcomeAt(uint32(in.stack[0]))
	}
	if err != nil {
		return 0, nil, fmt.Errorf("plugin %s failed: %w", in.name, in.explain(err))
	}
	const largeBuffer = 1 << 20
	if in.broken, in.outcome, outcome = false, abi.Read(message), &in.outcome; cap(in.next) > largeBuffer {
		in.next = nil
	}
	if kind = outcome.Int(); kind == abi.Failed {
		err = failureOf(outcome)
	}
	return kind, outcome, err
}

func (in *instance) outcomeAt(address uint32) (abi.Message, error) {
	length, hasLength := in.memory.ReadUint32Le(address)
	if message, ok := in.memory.Read(address+abi.IntSize, length); ok && hasLength {
		return message, nil
	}
	return nil, errPointer
}

func failureOf(outcome *abi.Reader) error {
	text, badMessage := cmp.Or(outcome.Text(), "ERR"), outcome.Bool()
	if _, cause, _ := strings.Cut(text, durable.ErrBadMessage.Error()); badMessage {
		return fmt.Errorf("%w%s", durable.ErrBadMessage, cause)
	}
	if plugins.Error(text) == plugins.ErrWrongArity {
		return plugins.ErrWrongArity
	}
	return plugins.Error(text)
}

// explain gives a trap's cause in one line. Go's runtime writes it to stderr before it gives up.
func (in *instance) explain(trap error) error {
	cause, _, _ := strings.Cut(trap.Error(), "\n")
	if len(in.lastWords) > 0 {
		cause, _, _ = strings.Cut(string(in.lastWords), "\n")
	}
	if errors.Is(trap, errTimeLimit) {
		return errTimeLimit
	}
	return errors.New(strings.TrimSuffix(strings.TrimSuffix(cause, " (recovered by wazero)"), " [recovered, repanicked]"))
}

// lastWords keeps the start of the last report of a panic or a fatal error on stderr. Go's runtime begins each with a write of its own.
type lastWords []byte

func (w *lastWords) Write(text []byte) (int, error) {
	if bytes.HasPrefix(text, []byte("panic: ")) || bytes.HasPrefix(text, []byte("fatal error: ")) {
		*w = (*w)[:0]
	} else if len(*w) == 0 {
		return len(text), nil
	}
	*w = append(*w, text[:min(len(text), maxLine-len(*w))]...)
	return len(text), nil
}

// export returns a function that takes some numbers and returns one, or nil.
func (in *instance) export(name string, params ...api.ValueType) api.Function {
	f := in.guest.ExportedFunction(name)
	if f == nil || !slices.Equal(f.Definition().ParamTypes(), params) || !slices.Equal(f.Definition().ResultTypes(), []api.ValueType{api.ValueTypeI32}) {
		return nil
	}
	return f
}

// connect finds the module's exports.
func (in *instance) connect() error {
	inbox := in.export(abi.Inbox)
	if in.entry, in.memory = in.export(abi.Run, api.ValueTypeI32), in.guest.ExportedMemory("memory"); inbox == nil || in.entry == nil || in.memory == nil {
		return errors.New("it lacks the exports of the package plugins/wasm; build it with -buildmode=c-shared")
	}
	if err := inbox.CallWithStack(in.ctx, in.stack[:]); err != nil {
		return in.explain(err)
	}
	in.inbox = uint32(in.stack[0])
	if _, ok := in.memory.Read(in.inbox, abi.InboxSize); !ok {
		return errPointer
	}
	return nil
}

func (in *instance) describe() error {
	if err := in.connect(); err != nil {
		return err
	}
	_, outcome, err := in.run(abi.Message{}.Int(abi.Describe))
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "ERR "))
	}
	in.description = outcome.Description()
	return outcome.Err()
}

// kindsOf returns a module's kinds of actor.
func (s *Service) kindsOf(m *module) (kinds []durable.Kind) {
	for index, name := range m.Kinds {
		kinds = append(kinds, durable.Kind{Name: name, Run: func(t *durable.Turn) error {
			err := m.useForTurn(func(in *instance) error {
				turn := in.next[:0].Int(abi.Turn).Int(int64(index)).Text(t.Key).Int(t.Now.UnixMilli()).Text(t.Message).Bytes(t.Body).Bytes(t.State)
				_, outcome, err := in.run(turn)
				if err != nil {
					return err
				}
				outcome.Outcome(&t.Exchange)
				return outcome.Err()
			})
			if err != nil {
				return s.handOverTurn(m, name, t, err)
			}
			return nil
		}})
	}
	return kinds
}
