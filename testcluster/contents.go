package testcluster

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/keyspace/rdb/digest"
)

// contents holds what is compared of each key, by the name that a message gives the key.
type contents map[string]summary

type summary struct {
	typeName  string
	value     digest.Sum
	expiresAt int64
}

// readContents leaves out what has expired by now, in Unix milliseconds, since a load may or may not keep that.
func readContents(snapshot []byte, now int64, owns func(slot int) bool) (contents, error) {
	file, err := rdb.NewReader(bufio.NewReader(bytes.NewReader(snapshot)))
	if err != nil {
		return nil, err
	}
	file.KeepPayloads()
	alive := func(expiresAt int64) bool { return expiresAt == 0 || expiresAt > now }
	for held := (contents{}); ; {
		record, err := file.Next()
		if errors.Is(err, io.EOF) {
			return held, nil
		} else if err != nil {
			return nil, err
		}
		if record.Kind != rdb.KeyRecord || !alive(record.ExpireAt) || !owns(hashslot.Of(record.Key)) {
			continue
		}
		name, typeName := fmt.Sprintf("key %q", record.Key), record.Value.TypeName()
		if record.Database != 0 {
			name += fmt.Sprint(" of database ", record.Database)
		}
		if sum := sumOf(record.Value, file.Payload, alive); sum != (digest.Sum{}) {
			held[name] = summary{typeName, sum, record.ExpireAt}
		}
	}
}

// sumOf is the same for values that clients cannot tell apart, and zero for a hash whose fields have all expired.
func sumOf(value *rdb.Value, payload func() []byte, alive func(expiresAt int64) bool) (sum digest.Sum) {
	switch value.Kind() {
	case rdb.String:
		text := value.Bytes()
		if bytes.HasPrefix(text, []byte("HYLL")) {
			text = nil // A HyperLogLog's bytes depend on each node's settings, and cache its count.
		}
		sum.Then(text)
	case rdb.Hash:
		value.TimedPairs(func(field, text []byte, expiresAt int64) bool {
			if alive(expiresAt) {
				sum.Also(field, text, digest.Number(uint64(expiresAt)))
			}
			return true
		})
	case rdb.Module:
		// A plugin may save in any order, such as that of a Go map.
		saved := bytes.Clone(rdb.PayloadBody(payload()))
		slices.Sort(saved)
		sum.Then(saved)
	default:
		sum, _ = digest.Value(value)
	}
	return sum
}

// differences lists, one a line, the keys in which a copy differs from two looks at the master that agree.
func differences(master, other, masterAgain contents) string {
	const mostNamed = 10
	all := maps.Clone(master)
	maps.Copy(all, other)
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if want, got := master[name], other[name]; got != want && want == masterAgain[name] {
			lines = append(lines, "\n\t"+name+" "+got.against(want))
		}
	}
	if more := len(lines) - mostNamed; more > 0 {
		lines = append(lines[:mostNamed], fmt.Sprintf("\n\tand %d more", more))
	}
	return strings.Join(lines, "")
}

func (s summary) against(master summary) string {
	switch {
	case s == summary{}:
		return "is missing"
	case master == summary{}:
		return "is not on the master"
	case s.typeName != master.typeName || s.value != master.value:
		return "has another value"
	}
	return fmt.Sprintf("has the expiry %d, and not %d", s.expiresAt, master.expiresAt)
}
