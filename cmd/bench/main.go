// Command bench measures Troupe beside a real Valkey and Redis, and prints a Markdown
// table with its ratio to the better of them. It needs Linux, taskset and two cores.
//
// Servers run on one core and the client on another. They take turns in short,
// shuffled slices, of which the median counts, so that a noisy machine is as
// noisy for each. Every reply is checked.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/troupekv/troupe/cmd/bench/internal/chaos"
	"github.com/troupekv/troupe/cmd/internal/launch"
)

type options struct {
	troupe, valkey, redis string
	rows, fleets, faults  string
	keys, slices          int
	slice, soak, timeout  time.Duration
	seed                  uint64
}

func main() {
	logging.Disable() // the client library would narrate every injected fault
	var o options
	o.declare(flag.CommandLine)
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "troupe-bench:", err)
		os.Exit(1)
	}
}

func (o *options) declare(flags *flag.FlagSet) {
	flags.StringVar(&o.troupe, "troupe", launch.NodeBinary(), "Troupe's `binary`")
	flags.StringVar(&o.valkey, "valkey", "", "Valkey's `binary` (default: $TROUPE_VALKEY_SERVER, or valkey-server on PATH)")
	flags.StringVar(&o.redis, "redis", "", "Redis's `binary` (default: $TROUPE_REDIS8_SERVER, or none)")
	flags.StringVar(&o.rows, "rows", "strings,memory", "the `groups` of rows to measure, with commas between")
	flags.IntVar(&o.keys, "keys", 1_000_000, "the number of keys; other sizes scale with it")
	flags.IntVar(&o.slices, "slices", 9, "the turns that each server gets in a row")
	flags.DurationVar(&o.slice, "slice", 200*time.Millisecond, "the length of a turn")
	flags.DurationVar(&o.soak, "soak", time.Minute, "how long each server spends in shifting, and about how long in chaos")
	flags.DurationVar(&o.timeout, "timeout", 5*time.Minute, "give up on a group after this long, not counting its soak")
	flags.Uint64Var(&o.seed, "seed", 1, "picks the faults of chaos")
	flags.StringVar(&o.fleets, "fleets", strings.Join(fleetNames, ","), "the `clusters` that chaos runs: Troupe on either transport, and the others")
	flags.StringVar(&o.faults, "faults", strings.Join(chaos.Kinds(), ","), "the `kinds` of fault in chaos")
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), "Usage: troupe-bench [FLAGS]\nMeasures Troupe beside Valkey and Redis.\n\n")
		flags.PrintDefaults()
		printGroups(flags.Output())
	}
}

// run prints the table on out, row by row, and what it is busy with on progress.
func (o options) run(ctx context.Context, out, progress io.Writer) error {
	if o.keys < 1000 || o.slices < 1 || o.slice <= 0 || o.soak <= 0 {
		return errors.New("-keys must be at least 1000, and -slices, -slice and -soak above zero")
	}
	chosen, err := chooseGroups(o.rows)
	if err != nil {
		return err
	}
	if _, err := o.chaosSchedule(); err != nil {
		return err
	}
	b, err := newBench(o, out, progress)
	if err != nil {
		return err
	}
	defer b.close()
	for i, g := range chosen {
		b.status.setPrefix(fmt.Sprintf("[%d/%d] %s", i+1, len(chosen), g.name))
		b.runGroup(ctx, g)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	if b.table.failures > 0 {
		return fmt.Errorf("%d of the rows failed", b.table.failures)
	}
	return nil
}
