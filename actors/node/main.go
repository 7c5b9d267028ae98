package node

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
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
	defer n.Close()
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
	if err := n.start(); err != nil {
		if !sharesStderr(os.Stdout) || n.output.ToFile() {
			n.stop(err) // The log must have it too.
		}
		return err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	select {
	case received := <-signals:
		n.log.Info("shutting down", "signal", received.String())
		return nil
	case <-n.Done():
		return n.Err()
	}
}

func sharesStderr(file *os.File) bool {
	a, errA := file.Stat()
	b, errB := os.Stderr.Stat()
	return errA == nil && errB == nil && os.SameFile(a, b)
}
