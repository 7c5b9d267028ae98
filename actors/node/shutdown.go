package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/calls"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
	"github.com/troupekv/troupe/transport/resp"
)

var (
	errShutdownAborted = errors.New("aborted by SHUTDOWN ABORT")
	errUnsafe          = errors.New("SAFE was asked for, and this node is still a master with slots")
)

// shutdown is the orderly way to stop a node, by command or by signal.
type shutdown struct {
	node                     *Node
	timeout                  *setting.Int
	onInterrupt, onTerminate *setting.String
	// abort is set while a shutdown is under way.
	abort atomic.Pointer[context.CancelCauseFunc]
}

type shutdownOptions struct{ save, noSave, now, force, safe bool }

func parseShutdownOptions(words []string) (o shutdownOptions, ok bool) {
	options := map[string]*bool{
		"save": &o.save, "nosave": &o.noSave, "now": &o.now, "force": &o.force, "safe": &o.safe,
		"failover": new(bool), // Valkey's word for a handover, which is the default here.
	}
	for _, word := range words {
		option := options[strings.ToLower(word)]
		if option == nil {
			return o, false
		}
		*option = true
	}
	return o, !o.save || !o.noSave
}

func parseSignalOptions(text string) (shutdownOptions, bool) {
	return parseShutdownOptions(slices.DeleteFunc(strings.Fields(text), func(word string) bool { return strings.EqualFold(word, "default") }))
}

func newShutdown(n *Node) *shutdown {
	valid := func(text string) error {
		if _, ok := parseSignalOptions(text); !ok {
			return errors.New("argument(s) must be default, or any of: save or nosave, now, force, safe, failover")
		}
		return nil
	}
	return &shutdown{
		node: n, timeout: setting.NewInt(10, 0, math.MaxInt32),
		onInterrupt: setting.NewString("default", valid), onTerminate: setting.NewString("default", valid),
	}
}

func (s *shutdown) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: "shutdown",
		Settings: []setting.Key{
			{Name: "shutdown-timeout", Value: s.timeout, Doc: "Seconds for which a master that is stopping waits for a replica to take over or catch up."},
			{Name: "shutdown-on-sigint", Value: s.onInterrupt, Multi: true, Doc: "The options of SHUTDOWN that SIGINT stands for."},
			{Name: "shutdown-on-sigterm", Value: s.onTerminate, Multi: true, Doc: "The options of SHUTDOWN that SIGTERM stands for."},
		},
		Commands: []plugins.Command{{
			Name: "shutdown", Syntax: "[NOSAVE | SAVE] [NOW] [FORCE] [SAFE] [FAILOVER] [ABORT]", Arity: -1, Run: s.command,
			Flags:   plugins.Admin | plugins.NoScript | plugins.Loading | plugins.Stale | plugins.NoMulti | plugins.AllowBusy,
			Summary: "Hands the shard to a replica, saves the data and stops the node.",
		}},
	}
}

func (s *shutdown) command(call plugins.Call) error {
	words := calls.Texts(call.Args()[1:])
	if len(words) == 1 && strings.EqualFold(words[0], "abort") {
		abort := s.abort.Load()
		if abort == nil {
			return errors.New("No shutdown in progress.")
		}
		(*abort)(errShutdownAborted)
		call.Reply().OK()
		return nil
	}
	options, ok := parseShutdownOptions(words)
	if !ok {
		return plugins.ErrSyntax
	}
	if busy := s.node.data.Exec.Refusal(exec.Busy); busy != nil && !options.noSave {
		return busy
	}
	return call.Defer(func(ctx context.Context, _ *resp.Writer) error {
		if s.run(options, "SHUTDOWN") != nil {
			return errors.New("Errors trying to SHUTDOWN. Check logs.")
		}
		<-ctx.Done() // Success has no reply: the connection closes.
		return nil
	})
}

func (s *shutdown) onSignal(signal os.Signal) {
	configured := s.onTerminate
	if signal == syscall.SIGINT {
		configured = s.onInterrupt
	}
	options, _ := parseSignalOptions(configured.Get())
	_ = s.run(options, "signal "+signal.String()) // It logs its failure.
}

// run stops the node, or logs why not and leaves it serving.
func (s *shutdown) run(options shutdownOptions, reason string) error {
	n := s.node
	ctx, cancel := context.WithCancelCause(n.life)
	defer cancel(nil)
	for !s.abort.CompareAndSwap(nil, &cancel) {
		// The later request wins: it may be the more urgent.
		if earlier := s.abort.Swap(nil); earlier != nil {
			(*earlier)(errors.New("replaced by a later shutdown"))
		}
	}
	defer s.abort.CompareAndSwap(&cancel, nil)
	n.log.Info("shutting down", "reason", reason)
	resumeWrites, err := s.prepare(ctx, options)
	if err != nil && (!options.force || ctx.Err() != nil) {
		resumeWrites()
		if n.joined.Load() && s.abort.Load() == &cancel { // A later shutdown has a handover of its own.
			n.control.Stay()
		}
		if !errors.Is(err, workers.ErrStopping) {
			n.log.Error("not shutting down, so that no data is lost; SHUTDOWN FORCE overrides this", "cause", err)
		}
		return err
	}
	if err != nil {
		n.log.Warn("shutting down by force", "despite", err)
	}
	n.stop(nil)
	return nil
}

// prepare leaves writes stopped, so that none is acknowledged after the last snapshot.
func (s *shutdown) prepare(ctx context.Context, options shutdownOptions) (resumeWrites func(), err error) {
	n := s.node
	save := options.save || !options.noSave && n.persistence.SavesAtExit()
	if n.data.Exec.Refusal(exec.Busy) != nil {
		// Nothing can wait for the script. Close still syncs the append-only file.
		if save {
			err = errors.New("no snapshot can be taken while a script is running")
		}
		return func() {}, cmp.Or(s.checkSafety(options), err)
	}
	patience, cancel := context.WithTimeout(ctx, time.Duration(s.timeout.Get())*time.Second)
	defer cancel()
	waits := !options.now && patience.Err() == nil && n.joined.Load()
	if waits {
		if err := n.control.Handover(patience); err != nil {
			n.log.Warn("no replica took over", "cause", err)
		}
	}
	if err := s.checkSafety(options); err != nil {
		return func() {}, err
	}
	resumeWrites = n.data.Gate.Close(commitlog.Writes)
	n.data.Gate.Drain()
	end := commitlog.Ticket{Tenure: n.data.Watermark.Tenure(), Position: n.data.Stream.Offset()}
	if want := len(n.replication.Replicas()); waits && want > 0 && !n.data.IsReplica() {
		if got := n.replication.AwaitReplicas(patience, n.data.Stream.Offset(), want, false); got < want {
			n.log.Warn("some replicas lack the last writes", "behind", want-got)
		}
	}
	if ctx.Err() != nil {
		return resumeWrites, context.Cause(ctx)
	}
	if err := n.persistence.Settle(ctx, save); err != nil {
		return resumeWrites, fmt.Errorf("the data is not on disk: %w", err)
	}
	if committed, _ := end.Outcome(); committed {
		n.sessions.AwaitHeldReplies(ctx)
	}
	return resumeWrites, nil
}

// checkSafety leaves FORCE to go on to the save, which an error here would skip.
func (s *shutdown) checkSafety(options shutdownOptions) error {
	view := s.node.data.View()
	if slots := view.Slots(view.Myself().ID); options.safe && !options.force && slots.Len() > 0 && !view.Alone() {
		return errUnsafe
	}
	return nil
}
