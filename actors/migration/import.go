package migration

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	readBuffer = 128 << 10
	// maxCommand bounds what is held of a command until its end arrives.
	maxCommand = 4 << 30
	// An import runs at most two strides ahead of what is committed, since the replies of
	// all slots wait behind it. A stride has both this length and this duration.
	strideBytes = 256 << 10
	strideTime  = 10 * time.Millisecond
	// admitTime is how long the target may take to see the cluster as the source does.
	admitTime = time.Second
)

var (
	errNoRoom    = errors.New("the target has reached its maxmemory")
	errClaimLost = errors.New("the claim lost to a newer epoch")
	errUnplaced  = errors.New("the target holds restored keys of these slots, which the move would delete: " + unplacedAdvice)
)

// importer is the target's end of a move.
type importer struct {
	*Migration
	job  *job
	conn *conn

	applier   *exec.Applier
	unapplied []byte
	// step is the step of the handover that the source has just asked for.
	step string
	// paced is the offset at which the stride began, and pacedAt the time.
	paced   int64
	pacedAt time.Time
	// syncedEpoch is the current epoch as of the last answer to SYNC.
	syncedEpoch uint64
}

func (m *Migration) importSlots(c plugins.Call) error {
	args := c.Args()
	slots, err := parseRanges(args[5:])
	if err != nil {
		return err
	}
	move := Move{Name: string(args[2]), Source: string(args[3]), Target: string(args[4]), Slots: slots, Import: true}
	client, ok := c.Client().(clients.Conn)
	switch me := m.Data.View().Myself().ID; {
	case !ok || len(move.Name) != len(me) || len(move.Source) != len(me) || move.Source == me:
		return plugins.ErrSyntax
	case move.Target != me:
		return fmt.Errorf("the node at this address is %s", me)
	}
	client.Detach(func(raw net.Conn, _ []byte) {
		patient := &patientConn{Conn: raw, timeout: linkTimeout}
		im := &importer{Migration: m, conn: &conn{patient, bufio.NewReaderSize(patient, readBuffer)}}
		defer im.conn.closeWith(m.life)()
		im.serve(move)
	})
	return nil
}

func (im *importer) serve(move Move) {
	if err := im.admit(move); err != nil {
		im.Logger.Warn("refusing to import slots", "source", move.Source, "reason", err)
		im.giveUp(err)
		return
	}
	j := im.job
	// A stop is reported at once, which makes the source hang up and so ends any read.
	reported := make(chan struct{})
	unwatch := context.AfterFunc(j.ctx, func() {
		defer close(reported)
		im.giveUp(context.Cause(j.ctx))
	})
	err := im.takeSlots()
	silent := unwatch()
	im.close(j, err)
	switch {
	case !silent:
		<-reported
	case err == nil:
		_ = im.answer("OK") // The source may be gone.
	case im.life.Err() == nil:
		im.giveUp(err)
	}
}

// giveUp promises the source that this end makes no claim, or has lost it.
func (im *importer) giveUp(cause error) {
	defer im.conn.Close()
	// A node that is closing may have claimed.
	if im.life.Err() != nil {
		return
	}
	// Closing with input unread would reset the connection, and the reason with it.
	defer time.AfterFunc(time.Second, func() { im.conn.Close() }).Stop()
	var reply resp.Writer
	reply.Error("ERR " + cause.Error())
	if _, err := im.conn.Write(reply.Bytes()); err == nil {
		_, _ = io.Copy(io.Discard, im.conn.Conn)
	}
}

func (im *importer) answer(status string) error {
	_, err := io.WriteString(im.conn, "+"+status+"\r\n")
	return err
}

func (im *importer) admit(move Move) (err error) {
	if im.Data.Slots.Unplaced().Overlaps(move.Slots) {
		return errUnplaced
	}
	for began := time.Now(); ; {
		err = workers.ErrStopping
		im.inTurn(func() {
			if err = errors.Join(move.check(im.Data.View()), im.checkFree(move.Slots)); err == nil {
				im.job = im.open(move)
			}
		})
		if err == nil || time.Since(began) > admitTime || !sleep(im.life, retryEvery) {
			return err
		}
	}
}

func (im *importer) takeSlots() error {
	j := im.job
	if err := im.receiveSnapshot(); err != nil {
		return j.reason(err)
	}
	erase, err := im.recordHandover(j)
	defer erase()
	if err != nil {
		return err
	}
	if err := im.receiveWrites(); err != nil {
		return j.reason(err)
	}
	return im.claim()
}

func (im *importer) receiveSnapshot() error {
	j := im.job
	if err := im.dropLeftovers(); err != nil {
		return err
	}
	if err := im.answer("OK"); err != nil {
		return err
	}
	im.advance(j, Snapshotting)
	return im.Data.Exec.Import(j.ctx, im.conn.in, j.Slots, im.pace)
}

