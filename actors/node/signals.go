package node

import (
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
)

// surviveHangups keeps the node running when its terminal or the reader of its log goes away.
func (n *Node) surviveHangups() {
	signal.Ignore(syscall.SIGPIPE)
	n.onSignals(func(os.Signal) {
		if err := n.output.Reopen(); err != nil {
			n.log.Warn("cannot reopen the log", "error", err)
		}
		n.log.Info("got SIGHUP, and goes on")
	}, syscall.SIGHUP)
}

// stopOnSignals has SIGINT and SIGTERM shut the node down. SIGINT during a shutdown does not wait for it.
func (n *Node) stopOnSignals() {
	var shuttingDown atomic.Bool
	n.onSignals(func(received os.Signal) {
		if !shuttingDown.Swap(true) {
			n.workers.Of("node").Go("shutdown", func() {
				defer shuttingDown.Store(false)
				n.shutdown.onSignal(received)
			})
		} else if received == syscall.SIGINT {
			n.stop(errors.New("interrupted during the shutdown"))
		}
	}, syscall.SIGINT, syscall.SIGTERM)
}

// onSignals calls handle for each of the signals, until the node stops.
func (n *Node) onSignals(handle func(os.Signal), signals ...os.Signal) {
	received := make(chan os.Signal, 1)
	signal.Notify(received, signals...)
	n.workers.Of("node").Go("signals", func() {
		for {
			select {
			case s := <-received:
				handle(s)
			case <-n.Done():
				return
			}
		}
	})
}
