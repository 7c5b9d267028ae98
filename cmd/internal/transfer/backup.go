package transfer

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/keyspace/aof"
	"github.com/troupekv/troupe/keyspace/rdb"
)

// Backup saves a snapshot of every shard in dir. After an error, dir holds nothing that Restore would take.
func Backup(ctx context.Context, a *admin.Admin, seed, dir string, report Report) (Totals, error) {
	shards, err := a.Owners(ctx, seed)
	if err != nil {
		return Totals{}, err
	}
	claimed, err := claim(dir)
	if err != nil {
		return Totals{}, err
	}
	defer claimed.Close()
	if err := checkUnused(dir); err != nil {
		return Totals{}, err
	}
	b := &backup{dir: dir, manifest: manifest{Format: manifestFormat, Taken: time.Now().UTC(), Files: make([]file, len(shards))}}
	defer removePartial(dir)
	report("taking a snapshot of each shard")
	if err := b.fetchAll(ctx, a.Dialer(), shards, report); err != nil {
		return Totals{}, cmp.Or(context.Cause(ctx), err)
	}
	// A slot that has moved meanwhile may be in neither snapshot.
	if err := a.StillOwn(ctx, seed, shards); err != nil {
		return Totals{}, fmt.Errorf("%w; take the backup again", err)
	}
	totals := Totals{Keys: b.keys.Load()}
	for range b.libraries.Range {
		totals.Libraries++
	}
	return totals, b.seal()
}

type backup struct {
	dir       string
	manifest  manifest
	keys      atomic.Int64
	libraries sync.Map
}

// claim makes a directory, and keeps other backups, which use the same names, out of it until the result is closed.
func claim(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	d, err := os.Open(dir)
	// Any other error comes from a file system that has no such locks.
	if err == nil && errors.Is(syscall.Flock(int(d.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		d.Close()
		return nil, fmt.Errorf("another backup is being written to %s; give a new directory", dir)
	}
	return d, err
}

func checkUnused(dir string) error {
	entries, err := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == manifestName || strings.HasSuffix(e.Name(), ".rdb") }) {
		return fmt.Errorf("%s holds a backup or snapshots already; give a new directory", dir)
	}
	return err
}

func removePartial(dir string) {
	entries, _ := os.ReadDir(dir) // What stays is refused by Restore.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "shard-") && strings.HasSuffix(entry.Name(), ".rdb"+partial) {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func (b *backup) fetchAll(ctx context.Context, d admin.Dialer, shards []admin.Owner, report Report) error {
	defer report.during(func() string { return fmt.Sprintf("%d keys so far", b.keys.Load()) })()
	group, ctx := errgroup.WithContext(ctx)
	for i, shard := range shards {
		b.manifest.Files[i] = file{Name: fmt.Sprintf("shard-%d.rdb", i+1), Slots: shard.Slots}
		group.Go(func() error {
			if err := b.fetch(ctx, d, shard.Addr, &b.manifest.Files[i]); err != nil {
				return fmt.Errorf("the snapshot of %s: %w", shard.Addr, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (b *backup) fetch(ctx context.Context, d admin.Dialer, addr string, f *file) error {
	c, err := dial(ctx, d, addr)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.describeReplica([]string{"rdb-only", "1"}); err != nil {
		return err
	}
	if _, _, err := c.beginSnapshot(); err != nil {
		return err
	}
	out, err := os.OpenFile(filepath.Join(b.dir, f.Name+partial), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer out.Close()
	size, err := b.count(bufio.NewReaderSize(io.TeeReader(c.in, out), bufferSize), f)
	if err != nil {
		return err
	}
	// The mark that follows the snapshot may have been read too.
	sum := sha256.New()
	_, err = io.Copy(sum, io.NewSectionReader(out, 0, size))
	f.SHA256 = hex.EncodeToString(sum.Sum(nil))
	return errors.Join(err, out.Truncate(size), out.Sync())
}

// count reads a snapshot to its end, which checks it, and returns its size.
func (b *backup) count(in *bufio.Reader, f *file) (size int64, err error) {
	snapshot, err := rdb.NewReader(in)
	if err != nil {
		return 0, err
	}
	err = visitor{
		key:     func(*rdb.Record, int) error { f.Keys++; b.keys.Add(1); return nil },
		library: func(source string) error { b.libraries.Store(source, true); return nil },
	}.visit(snapshot, setOf(f.Slots))
	return snapshot.Offset(), err
}

// seal writes the manifest before the files get their names. A crash between them leaves a backup that lacks
// a file, which is refused, and never some loose files, which would be taken.
func (b *backup) seal() error {
	text, err := json.MarshalIndent(b.manifest, "", "  ")
	if err == nil {
		err = renameio.WriteFile(filepath.Join(b.dir, manifestName), append(text, '\n'), 0o600, renameio.WithTempDir(b.dir))
	}
	if err == nil {
		err = aof.SyncDir(aof.OS{}, b.dir)
	}
	for _, f := range b.manifest.Files {
		if path := filepath.Join(b.dir, f.Name); err == nil {
			err = os.Rename(path+partial, path)
		}
	}
	return cmp.Or(err, aof.SyncDir(aof.OS{}, b.dir))
}
