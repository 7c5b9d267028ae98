package transfer

import (
	"fmt"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/transport/resp"
)

// batchSize is about how many bytes of commands are on their way at a time.
const batchSize = 1 << 20

// batch is commands for any slots, in order.
type batch struct {
	bytes    []byte
	commands []command
	// request is for building one.
	request resp.Request
}

// command is a part of a batch's bytes. A transaction counts as one.
type command struct {
	start, end, slot, database int
	// queued is the number of replies before the one that counts.
	queued int
}

func (b *batch) isFull() bool { return len(b.bytes) >= batchSize }

func (b *batch) reset() { b.bytes, b.commands = b.bytes[:0], b.commands[:0] }

func (b *batch) addEncoded(slot, database, queued int, encoded []byte) {
	start := len(b.bytes)
	b.bytes = append(b.bytes, encoded...)
	b.commands = append(b.commands, command{start, len(b.bytes), slot, database, queued})
}

// add takes the command that has been built in b.request.
func (b *batch) add(slot, database int) {
	start := len(b.bytes)
	b.bytes = b.request.AppendTo(b.bytes)
	b.commands = append(b.commands, command{start, len(b.bytes), slot, database, 0})
	b.request.Reset()
}

// addKey adds the command that stores a snapshot's key. Unless it overwrites, its reply for a key that exists isTaken.
func (b *batch) addKey(snapshot *rdb.Reader, record *rdb.Record, slot int, overwrite bool) {
	if record.Value.Kind() == rdb.String {
		// It is half the work of RESTORE for both ends.
		if b.request.Text("SET").Bytes(record.Key, record.Value.Bytes()); record.ExpireAt != 0 {
			b.request.Text("PXAT").Int(record.ExpireAt)
		}
		if !overwrite {
			b.request.Text("NX")
		}
	} else if b.request.Text("RESTORE").Bytes(record.Key).Int(record.ExpireAt).Bytes(snapshot.Payload()).Text("ABSTTL"); overwrite {
		b.request.Text("REPLACE")
	}
	// What a damaged file has cut short must not be sent. The next record is that error.
	if record.Value.Err() != nil {
		b.request.Reset()
		return
	}
	b.add(slot, record.Database)
}

func (r reply) isTaken() bool { return r.kind == 0 || r.refusedWith("BUSYKEY") }

func (b *batch) blame(i int, err error) error {
	c := b.commands[i]
	args, _, _ := (&resp.Parser{MaxBulk: len(b.bytes)}).Next(b.bytes[c.start:c.end], nil)
	return blame(args, err)
}

// blame names the command that an error is about, by its first two words.
func blame(args [][]byte, err error) error {
	return fmt.Errorf("%.200q: %w", args[:min(len(args), 2)], err)
}
