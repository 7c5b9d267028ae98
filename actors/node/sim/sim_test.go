package sim

import (
	"bytes"
	"flag"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	firstSeed = flag.Uint64("sim.first", 1, "the first seed to run")
	seedCount = flag.Uint64("sim.seeds", usualSeeds, "how many seeds to run")
	replay    = flag.Bool("sim.trace", false, "print the trace of the first seed, and run no other")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // runs make much garbage and keep little
	os.Exit(m.Run())
}

func TestSeeds(t *testing.T) { runSeeds(t, Options{}) }

func TestSeedsWithAMovingSlot(t *testing.T) { runSeeds(t, Options{Moves: true}) }

func TestSeedsOfAStandaloneShard(t *testing.T) { runSeeds(t, Options{Standalone: true}) }

func TestSeedsOfAClusterThatRunsItself(t *testing.T) { runSeeds(t, Options{Planned: true}) }

func runSeeds(t *testing.T, options Options) {
	if *replay {
		options.Seed, options.Trace = *firstSeed, os.Stdout
		_, err := Run(options)
		require.NoError(t, err)
		return
	}
	var total Report
	count := *seedCount
	if options.Planned && count == usualSeeds {
		count /= 5 // Its runs take that much longer.
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		options.Seed = seed
		report, err := Run(options)
		if err != nil {
			t.Errorf("%v\nreplay: go test ./actors/node/sim -run '%s$' -sim.trace -sim.first %d", err, t.Name(), seed)
		}
		total.Faults += report.Faults
		total.Elections += report.Elections
		total.Packets += report.Packets
		total.Writes += report.Writes
		total.Reads += report.Reads
		total.Moves += report.Moves
		total.Excuses += report.Excuses
		total.Convergence = max(total.Convergence, report.Convergence)
	}
	t.Logf("%d seeds: %d faults, %d elections won, %d packets, %d slots moved with their data, %d writes and %d reads answered, %d losses of every in-sync copy; slowest convergence %v",
		count, total.Faults, total.Elections, total.Packets, total.Moves, total.Writes, total.Reads, total.Excuses, total.Convergence.Round(time.Millisecond))
}

func TestSeedsThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{101, 256, 405, 952, 3376, 12098, 12820, 17651, 20615, 61897, 91520, 104436, 109497, 137234, 147010, 192580} {
		_, err := Run(Options{Seed: seed})
		require.NoError(t, err)
	}
}

func TestSeedsWithAMovingSlotThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{155, 175, 395, 685, 709, 1235, 1249, 2050, 2899, 4135, 6389, 17312, 19520} {
		_, err := Run(Options{Seed: seed, Moves: true})
		require.NoError(t, err)
	}
}

func TestSeedsOfAClusterThatRunsItselfThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{17, 39, 50, 14632, 15278, 36539, 37015, 37758, 40088, 82223, 203897, 211943, 215784, 240240, 257393} {
		_, err := Run(Options{Seed: seed, Planned: true})
		require.NoError(t, err)
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(3) {
		var first, second bytes.Buffer
		report, _ := Run(Options{Seed: seed, Trace: &first})
		again, _ := Run(Options{Seed: seed, Trace: &second})
		untraced, _ := Run(Options{Seed: seed})
		require.Contains(t, first.String(), "met a node")
		require.Equal(t, first.String(), second.String())
		require.Equal(t, report, again)
		require.Equal(t, report, untraced)
	}
}
