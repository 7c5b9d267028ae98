// Package aof keeps Redis's append-only directory: a manifest, a base file that
// is a snapshot, and incremental files of the commands that followed it.
//
// The manifest is the only thing that gives a file meaning, and it is replaced
// in one step. So after a crash or a failure at any point, the directory loads,
// and holds everything that a Writer had synced to a listed file.
package aof

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Dir is an append-only directory. It is not safe for concurrent use.
type Dir struct {
	fs       FS
	path     string
	prefix   string
	ours     *regexp.Regexp
	manifest manifest
	exists   bool  // whether there is a manifest on disk
	lastSeq  int64 // no file has a higher number
}

// Open reads the manifest, if there is one, of the files in path whose names
// begin with prefix. It changes nothing.
func Open(fsys FS, path, prefix string) (*Dir, error) {
	d := &Dir{fs: fsys, path: path, prefix: prefix}
	d.ours = regexp.MustCompile(`^(?:` + temporaryPrefix + `)?` + regexp.QuoteMeta(strings.ToValidUTF8(prefix, "?")) +
		`\.(\d{1,18})\.(?:base|incr)\.(?:rdb|aof)$`)
	entries, err := fsys.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return d, nil
	} else if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		seq, _ := d.seqOf(entry.Name())
		d.lastSeq = max(d.lastSeq, seq)
	}
	d.manifest, err = d.readManifest()
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && d.lastSeq > 0:
		return nil, fmt.Errorf("%s is missing, though the directory has append-only files", d.manifestPath())
	case missing:
		return d, nil
	case err != nil:
		return nil, err
	}
	d.exists = true
	for _, p := range d.manifest {
		d.lastSeq = max(d.lastSeq, p.seq)
	}
	return d, nil
}

func (d *Dir) manifestPath() string { return filepath.Join(d.path, d.prefix+".manifest") }

func (d *Dir) readManifest() (manifest, error) {
	const maxManifest = 16 << 20
	file, err := d.fs.OpenFile(d.manifestPath(), os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxManifest))
	if err != nil {
		return nil, err
	}
	m, err := parseManifest(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.manifestPath(), err)
	}
	return m, nil
}

// Files returns the paths of the files to load, in order.
func (d *Dir) Files() []string {
	paths := make([]string, len(d.manifest))
	for i, p := range d.manifest {
		paths[i] = filepath.Join(d.path, p.name)
	}
	return paths
}

// Continue opens the last incremental file for appending, or adds one if there is none.
// It first syncs all that is listed, which a killed process or a copy may have left
// unsynced: a power cut must not keep later writes and lose what they follow.
func (d *Dir) Continue() (*Writer, error) {
	for _, path := range append(d.Files(), d.manifestPath(), d.path, filepath.Dir(d.path)) {
		if err := syncPath(d.fs, path); err != nil {
			return nil, err
		}
	}
	if last := len(d.manifest) - 1; last >= 0 && d.manifest[last].kind == typeIncremental {
		return d.openWriter(d.manifest[last], 0)
	}
	return d.Extend()
}

// Extend adds an incremental file to the manifest. The one before it must have
// been synced, and may be appended to afterwards only if Extend failed.
func (d *Dir) Extend() (*Writer, error) {
	w, err := d.Restart()
	if err != nil {
		return nil, err
	}
	if err := d.writeManifest(append(slices.Clone(d.manifest), w.part)); err != nil {
		_ = w.Close()
		return nil, err
	}
	return w, nil
}

// Restart creates an incremental file that does not follow from the listed ones.
// It counts for nothing until it is committed with a base, and the next Restart
// or Extend removes it otherwise.
func (d *Dir) Restart() (*Writer, error) {
	if err := d.ensureManifest(); err != nil {
		return nil, err
	}
	d.removeLeftovers()
	d.lastSeq++
	name := fmt.Sprintf("%s.%d.incr.aof", d.prefix, d.lastSeq)
	w, err := d.openWriter(part{name, d.lastSeq, typeIncremental}, os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	if err := SyncDir(d.fs, d.path); err != nil {
		d.Discard(w)
		return nil, err
	}
	return w, nil
}

// ensureManifest precedes a new file, so that files without a manifest are always a sign
// of damage. It goes by the disk, since somebody may have removed the directory since Open.
func (d *Dir) ensureManifest() error {
	if _, err := d.readManifest(); d.exists && !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := makeDir(d.fs, d.path); err != nil {
		return err
	}
	entries, err := d.fs.ReadDir(d.path)
	if err != nil {
		return err
	}
	listed := d.manifest
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return listed.lists(entry.Name()) }) {
		return d.writeManifest(listed)
	}
	err = d.writeManifest(nil)
	d.manifest = listed // Extend must still name them, or its file would pass for all the data.
	return err
}

// removeLeftovers frees the room that interrupted rewrites took, without which
// the next one might never get as far as its Commit. That removes what this cannot.
func (d *Dir) removeLeftovers() {
	entries, _ := d.fs.ReadDir(d.path)
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		_, ours := d.seqOf(entry.Name())
		return !ours || d.manifest.lists(entry.Name())
	})
	if len(entries) == 0 {
		return
	}
	// After a failure or a kill the disk may have another manifest, or yet go back to one.
	stored, err := d.readManifest()
	if err != nil || SyncDir(d.fs, d.path) != nil {
		return
	}
	for _, entry := range entries {
		if !stored.lists(entry.Name()) {
			_ = d.fs.Remove(filepath.Join(d.path, entry.Name()))
		}
	}
}

// Discard closes and removes a file from Restart for which Commit was never called.
func (d *Dir) Discard(w *Writer) {
	_ = w.Close()
	_ = d.fs.Remove(filepath.Join(d.path, w.part.name)) // Or else the next Commit does.
}

// BasePath is where to write, with ReplaceFile, the snapshot from which w follows.
func (d *Dir) BasePath(w *Writer) string { return filepath.Join(d.path, d.baseOf(w).name) }

func (d *Dir) baseOf(w *Writer) part {
	return part{fmt.Sprintf("%s.%d.base.rdb", d.prefix, w.part.seq), w.part.seq, typeBase}
}

// Commit makes the file at BasePath(w) and w's own the only ones that count. It
// returns a function that removes the others, which may take long, and may run
// at the same time as the methods of d.
func (d *Dir) Commit(w *Writer) (sweep func() error, err error) {
	replaced, current := d.manifest, manifest{d.baseOf(w), w.part}
	if err := d.writeManifest(current); err != nil {
		return nil, err
	}
	return func() error {
		entries, err := d.fs.ReadDir(d.path)
		for _, entry := range entries {
			name := entry.Name()
			seq, ours := d.seqOf(name)
			if !current.lists(name) && (replaced.lists(name) || ours && seq < w.part.seq) {
				err = errors.Join(err, d.fs.Remove(filepath.Join(d.path, name)))
			}
		}
		return err
	}, nil
}

// seqOf returns the number in a file's name, if it is a name that this package gives.
func (d *Dir) seqOf(name string) (seq int64, ours bool) {
	match := d.ours.FindStringSubmatch(name)
	if match == nil {
		return 0, false
	}
	seq, _ = strconv.ParseInt(match[1], 10, 64)
	return seq, true
}

// writeManifest may leave either manifest on disk when it fails, so the files of both must be kept.
func (d *Dir) writeManifest(m manifest) error {
	err := ReplaceFile(d.fs, d.manifestPath(), func(w io.Writer) error {
		_, err := w.Write(m.encode())
		return err
	})
	if err == nil {
		d.manifest, d.exists = m, true
	}
	return err
}
