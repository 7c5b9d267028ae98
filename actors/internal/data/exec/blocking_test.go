package exec_test

import (
	"cmp"
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/datatest"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// polling has GETLATER and SETLATER, which wait until due is set.
func polling(due *atomic.Bool) commands {
	later := func(run plugins.Handler) plugins.Handler {
		return func(c plugins.Call) error {
			if !due.Load() {
				return c.Block(plugins.Wait{Keys: c.Args()[1:], Type: plugins.Any, Poll: time.Millisecond})
			}
			return run(c)
		}
	}
	return commands{
		{Name: "getlater", Arity: 2, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(plugins.RO), Run: later(func(c plugins.Call) error {
			c.Reply().Bulk(c.Peek(c.Args()[1]).Bytes())
			return nil
		})},
		{Name: "setlater", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW), Run: later(func(c plugins.Call) error {
			c.Overwrite(c.Args()[1], plugins.Any).SetBytes([]byte("later"))
			c.Reply().OK()
			return nil
		})},
	}
}

// block runs a command that blocks, and returns a function that waits for its reply.
func block(t *testing.T, r *exec.Runner, line string) (await func() string) {
	batch, reply := []exec.Request{datatest.Request(line)}, resp.Writer{}
	r.Begin()
	r.Prepare(batch)
	pending := r.Run(&batch[0], &reply)
	require.NotNil(t, pending)
	require.NoError(t, r.End())
	return func() string {
		pending.Wait(t.Context(), &reply)
		return string(reply.Bytes())
	}
}

func TestAPolledReadWaitsForTheWriteThatItSaw(t *testing.T) {
	var due atomic.Bool
	p := datatest.New(t, polling(&due))
	p.Stream.Activate()
	p.Watermark.Tenure().Require(commitlog.InSync{Replicas: []string{"absent"}})
	reader := p.NewRunner()
	await := block(t, reader, "GETLATER k")
	datatest.Do(p.NewRunner(), "SET k 1")
	due.Store(true)
	require.Equal(t, "$1\r\n1\r\n", await())
	require.Equal(t, p.Stream.Offset(), reader.Ticket().Position)
}

func TestAReadersPollServesNoWriterBehindAClosedGate(t *testing.T) {
	var due atomic.Bool
	p := datatest.New(t, polling(&due))
	p.Stream.Activate()
	datatest.Do(p.NewRunner(), "SET k 1")
	awaitWrite, awaitRead := block(t, p.NewRunner(), "SETLATER k"), block(t, p.NewRunner(), "GETLATER k")
	reopen, offset := p.Gate.Close(commitlog.Writes), p.Stream.Offset()
	due.Store(true)
	require.Equal(t, "$1\r\n1\r\n", awaitRead())
	require.Equal(t, offset, p.Stream.Offset())
	reopen()
	require.Equal(t, "+OK\r\n", awaitWrite())
}

func TestAWaitForNoKeyOutlastsItsPolls(t *testing.T) {
	p := datatest.New(t, commands{{Name: "nap", Arity: 2, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(plugins.RO), Run: func(c plugins.Call) error {
		return c.Block(plugins.Wait{Until: c.Now(), Timeout: 50 * time.Millisecond})
	}}})
	require.Equal(t, "*-1\r\n", block(t, p.NewRunner(), "NAP k")())
}

func TestCommandsThatChangeAKeyAndWaitForItComeToRest(t *testing.T) {
	p := datatest.New(t, commands{{Name: "fidget", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW), Run: func(c plugins.Call) error {
		entry := c.Overwrite(c.Args()[1], "string")
		entry.SetBytes([]byte(string(entry.Bytes()) + "+"))
		return c.Block(plugins.Wait{Keys: c.Args()[1:], Type: "string"})
	}}})
	awaitFirst := block(t, p.NewRunner(), "FIDGET k")
	datatest.Do(p.NewRunner(), "SET k 1")
	require.Equal(t, map[string]string{"k": "1+"}, p.Contents(), "its own change does not wake it")

	block(t, p.NewRunner(), "FIDGET k")
	datatest.Do(p.NewRunner(), "SET k 2")
	require.Contains(t, awaitFirst(), "keeps changing the keys for which 'fidget' waits")
}

func TestAWaitEndsAtItsTimeWhateverItsKeyHolds(t *testing.T) {
	for name, keys := range map[string][][]byte{"no key": nil, "a missing key": {[]byte("k")}, "another type": {[]byte("{k}text")}} {
		t.Run(name, func(t *testing.T) {
			var due int64
			p := datatest.New(t, commands{{Name: "nap", Arity: 2, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(plugins.RO), Run: func(c plugins.Call) error {
				if due = cmp.Or(due, c.Now()+time.Hour.Milliseconds()); c.Now() < due {
					return c.Block(plugins.Wait{Keys: keys, Type: "list", Until: due, Timeout: 10 * time.Second})
				}
				c.Reply().OK()
				return nil
			}}})
			datatest.Do(p.NewRunner(), "SET {k}text v")
			await := block(t, p.NewRunner(), "NAP k")
			p.Exec.AdvanceClock(time.Hour)
			require.Equal(t, "+OK\r\n", await())
		})
	}
}

func TestAnExclusiveCommandCannotBlock(t *testing.T) {
	p := datatest.New(t, declared{Name: "greedy", Commands: []plugins.Command{{
		Name: "either", Arity: 2, Flags: plugins.Write | plugins.Exclusive, Keys: plugins.FirstKey(plugins.RW),
		Run: func(c plugins.Call) error { return c.Block(plugins.Wait{Keys: [][]byte{[]byte("a"), []byte("b")}}) },
	}}})
	require.Equal(t, "-ERR plugin greedy cannot block in 'either', which is Exclusive", datatest.Do(p.NewRunner(), "EITHER a"))
}

func TestAWokenCommandCanDefer(t *testing.T) {
	p := datatest.New(t, commands{{Name: "await", Arity: 2, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(plugins.RO), Run: func(c plugins.Call) error {
		value := c.Peek(c.Args()[1])
		if !value.Exists() {
			return c.Block(plugins.Wait{Type: plugins.Any})
		}
		fails := string(value.Bytes()) == "bad"
		return c.Defer(func(ctx context.Context, reply *resp.Writer) error {
			if reply.OK(); fails || exec.InTurn() {
				return plugins.ErrSyntax
			}
			return ctx.Err()
		})
	}}})
	for value, want := range map[string]string{"good": "+OK\r\n", "bad": "-ERR syntax error\r\n"} {
		await := block(t, p.NewRunner(), "AWAIT "+value)
		require.Equal(t, "+OK", datatest.Do(p.NewRunner(), "SET "+value+" "+value))
		require.Equal(t, want, await())
	}
}
