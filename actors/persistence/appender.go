package persistence

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/keyspace/aof"
	"github.com/troupekv/troupe/transport/resp"
)

// appender copies the stream, byte for byte, to an incremental file. A slow
// sync does not hold up writes, and all that is written meanwhile shares the next.
//
// A failed write is tried again from where it stopped. A failed sync, or a
// dropped cursor, loses the file for good: only a rewrite repairs that.
type appender struct {
	journal *journal
	// from is where the file takes up the stream.
	from   stamp
	cursor *commitlog.Cursor
	stop   chan struct{}
	ticker *time.Ticker
	// due is set while a sync is owed that no reply waits for.
	due atomic.Bool
	// more wakes a worker when the cursor will not.
	more         chan struct{}
	awaitWorkers [2]func()

	// syncing is taken before writing, where both are needed.
	syncing sync.Mutex
	writing sync.Mutex
	// The rest is guarded by writing.
	file *aof.Writer
	// synced, written and goal are offsets of the stream, each at the end of a command
	// or transaction. goal is ahead of written inside a flush, and after a failed one.
	synced, written, goal int64
	// taken is the offset at which unwritten begins.
	taken     int64
	unwritten []byte
	// note is the part of an annotation that has yet to be written.
	note []byte
	// beginsIn is the database that the next annotation must select first, unless it is 0.
	beginsIn      int
	notedID       string
	notedAt       time.Time
	listed        bool
	lost, stalled error
}

// newAppender is called under the gate. The appender reports to nobody until list is called.
func (j *journal) newAppender(file *aof.Writer, from stamp) *appender {
	a := &appender{
		journal: j, from: from, cursor: j.openCursor(from.Offset), stop: make(chan struct{}), more: make(chan struct{}, 1),
		file: file, synced: commitlog.Nothing, written: from.Offset, goal: from.Offset, taken: from.Offset,
	}
	history, _ := j.Data.Stream.Position()
	a.beginsIn = j.Data.Stream.Database()
	a.annotate(history.ID)
	a.ticker = time.NewTicker(j.Second)
	for i := range a.awaitWorkers {
		a.awaitWorkers[i] = j.workers.Start("appender", a.work)
	}
	return a
}

// list is called once the manifest names the file.
func (a *appender) list() error {
	defer workers.Wake(a.more)
	a.flush()
	if a.sync() == nil {
		a.journal.progress.attach(a.from)
		_ = a.journal.identity.review() // It logs its failure.
	}
	a.writing.Lock()
	a.listed = true
	a.writing.Unlock()
	a.flush()
	return errors.Join(a.sync(), a.journal.identity.review())
}

// annotate has the stream's position written next. The file must end with a whole command.
func (a *appender) annotate(id string) {
	var selection []byte
	if a.beginsIn != 0 {
		selection, a.beginsIn = resp.AppendCommand(nil, foreignSelect, strconv.Itoa(a.beginsIn)), 0
	}
	a.note, a.notedID, a.notedAt = appendPosition(selection, id, a.from.at(a.written)), id, time.Now()
}

func (a *appender) isLost() bool {
	a.writing.Lock()
	defer a.writing.Unlock()
	return a.lost != nil
}

func (a *appender) close() {
	close(a.stop)
	for _, wait := range a.awaitWorkers {
		wait()
	}
	a.ticker.Stop()
	if history, end := a.journal.Data.Stream.Position(); a.writeUpTo(history.ID, end) == nil && history.ID == a.notedID {
		a.annotate(history.ID)
		_ = a.put(&a.note, len(a.note)) // Without it, a restart at worst needs a full sync.
	}
	a.report()
	_ = a.sync() // It logs its failure.
	a.cursor.Close()
	_ = a.file.Close()
}

// work is run by two goroutines, so that one can write while the other syncs or sends replies.
func (a *appender) work() {
	j, clients := a.journal, new(workers.Poller)
	defer clients.Close()
	for !a.isLost() {
		a.awaitWriters(clients)
		if idle := a.flush(); !idle {
			workers.Wake(a.more)
		}
		wanted := j.Data.Watermark.SyncWanted()
		if !wanted {
			j.progress.announce()
		}
		if wanted || a.due.Load() {
			a.syncUnlessSyncing(wanted)
			j.progress.announce()
		}
		select {
		case <-a.cursor.Ready():
		case <-a.more:
		case <-a.cursor.Dropped():
		case <-j.progress.syncWanted:
			a.due.Store(true)
		case <-a.ticker.C: // It also retries failed writes, and picks up bytes that came without a notification.
			if j.settings.syncPolicy.Get() != syncNever {
				a.due.Store(true)
			}
		case <-a.stop:
			return
		}
	}
}

// awaitWriters lets the writes that are arriving join the batch, since a sync takes as long for few as for many.
func (a *appender) awaitWriters(clients *workers.Poller) {
	const mostLooks = 4
	runtime.Gosched()
	if !a.journal.Data.Watermark.SyncWanted() {
		return
	}
	stream := a.journal.Data.Stream
	for range mostLooks {
		before := stream.Offset()
		_ = clients.Await() // If it fails, the batch is only smaller.
		runtime.Gosched()   // Sessions read their commands.
		runtime.Gosched()   // Their dispatcher, which has yielded to them too, runs those.
		if stream.Offset() == before {
			return
		}
	}
}

