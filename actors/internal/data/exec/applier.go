package exec

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// Source is where a runner's commands come from.
type Source uint8

const (
	fromClient Source = iota
	fromMaster
	fromFile
	fromImport
)

// The sources of an Applier. None is routed, checked against ACL, or has keys expired for it.
const (
	// FromMaster commands enter the stream as they came, in the turn that applies them.
	FromMaster = fromMaster
	// FromFile commands do not enter the stream.
	FromFile = fromFile
	// FromImport commands are writes of this master: they pass the gate and replicate.
	FromImport = fromImport
)

// ErrPartlyApplied marks the failure of a command or a transaction that had already changed something.
// After any other error of an Applier, the data is just what the commands before have made it.
var ErrPartlyApplied = errors.New("a part of it has been applied")

// Applier runs a recorded stream of commands. Nothing is skipped: a command
// that is unknown or fails stops it with an error.
type Applier struct {
	// Control, if set, is offered each command that has no key and is outside
	// a transaction, such as REPLCONF GETACK. If it returns true, the command
	// is not run, but counts as applied afterwards.
	Control func(args [][]byte) (handled bool, err error)
	// KeepsBuffers lets it keep a buffer beyond LargeBuffer of which it has applied more than half.
	// The caller must then not write to that buffer again.
	KeepsBuffers bool
	// Workers, if set, lets it apply a master's commands on different slots in parallel.
	Workers *workers.Group

	runner  *Runner
	lanes   []*lane
	parser  resp.Parser
	args    [][]byte
	batch   []Request
	replies resp.Writer
	// scanned is how much of an incomplete transaction has been searched for its EXEC.
	scanned int
	// wrote stands in for the runner's flag, which is cleared for each command.
	wrote bool
}

// NewApplier returns an applier for commands from source.
func (e *Executor) NewApplier(source Source) *Applier {
	a := &Applier{runner: e.NewRunner(Client{}), parser: resp.Parser{MaxBulk: math.MaxInt}}
	a.runner.source, a.runner.tally.Rereading = source, source == fromFile
	if source == fromMaster {
		a.Select(e.Stream.Database())
	}
	return a
}

// Database is the one in which the next command runs.
func (a *Applier) Database() int { return a.runner.Client.Database }

// Select does what a SELECT among the commands would.
func (a *Applier) Select(database int) { a.runner.Client.Database = database }

// Apply runs the whole commands and whole transactions at the start of buf,
// and returns their length. Call it again with the rest and more. After an
// error, the length is where the bad command or its transaction starts.
func (a *Applier) Apply(ctx context.Context, buf []byte) (applied int, err error) {
	a.runner.Begin()
	defer func() {
		a.runner.wrote, a.wrote = a.runner.wrote || a.wrote, false
		err = errors.Join(err, a.runner.End())
		if applied > LargeBuffer/4 {
			// Short commands would never overwrite all that points into a long one.
			a.args, a.batch = nil, nil
			a.runner.Forget()
		}
	}()
	for {
		n, err := a.applyBatch(ctx, buf[applied:], cap(buf))
		if applied += n; n == 0 || err != nil {
			return applied, err
		}
	}
}

// Announced is how long the buffer must at least grow for the command that Apply left unfinished. It may be zero.
func (a *Applier) Announced() int { return a.scanned + a.parser.Announced() }

// applyBatch applies the first commands of buf, which is part of a buffer of size bytes.
func (a *Applier) applyBatch(ctx context.Context, buf []byte, size int) (applied int, err error) {
	if a.scanned > 0 {
		return a.applyTransaction(ctx, buf)
	}
	most := BatchSize
	if a.mayShare(len(buf)) {
		most = longestStretch
	}
	a.args, a.batch = a.args[:0], a.batch[:0]
	for parsed := 0; len(a.batch) < most; {
		req, err := a.next(buf[parsed:])
		if len(a.batch) == 0 && req.Raw != nil && plugins.Is(req.Args[0], "multi") {
			a.scanned = len(req.Raw)
			return a.applyTransaction(ctx, buf)
		}
		if len(a.batch) == 0 && req.Raw == nil {
			return 0, err
		}
		if req.Raw == nil || plugins.Is(req.Args[0], "multi") {
			a.parser = resp.Parser{MaxBulk: math.MaxInt}
			break
		}
		a.batch, parsed = append(a.batch, req), parsed+len(req.Raw)
	}
	for rest := a.batch; len(rest) > 0; {
		n, some := 0, rest[:min(len(rest), BatchSize)]
		if len(rest) >= shortestStretch {
			some = rest[:max(len(a.stretchOf(rest)), BatchSize)]
		}
		n, err = a.applySome(ctx, some, buf[applied:], size)
		if applied, rest = applied+n, rest[len(some):]; err != nil {
			return applied, err
		}
	}
	return applied, nil
}

