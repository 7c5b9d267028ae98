package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/wait"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/transport/resp"
)

// follower is a replica of one of the source's masters, which passes all that it gets to the target.
type follower struct {
	importer *importer
	source   admin.Owner
	replayer *replayer
	// at is how far the stream has been read, and applied how far the target has it, or -1.
	at      position
	applied atomic.Int64
}

func newFollower(im *importer, source admin.Owner, commands *commandTable) *follower {
	// A node that joins the target later is not in import mode yet.
	router := im.target.newRouter([]string{"CONFIG", "SET", "import-mode", "yes"}, []string{"CLIENT", "IMPORT-SOURCE", "ON"})
	f := &follower{importer: im, source: source}
	f.replayer = &replayer{loader: newLoader(router, reply.err), target: im.target, commands: commands, slots: source.Slots, databases: map[int]bool{}}
	f.applied.Store(-1)
	return f
}

// linkError is a failure of the connection to the source, after which it may be resumed.
type linkError struct{ error }

// follow ends only with an error.
func (f *follower) follow(ctx context.Context) error {
	defer f.replayer.close()
	err := f.onLink(ctx, f.loadSnapshot)
	for heard, offset := time.Now(), f.at.offset; f.applied.Load() >= 0 && ctx.Err() == nil; {
		if _, broke := errors.AsType[linkError](err); f.at.offset != offset && broke {
			heard, offset = time.Now(), f.at.offset
		} else if !broke || time.Since(heard) > patience {
			break
		}
		if wait.Sleep(ctx, 100*time.Millisecond) == nil {
			err = f.onLink(ctx, f.resume)
		}
	}
	return err
}

func (f *follower) onLink(ctx context.Context, begin func(context.Context, *conn) error) error {
	c, err := dial(ctx, f.importer.Source.Dialer(), f.source.Addr)
	if err != nil {
		return linkError{err}
	}
	defer c.Close()
	if err := c.describeReplica(); err != nil {
		return linkError{err}
	}
	if err := begin(ctx, c); err != nil {
		return err
	}
	defer f.acknowledge(c)()
	return f.replay(ctx, c)
}

// acknowledge tells the master how far the target is, or during a snapshot that this replica is alive.
func (f *follower) acknowledge(c *conn) (stop func()) {
	tell := func() {
		sign := []byte("\n")
		if applied := f.applied.Load(); applied >= 0 {
			sign = resp.AppendCommand(nil, "REPLCONF", "ACK", strconv.FormatInt(applied, 10))
		}
		// The reading fails too.
		_ = c.SetWriteDeadline(time.Now().Add(patience))
		_, _ = c.Write(sign)
	}
	tell()
	return wait.Every(100*time.Millisecond, tell)
}

func (f *follower) loadSnapshot(ctx context.Context, c *conn) error {
	at, mark, err := c.beginSnapshot()
	if err != nil {
		return err
	}
	defer f.acknowledge(c)()
	snapshot, err := rdb.NewReader(c.in)
	if err != nil {
		return err
	}
	r := f.replayer
	snapshot.KeepPayloads()
	err = visitor{
		library: func(source string) error { return f.importer.loadLibrary(ctx, source) },
		fact: func(name, value string) {
			if name == "repl-stream-db" {
				r.database, _ = strconv.Atoi(value) // The stream selects one anyway.
			}
		},
		key: func(record *rdb.Record, slot int) error {
			if err := r.checkDatabase(ctx, record.Database); err != nil {
				return err
			}
			f.importer.keys.Add(1)
			return r.store(ctx, snapshot, record, slot, true)
		},
	}.visit(snapshot, setOf(f.source.Slots))
	if err != nil {
		return err
	}
	found := make([]byte, len(mark))
	if _, err := io.ReadFull(c.in, found); err != nil || !bytes.Equal(found, mark) {
		return errors.Join(errors.New("the snapshot does not end with its mark"), err)
	}
	if err := r.flush(ctx, repeatable); err != nil {
		return err
	}
	f.at = at
	f.applied.Store(at.offset)
	return nil
}

func (f *follower) resume(_ context.Context, c *conn) error {
	answer, err := c.call("PSYNC", f.at.history, strconv.FormatInt(f.at.offset+1, 10))
	words := strings.Fields(answer.text)
	switch {
	case err != nil:
		return linkError{err}
	case len(words) == 0 || words[0] != "CONTINUE":
		return errors.New("the link broke, and the master no longer has the writes since; raise its repl-backlog-size and client-output-buffer-limit")
	case len(words) > 1:
		f.at.history = words[1]
	}
	return nil
}

// replay passes on the stream, in a batch for each read.
func (f *follower) replay(ctx context.Context, c *conn) error {
	parser := resp.Parser{MaxBulk: math.MaxInt}
	var unparsed []byte
	var args [][]byte
	for {
		unparsed = slices.Grow(unparsed, batchSize)
		n, err := c.in.Read(unparsed[len(unparsed):cap(unparsed)])
		if err != nil {
			return linkError{err}
		}
		unparsed = unparsed[:len(unparsed)+n]
		rest := unparsed
		for ; ; rest = rest[n:] {
			if args, n, err = parser.Next(rest, args[:0]); n == 0 {
				break
			}
			if err := f.replayer.apply(ctx, args, rest[:n]); err != nil {
				return err
			}
			f.at.offset += int64(n)
		}
		if err != nil {
			return fmt.Errorf("the stream at offset %d: %w", f.at.offset, err)
		}
		if err := f.replayer.flush(ctx, exactlyOnce); err != nil {
			return err
		}
		f.applied.Store(f.at.offset)
		f.importer.writes.Add(f.replayer.writes)
		if f.replayer.writes = 0; len(rest) < len(unparsed) {
			unparsed = append(unparsed[:0], rest...)
		}
	}
}
