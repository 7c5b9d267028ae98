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
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// maxSnapshots leaves the node's other snapshots to replicas and saves.
	maxSnapshots = 2
	// linkTimeout is how long either end of a move may be stuck while the bus shows it healthy.
	linkTimeout = time.Minute
	// The slots are paused once a round of catching up takes less than closeEnough, or after maxRounds.
	closeEnough = 10 * time.Millisecond
	maxRounds   = 16
)

// exporter is the source's end of a move.
type exporter struct {
	*Migration
	job  *job
	conn *conn
	// replies carries the target's answers until the link ends, for the reason in lost.
	replies chan string
	lost    error
	// helpers each wait for one of the exporter's workers.
	helpers []func()

	// equipped is what the target has been given.
	equipped needs

	runner *exec.Runner
	cursor *commitlog.Cursor
	parser resp.Parser
	// unparsed is the start of a command of the stream.
	unparsed []byte
}

func (m *Migration) export(j *job) {
	x := &exporter{Migration: m, job: j, runner: m.Data.Exec.NewRunner(exec.Client{}), parser: resp.Parser{MaxBulk: math.MaxInt}}
	err := j.reason(x.copySlots())
	if err == nil {
		err = x.handOver()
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
	m.close(j, err)
}

// copySlots returns when the target is only moments behind.
func (x *exporter) copySlots() error {
	if err := x.equipTarget(); err != nil {
		return err
	}
	if err := x.sendSnapshot(); err != nil {
		return err
	}
	x.advance(x.job, Replicating)
	for range maxRounds {
		began := time.Now()
		err := x.catchUp(began.Add(linkTimeout))
		if err == nil {
			err = x.equipTarget()
		}
		if err != nil || time.Since(began) < closeEnough {
			return err
		}
	}
	return nil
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
	x.advance(x.job, Snapshotting)
	var uncovered error
	options := snapshot.Options{Version: rdb.Version11, Slots: x.job.Slots, Record: true, ForImport: true,
		AtCut: func(s *snapshot.Snapshot) { x.cursor, uncovered = x.Data.Stream.Open(s.Offset, x.LagLimit) }}
	cut, err := x.Data.Snapshots.Take(options)
	for errors.Is(err, snapshot.ErrTooMany) && sleep(ctx, retryEvery) {
		cut, err = x.Data.Snapshots.Take(options)
	}
	if err != nil {
		return err
	}
	defer cut.Close()
	if uncovered != nil {
		return uncovered
	}
	x.inTurn(func() { x.job.cursor = x.cursor })
	x.helpers = append(x.helpers, x.Workers.Start("lag watcher", x.stopWhenBehind))
	return cut.WriteRDB(ctx, x.conn)
}

// stopWhenBehind ends a move that can no longer catch up, and so frees what writes have saved for its snapshot.
func (x *exporter) stopWhenBehind() {
	<-x.cursor.Dropped()
	if _, err := x.cursor.Poll(); errors.Is(err, commitlog.ErrBehind) {
		x.inTurn(func() { x.job.stop(err) })
	}
}

func (x *exporter) connect() (err error) {
	j, view := x.job, x.Data.View()
	if err := j.check(view); err != nil {
		return err
	}
	if x.conn, err = x.dialMember(j.ctx, view.Node(j.Target), linkTimeout); err != nil {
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
	x.conn.in, x.replies = bufio.NewReader(x.conn.Conn), make(chan string, 1)
	err = x.conn.SetReadDeadline(time.Time{})
	x.helpers = append(x.helpers, x.Workers.Start("reply reader", x.readReplies))
	return err
}

func (x *exporter) readReplies() {
	defer close(x.replies)
	for x.lost == nil {
		switch reply, err := x.conn.reply(); {
		case isRefusal(err):
			x.lost = fmt.Errorf("the target gave up: %w", refusal(strings.TrimPrefix(err.Error(), "ERR ")))
		case err != nil:
			x.lost = fmt.Errorf("lost the link to the target: %w", err)
		case len(x.replies) > 0:
			x.lost = errors.New("the target answered without being asked")
		default:
			x.heard(x.job)
			x.replies <- reply
		}
	}
	x.inTurn(func() { x.job.stop(x.lost) })
}

// ask has the target take a step of the handover.
func (x *exporter) ask(step string, deadline time.Time) (string, error) {
	if err := x.conn.send(handoverWord, step); err != nil {
		return "", err
	}
	return x.answer(step, deadline)
}

func (x *exporter) answer(step string, deadline time.Time) (string, error) {
	select {
	case reply, ok := <-x.replies:
		if !ok {
			return "", x.lost
		}
		return reply, nil
	case <-time.After(time.Until(deadline)):
		return "", fmt.Errorf("the target did not answer %s in time", step)
	}
}

// catchUp returns once both ends have committed every write made before the call.
// Otherwise the target could show a write that a failover of the source then undoes.
func (x *exporter) catchUp(deadline time.Time) error {
	ctx, cancel := context.WithDeadlineCause(x.job.ctx, deadline, errors.New("the target or a replica did not catch up in time"))
	defer cancel()
	defer x.conn.closeWith(ctx)()
	offset := x.Data.Stream.Offset()
	err := x.sendWrites(offset)
	if err == nil {
		x.Data.Stream.Notify()
		err = x.job.tenure.Await(ctx, offset)
	}
	if err == nil {
		_, err = x.ask(stepSync, deadline)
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
			if concerns, err := x.runner.Concerns(args, x.job.Slots); err != nil {
				return err
			} else if concerns {
				out = append(out, rest[:n]...)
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