// applySome applies requests that are a stretch or no more than a batch, and with which buf begins.
func (a *Applier) applySome(ctx context.Context, requests []Request, buf []byte, size int) (applied int, err error) {
	if len(requests) >= shortestStretch {
		length := 0
		for i := range requests {
			length += len(requests[i].Raw)
		}
		if done, err := a.applyStretch(requests, buf[:length]); err != nil {
			return 0, err
		} else if done {
			return length, nil
		}
	}
	for batch := range slices.Chunk(requests, BatchSize) {
		a.runner.Prepare(batch)
		for i := range batch {
			// Not so in a transaction, which enters the stream after it has run: it may have changed a value by then.
			if a.KeepsBuffers {
				batch[i].OfferBuffer(size)
			}
			if err := a.applyCommand(ctx, &batch[i]); err != nil {
				return applied, err
			}
			applied += len(batch[i].Raw)
		}
	}
	return applied, nil
}

// next parses one command. Its Raw is nil if it is incomplete or malformed.
func (a *Applier) next(buf []byte) (Request, error) {
	if len(buf) > 0 && buf[0] != '*' {
		return Request{}, fmt.Errorf("expected a command, found the byte %q", buf[0])
	}
	first := len(a.args)
	args, n, err := a.parser.Next(buf, a.args)
	if n == 0 {
		return Request{}, err
	}
	if a.args = args; len(args) == first {
		return Request{}, errors.New("found an empty command")
	}
	return Request{Args: args[first:len(args):len(args)], Raw: buf[:n]}, nil
}

func (a *Applier) applyCommand(ctx context.Context, req *Request) error {
	r := a.runner
	if req.slot == noSlot {
		handled, err := a.skim(req.Args, &r.Client.Database)
		if !handled && a.Control != nil {
			handled, err = a.Control(req.Args)
		}
		if handled && err == nil && r.source == fromMaster {
			r.executor.Stream.SetDatabase(a.Database())
			r.executor.Stream.Append(req.Raw)
			r.wrote = true
		}
		if handled || err != nil {
			return err
		}
	}
	return a.run(ctx, req, func() *Pending { return r.Run(req, &a.replies) })
}

func (a *Applier) applyTransaction(ctx context.Context, buf []byte) (int, error) {
	for ended := false; !ended; {
		a.args = a.args[:0]
		req, err := a.next(buf[a.scanned:])
		if req.Raw == nil {
			return 0, err
		}
		a.scanned, ended = a.scanned+len(req.Raw), plugins.Is(req.Args[0], "exec")
	}
	whole := buf[:a.scanned]
	a.scanned, a.args, a.batch = 0, a.args[:0], a.batch[:0]
	database := a.Database()
	for parsed := 0; parsed < len(whole); {
		req, _ := a.next(whole[parsed:])
		parsed += len(req.Raw)
		if handled, err := a.skim(req.Args, &database); err != nil {
			return 0, err
		} else if handled {
			continue
		}
		a.runner.resolve(&req)
		req.database = database
		err := a.runner.invalid(&req)
		if err == nil && req.Spec.CheckArgs != nil {
			err = req.Spec.CheckArgs(req.Args)
		}
		if err != nil {
			return 0, a.cannotApply(&req, err)
		}
		a.batch = append(a.batch, req)
	}
	exec, queued := &a.batch[len(a.batch)-1], a.batch[1:len(a.batch)-1]
	exec.Raw = whole
	if err := a.run(ctx, exec, func() *Pending { return a.runner.Exec(exec, queued, nil, &a.replies) }); err != nil {
		return 0, err
	}
	a.Select(database)
	return len(whole), nil
}

func (a *Applier) run(ctx context.Context, req *Request, attempt func() *Pending) error {
	r := a.runner
	a.replies.Truncate(0)
	a.wrote, r.wrote = a.wrote || r.wrote, false
	for pending := attempt(); pending != nil; pending = attempt() {
		r.executor.Stream.Notify() // The wait may be for what has been applied to be committed.
		if pending.Wait(ctx, &a.replies); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	switch err := r.job.err; {
	case err == nil:
		return nil
	case r.wrote || r.broken:
		return fmt.Errorf("%w; %w", a.cannotApply(req, err), ErrPartlyApplied)
	default:
		return a.cannotApply(req, err)
	}
}

// cannotApply leaves out the arguments of an unknown command, which are users' data.
func (a *Applier) cannotApply(req *Request, err error) error {
	if req.Spec == nil && a.runner.executor.Commands.Find(req.Args[0]) == nil {
		return fmt.Errorf("unknown command %.64q", req.Args[0])
	}
	return fmt.Errorf("cannot apply %.64q: %w", req.Args[0], err)
}

// skim deals with the commands of a stream that change no data: PING, and SELECT, which sets selected.
func (a *Applier) skim(args [][]byte, selected *int) (handled bool, err error) {
	if len(args) != 2 || !plugins.Is(args[0], "select") {
		return plugins.Is(args[0], "ping"), nil
	}
	database, err := plugins.Database(args[1])
	if err != nil || database < 0 {
		return true, fmt.Errorf("the stream selects database %.20q", args[1])
	}
	if err := a.runner.mayTakeIn(database); err != nil {
		return true, fmt.Errorf("cannot apply the next command: %w", err)
	}
	*selected = database
	return true, nil
}

// mayTakeIn returns why this node cannot take another's data in a database.
func (r *Runner) mayTakeIn(database int) error {
	if err := r.executor.Slots.CheckDatabase(database); err != nil || r.source != fromImport {
		return err
	}
	return r.executor.mayStoreIn(database)
}
