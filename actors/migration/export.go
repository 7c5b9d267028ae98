package migration

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/actors/migration/protocol"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// maxSnapshots leaves the node's other snapshots to replicas and saves.
const maxSnapshots = 2

// exporter is the source's end of a move.
type exporter struct {
	moveEnd
	// helpers each wait for one of the exporter's workers.
	helpers []func()

	// equipped is what the target has been given.
	equipped needs

	runner *exec.Runner
	cursor *commitlog.Cursor
	parser resp.Parser
	// unparsed is the start of a command of the stream.
	unparsed []byte
	// database is the one that the stream has selected, and selected the one that the target has.
	database, selected int
}

func (m *Migration) export(j *job) {
	x := &exporter{moveEnd: m.newMoveEnd(j), runner: m.Data.Exec.NewRunner(exec.Client{}), parser: resp.Parser{MaxBulk: math.MaxInt}}
	end := protocol.End{Err: j.reason(x.copySlots())}
	if end.Err == nil {
		m.mailbox.Run(advanced{j, Replicating})
		end = x.handOver(protocol.NewSource, x.perform)
	}
	if x.cursor != nil {
		x.cursor.Close()
	}
	if x.conn != nil {
		x.conn.Close()
		for _, wait := range x.helpers {
			wait()
		}
	}
	m.mailbox.Run(ended{j, end})
}

func (x *exporter) copySlots() error {
	if err := x.equipTarget(); err != nil {
		return err
	}
	return x.sendSnapshot()
}

func (x *exporter) perform(effect protocol.Effect) error {
	switch effect := effect.(type) {
	case protocol.Commit:
		return x.commit(effect.Until)
	case protocol.Equip:
		return x.equipTarget()
	case protocol.Say:
		return x.conn.send(handoverCommand, string(effect.Word))
	}
	panic(fmt.Sprintf("a source cannot perform %T", effect))
}

// equipTarget does nothing if the needs are as they were the last time.
func (x *exporter) equipTarget() error {
	n := x.needs()
	if n.equal(x.equipped) {
		return nil
	}
	x.equipped = n
	return x.equip(x.job.ctx, x.Data.View().Node(x.job.Target), n, caller{"IMPORTSLOTS", x.Login()})
}

func (x *exporter) sendSnapshot() error {
	ctx := x.job.ctx
	select {
	case x.exporting <- struct{}{}:
		defer func() { <-x.exporting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := x.connect(); err != nil {
		return fmt.Errorf("cannot start the import: %w", err)
	}
	x.mailbox.Run(advanced{x.job, Snapshotting})
	var uncovered error
	options := snapshot.Options{Format: rdb.Own(), Slots: x.job.Slots, Record: true, ForImport: true,
		AtCut: func(s *snapshot.Snapshot) { x.cursor, uncovered = x.Data.Stream.Open(s.Offset, x.LagLimit) }}
	cut, err := x.Data.Snapshots.Take(options)
	for errors.Is(err, snapshot.ErrTooMany) && workers.Sleep(ctx, retryEvery) {
		cut, err = x.Data.Snapshots.Take(options)
	}
	if err != nil {
		return err
	}
	defer cut.Close()
	if x.database = cut.Database; uncovered != nil {
		return uncovered
	}
	x.mailbox.Run(snapshotTaken{x.job, x.cursor})
	x.helpers = append(x.helpers, x.Workers.Start("lag watcher", x.stopWhenBehind))
	return cut.WriteRDB(ctx, x.conn)
}

// stopWhenBehind ends a move that can no longer catch up, and so frees what writes have saved for its snapshot.
func (x *exporter) stopWhenBehind() {
	<-x.cursor.Dropped()
	if _, err := x.cursor.Poll(); errors.Is(err, commitlog.ErrBehind) {
		x.mailbox.Run(broke{x.job, err})
	}
}

func (x *exporter) connect() (err error) {
	j, view := x.job, x.Data.View()
	if err := j.Check(view); err != nil {
		return err
	}
	if x.conn, err = x.dialMember(j.ctx, view.Node(j.Target), protocol.LinkTimeout); err != nil {
		return err
	}
	x.conn.closeWith(j.ctx)
	if login := x.Login(); login != nil {
		if _, err := x.conn.call(login...); err != nil {
			return err
		}
	}
	request := []string{"CLUSTER", "IMPORTSLOTS", j.Name, j.Source, j.Target}
	for first, last := range j.Slots.Runs() {
		request = append(request, strconv.Itoa(first), strconv.Itoa(last))
	}
	if _, err := x.conn.call(request...); err != nil {
		return err
	}
	// From here on the target is silent for as long as all goes well.
	x.conn.in = bufio.NewReader(x.conn.Conn)
	err = x.conn.SetReadDeadline(time.Time{})
	x.helpers = append(x.helpers, x.Workers.Start("reply reader", x.readReplies))
	return err
}

func (x *exporter) readReplies() {
	var lost error
	for lost == nil {
		switch reply, err := x.conn.reply(); {
		case protocol.IsRefusal(err):
			lost = fmt.Errorf("the target gave up: %w", protocol.Refusal(strings.TrimPrefix(err.Error(), "ERR ")))
		case err != nil:
			lost = fmt.Errorf("lost the link to the target: %w", err)
		case reply == "" || len(x.news) > 0:
			lost = errors.New("the target answered without being asked")
		default:
			x.mailbox.Run(heard{x.job})
			x.news <- protocol.Heard{Word: protocol.Word(reply)}
		}
	}
	x.mailbox.Run(broke{x.job, lost})
	x.news <- protocol.Lost{Err: lost}
}

// commit sends the target every write made before the call, and waits until those are committed here.
func (x *exporter) commit(deadline time.Time) error {
	ctx, cancel := context.WithDeadlineCause(x.job.ctx, deadline, errors.New("the target or a replica did not catch up in time"))
	defer cancel()
	defer x.conn.closeWith(ctx)()
	offset := x.Data.Stream.Offset()
	err := x.sendWrites(offset)
	if err == nil {
		x.Data.Stream.Notify()
		err = x.job.tenure.Await(ctx, offset)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// sendWrites passes on the stream's commands for the slots, up to offset at
// least. MULTI and EXEC are left out, since nobody can look between them there.
func (x *exporter) sendWrites(offset int64) error {
	var out []byte
	var args [][]byte
	for x.cursor.Offset() < offset {
		data, err := x.cursor.Poll()
		if err != nil {
			return err
		}
		x.unparsed = append(x.unparsed, data...)
		rest := x.unparsed
		for n := 0; ; rest = rest[n:] {
			if args, n, err = x.parser.Next(rest, args[:0]); n == 0 {
				break
			}
			if out, err = x.appendIfConcerned(out, args, rest[:n]); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
		if _, err := x.conn.Write(out); err != nil {
			return err
		}
		if out = out[:0]; len(rest) < len(x.unparsed) {
			x.unparsed = append(x.unparsed[:0], rest...)
		}
	}
	return nil
}

func (x *exporter) appendIfConcerned(out []byte, args [][]byte, command []byte) (_ []byte, err error) {
	if plugins.Is(args[0], commitlog.SelectCommand) {
		x.database, err = plugins.Database(args[1])
		return out, err
	}
	if concerns, err := x.runner.Concerns(args, x.job.Slots); !concerns {
		return out, err
	}
	if x.selected != x.database {
		out, x.selected = commitlog.AppendSelect(out, x.database), x.database
	}
	return append(out, command...), nil
}
