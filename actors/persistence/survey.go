package persistence

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/troupekv/troupe/keyspace/aof"
	"github.com/troupekv/troupe/keyspace/rdb"
)

// source is the snapshot, or the append-only files, as far as they are known without loading them.
type source struct {
	// name is for messages, and paths is empty if there are no such files.
	name  string
	paths []string
	// at is where the data ends, and histories holds the replication ids that lead there.
	at        position
	histories []string
	// begun is the Unix time in the snapshot's or the base's header, and modified the files' latest change.
	begun    int64
	modified time.Time
	// fingerprint tells one snapshot from another, and damaged that the files may reach beyond at.
	fingerprint string
	damaged     bool
}

func (s *source) exists() bool { return len(s.paths) > 0 }

// findSources lists the data files, whatever the settings say should be kept.
func (k *Keeper) findSources() (snapshot, log *source, err error) {
	entries, err := k.FS.ReadDir(k.Dir)
	if err == nil {
		err = k.journal.openDir()
	}
	if err != nil {
		return nil, nil, err
	}
	single := func(name string) *source {
		s := &source{name: k.path(name)}
		if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name }) {
			s.paths = []string{s.name}
		}
		return s
	}
	snapshot = single(k.settings.snapshotName.Get())
	if log = (&source{name: k.path(k.settings.logDirName.Get()), paths: k.journal.dir.Files()}); !log.exists() {
		log = single(k.settings.logName.Get()) // As Redis 6 and earlier wrote it.
	}
	if snapshot.exists() {
		snapshot.fingerprint, err = k.fingerprint(snapshot.name)
	}
	return snapshot, log, err
}

// openAndStat opens a file for reading. The caller must close it.
func (k *Keeper) openAndStat(path string) (aof.File, fs.FileInfo, error) {
	file, err := k.FS.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// sizeOf is for reports and estimates, so a file that cannot be examined counts as empty.
func (k *Keeper) sizeOf(path string) int64 {
	file, info, err := k.openAndStat(path)
	if err != nil {
		return 0
	}
	defer file.Close()
	return info.Size()
}

// fingerprint covers a snapshot's size, its header with the time, and its end with the checksum.
func (k *Keeper) fingerprint(path string) (string, error) {
	const span = 4 << 10
	file, info, err := k.openAndStat(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, io.MultiReader(io.NewSectionReader(file, 0, span), io.NewSectionReader(file, max(info.Size()-span, 0), span)))
	return fmt.Sprintf("%d-%.16x", info.Size(), sum.Sum(nil)), err
}

// survey reads the headers of snapshots, and passes over commands. It leaves it to the load to report damage.
func (k *Keeper) survey(ctx context.Context, s *source) error {
	for _, path := range s.paths {
		if err := k.surveyFile(ctx, s, path); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if _, unreadable := errors.AsType[*fs.PathError](err); unreadable && !errors.Is(err, fs.ErrNotExist) {
			return err
		} else if err != nil && !errors.Is(err, aof.ErrTruncated) {
			s.damaged = true
		}
	}
	return nil
}

func (k *Keeper) surveyFile(ctx context.Context, s *source, path string) error {
	file, info, err := k.openAndStat(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info.ModTime().After(s.modified) {
		s.modified = info.ModTime()
	}
	in := bufio.NewReaderSize(file, readBufferSize)
	if start, err := in.Peek(1); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	} else if beginsSnapshot(start) {
		return s.readHeader(in)
	}
	for reader := aof.NewReader(in, 0); ctx.Err() == nil; {
		entry, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		s.at.follow(entry)
		s.noteHistory()
	}
	return nil
}

func (s *source) readHeader(in *bufio.Reader) error {
	const mostFields = 256
	reader, err := rdb.NewReader(in)
	if err != nil {
		return err
	}
	aux := map[string]string{}
	for len(aux) < mostFields {
		record, err := reader.Next()
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if err != nil || record.Kind != rdb.AuxRecord {
			break
		}
		aux[string(record.Key)] = string(record.Data)
	}
	s.at = snapshotPosition(aux)
	s.begun, _ = strconv.ParseInt(aux["ctime"], 10, 64)
	s.noteHistory()
	return nil
}

func (s *source) noteHistory() {
	if last := len(s.histories) - 1; s.at.id != "" && (last < 0 || s.histories[last] != s.at.id) {
		s.histories = append(s.histories, s.at.id)
	}
}

func beginsSnapshot(start []byte) bool { return string(start) == "R" || string(start) == "V" }
