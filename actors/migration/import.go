package migration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/actors/migration/protocol"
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
	errNoRoom   = errors.New("the target has reached its maxmemory")
	errUnplaced = errors.New("the target holds restored keys of these slots, which the move would delete: " + unplacedAdvice)
)

// importer is the target's end of a move.
type importer struct {
	moveEnd

	applier   *exec.Applier
	unapplied []byte
	// word is what the source has just said.
	word protocol.Word
	// paced is the offset at which the stride began, and pacedAt the time.
	paced   int64
	pacedAt time.Time
}

func (m *Migration) importSlots(c plugins.Call) error {
	args := c.Args()
	slots, err := parseRanges(args[5:])
	if err != nil {
		return err
	}
	move := Move{Name: string(args[2]), Move: protocol.Move{Slots: slots, Source: string(args[3]), Target: string(args[4])}, Import: true}
	client := clients.Of(c)
	switch me := m.Data.View().Myself().ID; {
	case client == nil || len(move.Name) != len(me) || len(move.Source) != len(me) || move.Source == me:
		return plugins.ErrSyntax
	case move.Target != me:
		return fmt.Errorf("the node at this address is %s", me)
	}
	client.Detach(func(raw net.Conn, _ []byte) {
		im := &importer{moveEnd: m.newMoveEnd(nil)}
		im.conn = newConn(raw, protocol.LinkTimeout, readBuffer)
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
	im.mailbox.Run(ended{j, protocol.End{Err: err}})
	switch {
	case !silent:
		<-reported
	case err == nil:
		_ = im.answer(protocol.OK) // The source may be gone.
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

func (im *importer) answer(word protocol.Word) error {
	_, err := io.WriteString(im.conn, "+"+string(word)+"\r\n")
	return err
}

func (im *importer) admit(move Move) (err error) {
	if im.Data.Slots.Unplaced().Overlaps(move.Slots) {
		return errUnplaced
	}
	for began := time.Now(); ; {
		question := &admitImport{move: move, err: workers.ErrStopping}
		im.mailbox.Run(question)
		if im.job, err = question.job, question.err; err == nil || time.Since(began) > admitTime || !workers.Sleep(im.life, retryEvery) {
			return err
		}
	}
}

func (im *importer) takeSlots() error {
	if err := im.receiveSnapshot(); err != nil {
		return im.job.reason(err)
	}
	im.mailbox.Run(advanced{im.job, Replicating})
	im.applier = im.Data.Exec.NewApplier(exec.FromImport)
	im.applier.Control = im.noteWord
	return im.handOver(protocol.NewTarget, im.perform).Err
}

func (im *importer) perform(effect protocol.Effect) error {
	switch effect := effect.(type) {
	case protocol.Commit:
		return im.awaitOffset(im.Data.Stream.Offset(), effect.Until)
	case protocol.Say:
		return im.answer(effect.Word)
	case protocol.Listen:
		listen := im.readDone
		if effect.Writes {
			listen = im.applyWrites
		}
		im.Workers.Go("import", func() {
			if word, err := listen(); err != nil {
				im.news <- protocol.Lost{Err: err}
			} else {
				im.news <- protocol.Heard{Word: word}
			}
		})
		return nil
	}
	panic(fmt.Sprintf("a target cannot perform %T", effect))
}

func (im *importer) receiveSnapshot() error {
	j := im.job
	if err := im.dropLeftovers(); err != nil {
		return err
	}
	if err := im.answer(protocol.OK); err != nil {
		return err
	}
	im.mailbox.Run(advanced{j, Snapshotting})
	return im.Data.Exec.Import(j.ctx, im.conn.in, j.Slots, im.pace)
}

func (im *importer) dropLeftovers() error {
	for slot := range im.job.Slots.All() {
		im.Data.Slots.Condemn(slot)
	}
	for runner := im.Data.Exec.NewRunner(exec.Client{}); !im.purge(runner, im.job.Slots); {
		if !workers.Sleep(im.job.ctx, retryEvery) {
			return im.job.ctx.Err()
		}
	}
	return nil
}

// pace keeps the import within the node's memory, and within reach of its replicas.
func (im *importer) pace() error {
	im.mailbox.Run(heard{im.job})
	if !im.Data.Exec.HasRoom() {
		return errNoRoom
	}
	if offset := im.Data.Stream.Offset(); offset-im.paced > strideBytes && time.Since(im.pacedAt) > strideTime {
		defer func() { im.pacedAt = time.Now() }()
		behind := im.paced
		if im.paced = offset; behind > 0 {
			return im.awaitOffset(behind, time.Now().Add(protocol.LinkTimeout/2))
		}
	}
	return im.job.ctx.Err()
}

func (im *importer) awaitOffset(offset int64, until time.Time) error {
	ctx, cancel := context.WithDeadline(im.job.ctx, until)
	defer cancel()
	if err := im.awaitStored(ctx, im.job.tenure, offset); err != nil {
		return fmt.Errorf("the target's replicas do not keep up: %w", err)
	}
	return nil
}

func (im *importer) noteWord(args [][]byte) (handled bool, err error) {
	if len(args) != 2 || string(args[0]) != handoverCommand {
		return true, fmt.Errorf("cannot apply %.64q: it is unknown here, or has no key", args[0])
	}
	im.word = protocol.Word(args[1])
	return true, nil
}

// applyWrites applies the source's writes up to its next word, after which it waits for the answer.
func (im *importer) applyWrites() (protocol.Word, error) {
	for im.word = ""; im.word == ""; {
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
	return im.word, nil
}

// readDone reads the only word that may follow a claim.
func (im *importer) readDone() (protocol.Word, error) {
	expected := resp.AppendCommand(nil, handoverCommand, string(protocol.Finished))
	got := make([]byte, len(expected))
	if _, err := io.ReadFull(im.conn.in, got); err != nil {
		return "", err
	}
	if !slices.Equal(got, expected) {
		return "", errors.New("the source did not accept the claim")
	}
	return protocol.Finished, nil
}
