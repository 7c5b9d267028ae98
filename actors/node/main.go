package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/server/process"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/actors/node/version"
	"github.com/troupekv/troupe/plugins"
)

// closeAfterPanic is how long a node gets to sync its files after a worker has panicked.
const closeAfterPanic = 5 * time.Second

// Main is the whole of a node's main function. It reads the command line, runs
// a node with the given plugins until SHUTDOWN or a signal, and exits.
func Main(set ...plugins.Plugin) {
	process.CopyArgs()
	program := filepath.Base(os.Args[0])
	if err := run(program, Options{Args: os.Args[1:], Plugins: set, environ: os.Environ()}); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", program, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(program string, options Options) error {
	n, err := assemble(options)
	defer n.Close() //nolint:staticcheck // The node is never nil, and must be closed after an error too.
	if err != nil {
		return err
	}
	if len(options.Args) > 0 {
		switch options.Args[0] {
		case "--version", "-v":
			fmt.Println(version.Line())
			return nil
		case "--help", "-h":
			fmt.Printf("Usage: %s [FILE] [--key value ...] [--check]\n\n"+
				"Flags override variables such as TROUPE_CONF_PORT, which override the configuration file.\n"+
				"--check tests the configuration and exits. The keys are:\n\n%s", program, n.config.Help())
			return nil
		}
	}
	if i := slices.Index(options.Args, "--check"); i >= 0 {
		n.options.Args = slices.Delete(slices.Clone(options.Args), i, i+1)
		return n.check()
	}
	n.surviveHangups()
	if err := n.configure(); err != nil {
		return err
	}
	if err := process.ShowArgs(n.config.RedactedArgs()); err != nil {
		n.log.Debug("the command line stays as it was given", "error", err)
	}
	if n.service.Daemonizes() && !process.IsDaemon() {
		return process.StartDaemon()
	}
	heap := n.workers.Of("node/memory")
	heap.Go("heap limit", func() { n.memory.LimitHeap(n.Done()) })
	if err := inOrder(n.output.CatchCrashes, n.open, n.takeProcess, n.join); errors.Is(err, workers.ErrStopping) {
		return n.Err()
	} else if err != nil {
		if !sharesStderr(os.Stdout) || n.output.ToFile() {
			n.stop(err) // The log must have it too.
		}
		return err
	}
	heap.Go("heap tuner", func() { n.memory.TuneHeap(n.Done()) })
	n.service.Ready()
	defer n.service.Stopping()
	err = n.Err()
	if _, panicked := errors.AsType[*workers.Panic](err); panicked {
		// The worker may have left a lock held, and a node that hangs in Close is never replaced.
		time.AfterFunc(closeAfterPanic, func() { os.Exit(1) })
	}
	return err
}

// takeProcess comes before the data is loaded, which may take long.
func (n *Node) takeProcess() error {
	n.stopOnSignals()
	n.service.Loading()
	if n.service.Daemonizes() {
		return process.ReleaseParent()
	}
	return nil
}

func sharesStderr(file *os.File) bool {
	a, errA := file.Stat()
	b, errB := os.Stderr.Stat()
	return errA == nil && errB == nil && os.SameFile(a, b)
}
