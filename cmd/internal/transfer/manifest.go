package transfer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/troupekv/troupe/cmd/internal/admin"
)

const (
	manifestName   = "manifest.json"
	manifestFormat = 1
	// partial ends the name of a file whose backup is not whole.
	partial = ".partial"
)

// manifest makes a directory of snapshots a backup.
type manifest struct {
	Format int       `json:"format"`
	Taken  time.Time `json:"taken"`
	Files  []file    `json:"files"`
}

// file is one snapshot. One that comes without a manifest has only its Name.
type file struct {
	Name   string      `json:"name"`
	SHA256 string      `json:"sha256"`
	Slots  admin.Slots `json:"slots"`
	Keys   int64       `json:"keys"`
}

// findFiles takes backups, directories of RDB files, and such files. The names that it returns are paths.
func findFiles(paths []string) (files []file, err error) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		found := []file{{Name: path}}
		if info.IsDir() {
			if found, err = filesIn(path); err != nil {
				return nil, err
			}
		}
		files = append(files, found...)
	}
	for _, f := range files {
		// A pipe would be empty at the second pass, or never open.
		if info, err := os.Stat(f.Name); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a regular file, and a restore reads its files more than once; save it to one first", f.Name)
		}
	}
	return files, nil
}

func filesIn(dir string) (files []file, err error) {
	path := filepath.Join(dir, manifestName)
	text, err := admin.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return looseFilesIn(dir)
	} else if err != nil {
		return nil, err
	}
	var m manifest
	if err := json.Unmarshal(text, &m); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if m.Format != manifestFormat || len(m.Files) == 0 {
		return nil, fmt.Errorf("%s has format %d and %d files, and this program reads format %d", path, m.Format, len(m.Files), manifestFormat)
	}
	for i, f := range m.Files {
		if !filepath.IsLocal(f.Name) {
			return nil, fmt.Errorf("%s names the file %q, which is outside the backup", path, f.Name)
		}
		m.Files[i].Name = filepath.Join(dir, f.Name)
	}
	return m.Files, nil
}

func looseFilesIn(dir string) (files []file, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		switch name := strings.ToLower(entry.Name()); {
		case strings.HasSuffix(name, partial):
			return nil, fmt.Errorf("%s holds a backup that was never finished", dir)
		case strings.HasSuffix(name, ".incr.aof"):
			return nil, fmt.Errorf("%s holds append-only files, and the writes in %s would be left out; start a server on them and back that up, or name the RDB file itself", dir, entry.Name())
		case strings.HasSuffix(name, ".rdb"):
			files = append(files, file{Name: filepath.Join(dir, entry.Name())})
		}
	}
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s has neither %s nor any .rdb file", dir, manifestName)
	}
	return files, err
}
