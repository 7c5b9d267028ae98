package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/transport/resp"
)

// protocolVersion is what a replica announces. Valkey sends CLUSTER SETSLOT
// only to versions above 7.2, and hashes whose fields expire only to 9 and later.
const protocolVersion = "9.0.0"

// ownFormat is the capability of reading all that a node writes.
const ownFormat = "troupe-rdb"

// greet describes this replica. An older master refuses some options, which does no harm.
func (l *link) greet() error {
	r := l.replication
	port := cmp.Or(int(r.settings.announcePort.Get()), r.Port())
	options := [][]string{{"listening-port", strconv.Itoa(port)}, {"capa", "eof", "capa", "psync2"}, {"version", protocolVersion}, {"capa", ownFormat}}
	if ip := r.settings.announceIP.Get(); ip != "" {
		options = append(options, []string{"ip-address", ip})
	}
	for _, option := range options {
		if _, err := l.ask(append([]string{"REPLCONF"}, option...)...); err != nil && !isRefusal(err) {
			return err
		}
	}
	return nil
}

// refusal is an error reply of the master.
type refusal string

func (r refusal) Error() string { return "the master answered " + strconv.Quote(string(r)) }

func isRefusal(err error) bool { return errors.As(err, new(refusal)) }

func refusedWith(err error, prefixes ...string) bool {
	text, _ := errors.AsType[refusal](err)
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(string(text), prefix) })
}

func (l *link) ask(args ...string) (string, error) {
	if err := l.write(resp.AppendCommand(nil, args...)); err != nil {
		return "", err
	}
	return l.readLine()
}

// readLine skips the blank lines by which a busy master shows that it is alive.
func (l *link) readLine() (string, error) {
	for {
		raw, err := l.in.ReadSlice('\n')
		switch line := strings.TrimSpace(string(raw)); {
		case err != nil:
			return "", err
		case strings.HasPrefix(line, "-"):
			return "", refusal(line[1:])
		case line != "":
			return line, nil
		}
	}
}

func (l *link) synchronize(ctx context.Context) error {
	r, stream := l.replication, l.replication.Data.Stream
	history, offset := stream.Position()
	id, next := history.ID, offset+1
	if !stream.Active() || l.stuck != nil {
		id, next = "?", -1
	}
	request := []string{"PSYNC", id, strconv.FormatInt(next, 10)}
	if r.failoverState() == handingOver {
		request = append(request, "FAILOVER")
	}
	line, err := l.ask(request...)
	if r.answerFailover(err); err != nil {
		return err
	}
	switch words := strings.Fields(line); {
	case words[0] == "+CONTINUE" && id != "?":
		if len(words) == 2 && words[1] != id {
			stream.Branch(words[1])
			r.mailbox.PostUserMessage(stopFeeding{errRoleChanged})
		}
		r.Logger.Info("resumed from the master's backlog", "offset", offset)
		return nil
	case words[0] == "+FULLRESYNC" && len(words) == 3:
		if offset, err := strconv.ParseInt(words[2], 10, 64); err == nil && offset >= 0 {
			return l.receiveSnapshot(ctx, words[1], offset)
		}
	}
	return fmt.Errorf("the master answered PSYNC with %.80q", line)
}

// receiveSnapshot loads the snapshot beside the old data, which is served until the new is whole if there is room.
func (l *link) receiveSnapshot(ctx context.Context, id string, offset int64) error {
	r, began := l.replication, time.Now()
	l.current.Store(new(linkSyncing))
	header, err := l.readLine()
	if err != nil {
		return err
	}
	if header[0] != '$' {
		return fmt.Errorf("the master began its snapshot with %.80q", header)
	}
	old, lastSign := r.measureOldData(), began
	if err := old.makeRoom(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), error(dataError{err}))
	}
	staged, err := r.Data.Snapshots.Load(l.in, func(int64, int64) error {
		if time.Since(lastSign) > time.Second {
			lastSign = time.Now()
			_ = l.write([]byte("\n")) // A broken link fails the next read.
		}
		return cmp.Or(context.Cause(ctx), old.makeRoom(ctx))
	})
	if err != nil {
		err = fmt.Errorf("cannot load the master's snapshot: %w", err)
		if l.broken || ctx.Err() != nil {
			return err // The snapshot was cut short, and not refused by this node.
		}
		return dataError{err}
	}
	if err := cmp.Or(l.readMark(header), context.Cause(ctx)); err != nil {
		staged.Discard()
		return err
	}
	if err := r.replaceData(ctx, r.Data.Exec.NewRunner(exec.Client{}), staged, id, offset); err != nil {
		return cmp.Or(context.Cause(ctx), error(dataError{err}))
	}
	r.mailbox.PostUserMessage(stopFeeding{errRoleChanged})
	r.Logger.Info("loaded the master's snapshot", "keys", staged.Keys, "took", time.Since(began).Round(time.Millisecond))
	return nil
}

// blameSync adds why a sync was needed to why it failed. A Foreign master that hangs up
// counts as a dataError, since every further try would cost it a fork: Valkey hangs up if its data
// needs a format that this node does not announce.
func (l *link) blameSync(ctx context.Context, err error, foreign bool) error {
	if foreign && l.broken && ctx.Err() == nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		err = dataError{fmt.Errorf("the master broke off the sync, perhaps for a value that only its own version has; see its log: %w", err)}
	}
	if l.stuck != nil {
		// Only the new error decides the pause.
		return fmt.Errorf("%s; then %w", l.stuck.Error(), err)
	}
	return err
}

func (l *link) readMark(header string) error {
	mark, framed := strings.CutPrefix(header, "$EOF:")
	if !framed {
		return nil
	}
	found := make([]byte, len(mark))
	if _, err := io.ReadFull(l.in, found); err != nil {
		return err
	}
	if string(found) != mark {
		return errors.New("the master's snapshot does not end with its mark")
	}
	return nil
}