// syncUnlessSyncing leaves it to whoever is syncing to ask for the next sync.
func (a *appender) syncUnlessSyncing(awaited bool) {
	if !a.syncing.TryLock() {
		return
	}
	began := time.Now()
	a.due.Store(false)
	_ = a.syncAlone() // It reports its failure.
	a.syncing.Unlock()
	if awaited {
		a.journal.Data.Exec.Hooks.Delayed(exec.SyncDelay, began)
	}
	if a.due.Load() || a.isUnsynced() && a.journal.Data.Watermark.SyncWanted() {
		workers.Wake(a.more)
	}
}

func (a *appender) isUnsynced() bool {
	a.writing.Lock()
	defer a.writing.Unlock()
	return a.synced < a.written
}

// flush writes what the stream holds now, and reports whether there is no point in flushing again at once.
func (a *appender) flush() (idle bool) {
	a.writing.Lock()
	defer a.writing.Unlock()
	defer a.report()
	history, end := a.journal.Data.Stream.Position()
	if a.writeUpTo(history.ID, end) != nil {
		return true
	}
	return !a.poll()
}

// poll makes sure that unwritten holds something, if the stream has more.
func (a *appender) poll() bool {
	if len(a.unwritten) == 0 {
		var err error
		if a.unwritten, err = a.cursor.Poll(); err != nil {
			a.lose(err)
		}
	}
	return len(a.unwritten) > 0
}

// writeUpTo writes the stream as far as end, which is an offset of the history id.
func (a *appender) writeUpTo(id string, end int64) error {
	select {
	case <-a.cursor.Dropped(): // Then id and end may belong to other data.
		a.unwritten = nil
		a.poll()
	default:
	}
	if err := a.reachGoal(); err != nil || a.written >= end {
		return err
	}
	if id != a.notedID || time.Since(a.notedAt) >= a.journal.Second {
		a.annotate(id)
	}
	a.goal = end
	return a.reachGoal()
}

func (a *appender) reachGoal() error {
	if a.lost != nil {
		return a.lost
	}
	if err := a.put(&a.note, len(a.note)); err != nil {
		return err
	}
	for a.lost == nil && a.taken < a.goal && a.poll() {
		before := len(a.unwritten)
		err := a.put(&a.unwritten, int(min(int64(before), a.goal-a.taken)))
		if a.taken += int64(before - len(a.unwritten)); err != nil {
			return err
		}
	}
	if a.lost == nil {
		a.written = a.goal
	}
	return a.lost
}

// put writes up to n bytes of data, and removes from data what was written.
func (a *appender) put(data *[]byte, n int) error {
	if n == 0 {
		return nil
	}
	n, err := a.file.Write((*data)[:n])
	*data = (*data)[n:]
	a.journal.size.Add(int64(n))
	if logger := a.journal.Logger; err != nil && a.stalled == nil {
		logger.Error("cannot write to the append-only file; writes are refused until it works again", "error", err)
	} else if err == nil && a.stalled != nil {
		logger.Info("the append-only file can be written again")
	}
	a.stalled = err
	return err
}

func (a *appender) lose(err error) {
	if a.lost != nil {
		return
	}
	a.lost = err
	if !errors.Is(err, commitlog.ErrRestarted) {
		a.journal.Logger.Warn("the append-only file has to be written afresh", "reason", err)
	}
	a.journal.job.interrupt(err)
	a.journal.actor.poke()
}

func (a *appender) report() {
	switch p := &a.journal.progress; {
	case !a.listed, errors.Is(a.lost, commitlog.ErrRestarted):
	case a.lost != nil:
		p.lose(a.lost)
	default:
		p.advance(a.from, a.written, a.synced, a.stalled)
	}
}

func (a *appender) sync() error {
	defer a.journal.progress.announce()
	a.syncing.Lock()
	defer a.syncing.Unlock()
	return a.syncAlone()
}

func (a *appender) syncAlone() error {
	a.writing.Lock()
	defer a.writing.Unlock()
	defer a.report()
	if target, file := a.written, a.file; a.lost == nil && a.synced < target {
		a.writing.Unlock()
		err := file.Sync()
		a.writing.Lock()
		a.syncedUpTo(target, err)
	}
	return a.lost
}

func (a *appender) syncedUpTo(offset int64, err error) {
	if err != nil {
		a.lose(fmt.Errorf("a sync failed: %w", err))
		return
	}
	a.synced = offset
}

// switchTo cuts a snapshot, and goes on in next from exactly that offset. The
// old file is synced first, or a crash could keep later writes and lose earlier
// ones. If it fails, next is closed and the old file stays in use.
func (a *appender) switchTo(next *aof.Writer, cut func() (stamped, error)) (stamped, error) {
	defer workers.Wake(a.more)
	a.syncing.Lock()
	defer a.syncing.Unlock()
	_ = a.syncAlone()    // This leaves little for the sync that holds up writes.
	workers.Wake(a.more) // A worker sends the replies that it has settled.
	a.writing.Lock()
	defer a.writing.Unlock()
	defer a.report()
	snapshot, err := cut()
	if err != nil {
		return stamped{}, errors.Join(err, next.Close())
	}
	if err = a.writeUpTo(snapshot.History.ID, snapshot.Offset); err == nil && a.synced < a.written {
		a.syncedUpTo(a.written, a.file.Sync())
		err = a.lost
	}
	if err != nil {
		snapshot.Close()
		return stamped{}, errors.Join(err, next.Close())
	}
	_ = a.file.Close() // It is synced.
	a.file, a.notedID, a.beginsIn = next, "", snapshot.Database
	return snapshot, nil
}
