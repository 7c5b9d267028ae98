package node

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/troupekv/troupe/plugins"
)

// Main is the whole of a node's main function. It reads the command line, runs
// a node with the given plugins until SHUTDOWN or a signal, and exits.
func Main(set ...plugins.Plugin) {
	program := filepath.Base(os.Args[0])
	if err := run(program, Options{Args: os.Args[1:], Plugins: set, eager: true}); err != nil {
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
			fmt.Println("Troupe", Version)
			return nil
		case "--help", "-h":
			fmt.Printf("Usage: %s [FILE] [--key value ...]\n\nFlags override the configuration file. The keys are:\n\n%s", program, n.config.Help())
			return nil
		}
	}
	go n.memory.LimitHeap(n.Done())
	if err := n.start(); errors.Is(err, errStopped) {
		return n.Err()
	} else if err != nil {
		if !sharesStderr(os.Stdout) || n.output.ToFile() {
			n.stop(err) // The log must have it too.
		}
		return err
	}
	return n.serve()
}

// serve returns when the node has to stop. SIGINT during a shutdown does not wait for it.
func (n *Node) serve() error {
	go n.memory.TuneHeap(n.Done())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	var shuttingDown atomic.Bool
	for {
		select {
		case received := <-signals:
			if !shuttingDown.Swap(true) {
				go func() {
					defer shuttingDown.Store(false)
					n.shutdown.onSignal(received)
				}()
			} else if received == syscall.SIGINT {
				return errors.New("interrupted during the shutdown")
			}
		case <-n.Done():
			return n.Err()
		}
	}
}

func sharesStderr(file *os.File) bool {
	a, errA := file.Stat()
	b, errB := os.Stderr.Stat()
	return errA == nil && errB == nil && os.SameFile(a, b)
}
