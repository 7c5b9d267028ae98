package clusterwide

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/server/config"
	"github.com/troupekv/troupe/transport/resp"
)

// kind is what an entry is about.
type kind string

const (
	settingKind kind = "setting"
	userKind    kind = "user"
	libraryKind kind = "library"
	pluginKind  kind = "plugin"
)

type subject struct {
	kind kind
	name string
}

func (s subject) String() string { return fmt.Sprintf("%s %.128q", s.kind, s.name) }

// entry is the latest word on a subject. One that is deleted stays, or a node that was down would bring it back.
type entry struct {
	subject
	// version is the Unix millisecond of the change, or more if its author knew of a later one.
	version int64
	deleted bool
	value   string
}

// compare orders two entries of one subject in the same way on every node.
func (e entry) compare(other entry) int {
	return cmp.Or(cmp.Compare(e.version, other.version), strings.Compare(e.line(), other.line()))
}

// line is the entry in the file and on the bus.
func (e entry) line() string {
	line := resp.AppendQuoted(fmt.Appendf(nil, "%d %s ", e.version, e.kind), []byte(e.name))
	if !e.deleted {
		line = resp.AppendQuoted(append(line, ' '), []byte(e.value))
	}
	return string(line)
}

func parseEntries(text []byte) (entries []entry, err error) {
	for i, line := range config.SplitLines(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		words, _ := resp.SplitArgs([]byte(line))
		if len(words) != 3 && len(words) != 4 {
			return nil, fmt.Errorf("line %d: it must have a version, a kind, a name, and perhaps a value", i+1)
		}
		e := entry{subject: subject{kind(strings.ToLower(string(words[1]))), string(words[2])}, deleted: len(words) == 3}
		if !e.deleted {
			e.value = string(words[3])
		}
		if e.version, err = strconv.ParseInt(string(words[0]), 10, 62); err != nil {
			return nil, fmt.Errorf("line %d: the version is not a number", i+1)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// ledger has one entry for each subject. Nodes that have merged the same entries, in any order, have equal ledgers.
// It is never changed, but replaced. Entries of a kind that only later versions know are kept and passed on.
type ledger struct {
	entries map[subject]entry
	// digest is zero for an empty ledger.
	digest uint64
	size   int
	latest int64
}

// merged also returns those of the entries that were news.
func (l *ledger) merged(heard []entry) (next *ledger, news []entry) {
	next = &ledger{entries: maps.Clone(l.entries), digest: l.digest, size: l.size, latest: l.latest}
	if next.entries == nil {
		next.entries = map[subject]entry{}
	}
	for _, e := range heard {
		old, known := next.entries[e.subject]
		if known && e.compare(old) <= 0 {
			continue
		}
		if known {
			next.count(old, -1)
		}
		next.count(e, 1)
		next.entries[e.subject], next.latest, news = e, max(next.latest, e.version), append(news, e)
	}
	return next, news
}

func (l *ledger) count(e entry, sign int) {
	line := e.line()
	sum := sha256.Sum256([]byte(line))
	l.digest ^= binary.BigEndian.Uint64(sum[:])
	l.size += sign * len(line)
}

// nextVersion is that of a change made now, which wins over every entry in the ledger.
func (l *ledger) nextVersion() int64 { return max(time.Now().UnixMilli(), l.latest+1) }

func (l *ledger) sorted() []entry {
	return slices.SortedFunc(maps.Values(l.entries), func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name))
	})
}

func (l *ledger) of(k kind) []entry { return only(k, l.sorted()) }

func only(k kind, entries []entry) []entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.kind != k })
}

func linesOf(entries []entry) []string {
	lines := make([]string, len(entries))
	for i, e := range entries {
		lines[i] = e.line()
	}
	return lines
}
