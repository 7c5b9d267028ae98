package transfer

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/transport/resp"
)

// RestoreOptions change what Restore does.
type RestoreOptions struct {
	// Overwrite replaces the keys and libraries that the target has with other values.
	Overwrite bool
	// DryRun makes every check, and writes nothing.
	DryRun bool
}

// Restore loads backups or RDB files. It writes nothing until the files are found whole and
// nothing stands in their way. What an earlier run has stored is not in the way.
func Restore(ctx context.Context, a *admin.Admin, seed string, paths []string, options RestoreOptions, report Report) (Totals, error) {
	files, err := findFiles(paths)
	if err != nil {
		return Totals{}, err
	}
	r := &restore{RestoreOptions: options, files: files, report: report, now: time.Now().UnixMilli(), libraries: map[string]string{}}
	if r.target, err = findTarget(ctx, a, seed); err != nil {
		return Totals{}, err
	}
	if err := r.pass(ctx, "checking the files", r.checkFile); err != nil {
		return Totals{}, err
	}
	if err := r.checkClashes(ctx); err != nil {
		return Totals{}, err
	}
	r.totals.Libraries = len(r.libraries)
	before, err := r.checkTarget(ctx)
	if err != nil || options.DryRun {
		return r.totals, err
	}
	if err = r.write(ctx); err == nil {
		err = r.target.checkKept(ctx, before)
	}
	if err != nil {
		return r.totals, fmt.Errorf("%w\nthe restore is not whole; the same command goes on with it", err)
	}
	return r.totals, nil
}

type restore struct {
	RestoreOptions
	files  []file
	target *target
	report Report
	// now is one time for all passes, so that they agree on what has expired.
	now int64

	// seen counts the keys of this pass. equal counts those that the target had, and taken those that it would not store.
	seen, equal, taken atomic.Int64

	mu           sync.Mutex
	totals       Totals
	libraries    map[string]string
	lastDatabase int
	uses         [hashslot.Count]slotUse
}

// pass does some work for each file, a few at a time.
func (r *restore) pass(ctx context.Context, name string, work func(context.Context, file) error) error {
	r.report(name)
	r.seen.Store(0)
	var total int64
	for _, use := range &r.uses {
		total += use.keys
	}
	defer r.report.during(func() string {
		if total == 0 {
			return fmt.Sprintf("%d keys so far", r.seen.Load())
		}
		return fmt.Sprintf("%d of %d keys", r.seen.Load(), total)
	})()
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	for _, f := range r.files {
		group.Go(func() error {
			if err := work(inner, f); err != nil {
				return fmt.Errorf("%s: %w", f.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// read visits a file's libraries and its keys that are alive, and returns the number of the others. also gets its bytes.
func (r *restore) read(ctx context.Context, f file, also io.Writer, newVisitor func(*rdb.Reader) visitor) (expired int64, err error) {
	in, err := os.Open(f.Name)
	if err != nil {
		return 0, err
	}
	defer in.Close()
	defer context.AfterFunc(ctx, func() { in.Close() })()
	buffered := bufio.NewReaderSize(io.TeeReader(in, also), bufferSize)
	snapshot, err := rdb.NewReader(buffered)
	if err != nil {
		return 0, err
	}
	var slots *slotSet
	if f.Slots != nil {
		slots = setOf(f.Slots)
	}
	v, seen := newVisitor(snapshot), 0
	alive := v.key
	v.key = func(record *rdb.Record, slot int) error {
		if record.ExpireAt != 0 && record.ExpireAt <= r.now {
			expired++
			return nil
		}
		if seen++; seen%1024 == 0 {
			r.seen.Add(1024)
		}
		return alive(record, slot)
	}
	if err = v.visit(snapshot, slots); ctx.Err() != nil {
		return expired, context.Cause(ctx)
	} else if err != nil {
		return expired, err
	}
	// An append-only file begins with a snapshot too.
	if rest, _ := io.Copy(io.Discard, buffered); rest > 0 {
		return expired, fmt.Errorf("%d bytes follow the snapshot, and would be left out", rest)
	}
	return expired, nil
}

func (r *restore) checkFile(ctx context.Context, f file) error {
	var keys [hashslot.Count]int64
	sum, lastDatabase := sha256.New(), 0
	expired, err := r.read(ctx, f, sum, func(*rdb.Reader) visitor {
		return visitor{library: r.noteLibrary, key: func(record *rdb.Record, slot int) error {
			keys[slot], lastDatabase = keys[slot]+1, max(lastDatabase, record.Database)
			return nil
		}}
	})
	if found := hex.EncodeToString(sum.Sum(nil)); err == nil && f.SHA256 != "" && !strings.EqualFold(found, f.SHA256) {
		return fmt.Errorf("it is not the file that was backed up: its SHA-256 is %s", found)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for slot, count := range &keys {
		if count > 0 {
			r.totals.Keys += count
			r.uses[slot] = slotUse{r.uses[slot].files + 1, r.uses[slot].keys + count}
		}
	}
	r.totals.Expired, r.lastDatabase = r.totals.Expired+expired, max(r.lastDatabase, lastDatabase)
	return err
}

func (r *restore) noteLibrary(source string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := resp.LibraryName(source)
	if other, known := r.libraries[name]; known && other != source {
		return fmt.Errorf("another file has other code for the library %.128q", name)
	}
	r.libraries[name] = source
	return nil
}

func (r *restore) checkTarget(ctx context.Context) (before census, err error) {
	keys, before, err := r.target.baseline(ctx)
	if err == nil {
		err = r.target.checkDatabase(ctx, r.lastDatabase)
	}
	if err != nil || r.Overwrite {
		return before, err
	}
	if err = r.checkLibraries(ctx); err == nil && keys > 0 {
		err = r.pass(ctx, "comparing them with the keys that the target has", r.compareFile)
	}
	return before, err
}

func (r *restore) checkLibraries(ctx context.Context) error {
	if len(r.libraries) == 0 {
		return nil
	}
	return r.target.onMasters(ctx, func(c *redis.Client) error {
		present, err := c.FunctionList(ctx, redis.FunctionListQuery{WithCode: true}).Result()
		for _, library := range present {
			if source, wanted := r.libraries[library.Name]; wanted && source != library.Code {
				return fmt.Errorf("it has other code for the library %.128q; -overwrite replaces that", library.Name)
			}
		}
		return err
	})
}

func (r *restore) write(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(r.libraries)) {
		if err := r.target.function(ctx, "LOAD", "REPLACE", r.libraries[name]); err != nil {
			return fmt.Errorf("the library %.128q: %w", name, err)
		}
	}
	if err := r.pass(ctx, fmt.Sprintf("storing %d keys", r.totals.Keys), r.storeFile); err != nil || r.taken.Load() <= r.equal.Load() {
		return err
	}
	// Two files have had one key, a client has written it meanwhile, or a batch was sent twice.
	return r.pass(ctx, "comparing the keys that were there before their turn", r.compareFile)
}

func (r *restore) storeFile(ctx context.Context, f file) error {
	l := newLoader(r.target.newRouter(), func(answer reply) error {
		if answer.isTaken() {
			r.taken.Add(1)
			return nil
		}
		return answer.err()
	})
	defer l.close()
	_, err := r.read(ctx, f, io.Discard, func(snapshot *rdb.Reader) visitor {
		snapshot.KeepPayloads()
		return visitor{key: func(record *rdb.Record, slot int) error {
			return l.store(ctx, snapshot, record, slot, r.Overwrite)
		}}
	})
	if err != nil {
		return err
	}
	return l.flush(ctx, repeatable)
}
