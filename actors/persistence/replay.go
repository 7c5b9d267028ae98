package persistence

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/aof"
	"github.com/troupekv/troupe/plugins"
)

// replayBatch is how many bytes of commands are applied at a time.
const replayBatch = 64 << 10

// replayer loads append-only files, one after another.
type replayer struct {
	*Keeper
	applier *exec.Applier
	at      position
	batch   []byte
}

func (k *Keeper) replay(ctx context.Context, paths []string) (position, error) {
	r := &replayer{Keeper: k, applier: k.Data.Exec.NewApplier(exec.FromFile)}
	r.applier.Control = func(args [][]byte) (bool, error) {
		// The stream has these for replicas. They change no data.
		setsSlot := len(args) > 1 && plugins.Is(args[0], "cluster") && plugins.Is(args[1], "setslot")
		return setsSlot || plugins.Is(args[0], "replconf") || plugins.Is(args[0], "publish"), nil
	}
	// A rewrite lists its file before it moves on to it, so empty files may follow the one that was being written.
	sizes, last := make([]int64, len(paths)), 0
	for i, path := range paths {
		sizes[i] = k.sizeOf(path)
		if k.loading.total.Add(sizes[i]); !k.isEmpty(path) {
			last = i
		}
	}
	for i, path := range paths {
		if err := r.replayFile(ctx, path, i == 0, i == last); err != nil {
			return position{}, err
		}
		k.loading.earlier += sizes[i]
	}
	return r.at, nil
}

func (k *Keeper) isEmpty(path string) bool {
	return errors.Is(k.readFile(path, func(in *bufio.Reader) error {
		_, err := in.Peek(1)
		return err
	}), io.EOF)
}

func (r *replayer) replayFile(ctx context.Context, path string, first, last bool) error {
	var whole int64
	err := r.readFile(path, func(file *bufio.Reader) (err error) {
		counted := &countingReader{in: file}
		in := bufio.NewReaderSize(counted, readBufferSize)
		// A base is a snapshot, or commands, or from Redis 4 to 6, one and then the other.
		start, err := in.Peek(1)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if first && (beginsSnapshot(start) || aof.IsSnapshot(path)) {
			if r.at, err = r.loadRDB(ctx, in); err != nil {
				return err
			}
		}
		reader := aof.NewReader(in, counted.n-int64(in.Buffered()))
		r.applier.Select(0) // Every file begins there.
		before := reader.Offset()
		err = r.replayCommands(ctx, reader)
		if whole = reader.Offset(); whole > before {
			r.at.database = r.applier.Database()
		}
		return err
	})
	switch {
	case !errors.Is(err, aof.ErrTruncated):
		return err
	case !last:
		return fmt.Errorf("%w, after offset %d, and it is not the last file", err, whole)
	case !r.settings.loadTruncated.Get():
		return fmt.Errorf("%w, after offset %d; set aof-load-truncated yes to drop that part", err, whole)
	}
	r.Logger.Warn("dropping an unfinished command or transaction from the end of the append-only file",
		"file", path, "offset", whole, "bytes", r.sizeOf(path)-whole)
	return r.truncate(path, whole)
}

func (r *replayer) replayCommands(ctx context.Context, reader *aof.Reader) error {
	for {
		end := reader.Offset()
		entry, err := reader.Next()
		// Annotations are not for the applier. Ending the batch at one keeps its offsets those of the file.
		if err != nil || len(entry.Commands) == 0 || len(r.batch) >= replayBatch {
			if err := r.applyBatch(ctx, end); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		r.at.follow(entry)
		if len(entry.Commands) > 0 {
			r.batch = append(r.batch, entry.Raw...)
		}
	}
}

// applyBatch runs the commands that end at the given offset of the file.
func (r *replayer) applyBatch(ctx context.Context, end int64) error {
	applied, err := r.applier.Apply(ctx, r.batch)
	if err == nil && applied < len(r.batch) {
		err = errors.New("a command is malformed")
	}
	if err != nil {
		return fmt.Errorf("at offset %d: %s", end-int64(len(r.batch)-applied), err.Error())
	}
	r.batch = r.batch[:0]
	return r.noteProgress(ctx, end)
}

func (k *Keeper) truncate(path string, size int64) error {
	file, err := k.FS.OpenFile(path, os.O_WRONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Truncate(size); err != nil {
		return err
	}
	return file.Sync()
}

type countingReader struct {
	in io.Reader
	n  int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	c.n += int64(n)
	return n, err
}