// receiveWrites returns nil when the source, with the slots paused, asks for the claim.
func (im *importer) receiveWrites() error {
	im.advance(im.job, Replicating)
	im.applier = im.Data.Exec.NewApplier(exec.FromImport)
	im.applier.Control = im.noteStep
	for synced := (time.Time{}); ; {
		step, err := im.nextStep()
		switch {
		case err != nil:
		case step == stepSync:
			if err = im.awaitOffset(im.Data.Stream.Offset()); err == nil {
				im.awaitLease()
				synced, im.syncedEpoch = time.Now(), im.Data.View().CurrentEpoch()
				err = im.answer("OK")
			}
		case step != stepClaim:
			err = fmt.Errorf("the source sent %s %.20q out of turn", handoverWord, step)
		case time.Since(synced) > claimWindow:
			err = im.answer(replyLate)
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (im *importer) dropLeftovers() error {
	for slot := range im.job.Slots.All() {
		im.Data.Slots.Condemn(slot)
	}
	for runner := im.Data.Exec.NewRunner(exec.Client{}); !im.purge(runner, im.job.Slots); {
		if !sleep(im.job.ctx, retryEvery) {
			return im.job.ctx.Err()
		}
	}
	return nil
}

// pace keeps the import within the node's memory, and within reach of its replicas.
func (im *importer) pace() error {
	im.heard(im.job)
	if !im.Data.Exec.HasRoom() {
		return errNoRoom
	}
	if offset := im.Data.Stream.Offset(); offset-im.paced > strideBytes && time.Since(im.pacedAt) > strideTime {
		defer func() { im.pacedAt = time.Now() }()
		behind := im.paced
		if im.paced = offset; behind > 0 {
			return im.awaitOffset(behind)
		}
	}
	return im.job.ctx.Err()
}

func (im *importer) awaitOffset(offset int64) error {
	ctx, cancel := context.WithTimeout(im.job.ctx, linkTimeout/2)
	defer cancel()
	if err := im.awaitStored(ctx, im.job.tenure, offset); err != nil {
		return fmt.Errorf("the target's replicas do not keep up: %w", err)
	}
	return nil
}

// awaitLease rides out a lapse such as a reopened bus link causes, which would fail the claim.
func (im *importer) awaitLease() {
	for began := time.Now(); !im.Control().LeaseValid(time.Now()) && time.Since(began) < admitTime; {
		if !sleep(im.job.ctx, retryEvery) {
			return
		}
	}
}

func (im *importer) noteStep(args [][]byte) (handled bool, err error) {
	if len(args) != 2 || string(args[0]) != handoverWord {
		return true, fmt.Errorf("cannot apply %.64q: it is unknown here, or has no key", args[0])
	}
	im.step = string(args[1])
	return true, nil
}

// nextStep applies the source's writes until it asks for a step, and awaits the answer.
func (im *importer) nextStep() (string, error) {
	for im.step = ""; im.step == ""; {
		buf := slices.Grow(im.unapplied, readBuffer)
		n, err := im.conn.in.Read(buf[len(buf):cap(buf)])
		if err != nil {
			return "", fmt.Errorf("lost the link to the source: %w", err)
		}
		buf = buf[:len(buf)+n]
		applied, err := im.applier.Apply(im.job.ctx, buf)
		if im.unapplied = buf; applied > 0 {
			im.unapplied = buf[:copy(buf, buf[applied:])]
		}
		if err == nil && len(im.unapplied) > maxCommand {
			err = errors.New("the source sent a command that is too long")
		}
		if err == nil {
			err = im.pace()
		}
		if err != nil {
			return "", err
		}
	}
	return im.step, nil
}

// claim is the target's part of the handover. It serves nothing
// of the slots while the source's shard may still win them back.
func (im *importer) claim() error {
	j := im.job
	defer im.pauseSlots(j, commitlog.Clients, func() bool { return true })()
	im.advance(j, HandingOver)
	if err := im.beginClaim(j); err != nil {
		return err
	}
	if err := im.Control().ClaimSlots(j.Slots, j.Source, im.syncedEpoch); err != nil {
		return err
	}
	owns := func() bool { return j.owns(im.Data.View()) }
	if im.awaitKnown(im.life) && owns() && (im.awaitDone() || owns() && im.settle(j)) {
		return nil
	}
	// This node's successor may have the slots, so the source must not be told that the claim is void.
	if regained := im.Data.View().Slots(j.Source); j.Slots.Minus(&regained).Len() > 0 {
		im.conn.Close()
	}
	return errClaimLost
}

// awaitDone confirms the claim, and reports whether the source has accepted it.
func (im *importer) awaitDone() bool {
	ctx, cancel := context.WithTimeout(im.life, maxPause)
	defer cancel()
	done := make(chan bool, 1)
	im.Workers.Go("handover", func() {
		defer cancel()
		err := im.answer("OK")
		expected := resp.AppendCommand(nil, handoverWord, stepDone)
		got := make([]byte, len(expected))
		if err == nil {
			_, err = io.ReadFull(im.conn.in, got)
		}
		done <- err == nil && slices.Equal(got, expected)
	})
	im.awaitView(ctx, func(view *cluster.View) bool { return !im.job.owns(view) })
	return len(done) > 0 && <-done
}
