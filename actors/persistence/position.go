package persistence

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/keyspace/aof"
)

// positionPrefix begins the annotation "#REPL:id offset", which Redis and Valkey skip.
const positionPrefix = "#REPL:"

// foreignSelect is SELECT as Redis and Valkey spell it. See commitlog.SelectCommand.
const foreignSelect = "SELECT"

// position is where loaded data stands in its shard's history. The zero value is unknown.
type position struct {
	id     string
	offset int64
	era    stamp
	// database is the one that the stream has selected there.
	database int
}

func (p position) stamp() stamp { return p.era.at(p.offset) }

func appendPosition(dst []byte, id string, at stamp) []byte {
	return fmt.Appendf(dst, "%s%s %d\r\n%s%s\r\n", positionPrefix, id, at.Offset, eraPrefix, at.era())
}

// snapshotPosition reads the aux fields of a snapshot.
func snapshotPosition(aux map[string]string) position {
	p := parsePosition(aux["repl-id"], aux["repl-offset"])
	p.era, p.database = parseEra(aux[eraField]), snapshot.StreamDatabase(aux)
	return p
}

func parsePosition(id, offset string) position {
	const idLength = 40
	n, err := strconv.ParseInt(offset, 10, 62)
	if _, notHex := hex.DecodeString(id); err != nil || notHex != nil || n < 0 || len(id) != idLength {
		return position{}
	}
	return position{id: id, offset: n}
}

// follow moves past an entry of an incremental file, which holds the stream's bytes as they were.
func (p *position) follow(entry *aof.Entry) {
	switch {
	case bytes.HasPrefix(entry.Raw, []byte(positionPrefix)):
		id, offset, _ := strings.Cut(strings.TrimSpace(string(entry.Raw[len(positionPrefix):])), " ")
		era := p.era
		*p = parsePosition(id, offset)
		p.era = era // A crash may have cut off the line that follows.
	case bytes.HasPrefix(entry.Raw, []byte(eraPrefix)):
		p.era = parseEra(string(entry.Raw[len(eraPrefix):]))
	case len(entry.Commands) == 0:
	case string(entry.Commands[0][0]) == foreignSelect:
		// This is how Redis or Valkey begins to append, and what they append is not
		// the stream. If it came from a master or began a file instead, an annotation soon follows.
		*p = position{}
	default:
		p.offset += int64(len(entry.Raw))
	}
}
