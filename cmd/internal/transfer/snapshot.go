package transfer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/rdb"
)

// position is a place in a master's stream of writes.
type position struct {
	history string
	offset  int64
}

// describeReplica says what this replica can read. An older master refuses some options, which does no harm.
func (c *conn) describeReplica(more ...[]string) error {
	for _, option := range append(more, []string{"capa", "eof", "capa", "psync2"}, []string{"version", "9.0.0"}, []string{"capa", "troupe-rdb"}) {
		_, err := c.call(append([]string{"REPLCONF"}, option...)...)
		if _, refused := errors.AsType[refusal](err); err != nil && !refused {
			return err
		}
	}
	return nil
}

// beginSnapshot asks for a full sync. The snapshot follows in c.in, and then its mark.
func (c *conn) beginSnapshot() (at position, mark []byte, err error) {
	answer, err := c.call("PSYNC", "?", "-1")
	if err != nil {
		return at, nil, err
	}
	words := strings.Fields(answer.text)
	if len(words) != 3 || words[0] != "FULLRESYNC" {
		return at, nil, fmt.Errorf("the master answered PSYNC with %.80q", answer.text)
	}
	if at.offset, err = strconv.ParseInt(words[2], 10, 64); err != nil {
		return at, nil, err
	}
	header, err := c.line()
	if err == nil && header[0] != '$' {
		err = fmt.Errorf("the master began its snapshot with %.80q", header)
	}
	if rest, marked := bytes.CutPrefix(header, []byte("$EOF:")); marked {
		mark = bytes.Clone(rest)
	}
	at.history = words[1]
	return at, mark, err
}

// slotSet says which keys of a snapshot count. A master may still hold some of slots that have left it.
type slotSet [hashslot.Count]bool

func setOf(slots admin.Slots) *slotSet {
	set := new(slotSet)
	for _, slot := range slots {
		set[slot] = true
	}
	return set
}

// visitor is told of a snapshot's records. Any of its functions may be nil.
type visitor struct {
	key     func(record *rdb.Record, slot int) error
	library func(source string) error
	fact    func(name, value string)
}

// visit reads a whole snapshot. A nil set stands for all slots.
func (v visitor) visit(file *rdb.Reader, slots *slotSet) error {
	for {
		record, err := file.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case record.Kind == rdb.KeyRecord && v.key != nil:
			if slot := hashslot.Of(record.Key); slots == nil || slots[slot] {
				err = v.key(record, slot)
			}
		case record.Kind == rdb.FunctionRecord && v.library != nil:
			err = v.library(string(record.Data))
		case record.Kind == rdb.AuxRecord && v.fact != nil:
			v.fact(string(record.Key), string(record.Data))
		}
		if err != nil {
			return err
		}
	}
}
