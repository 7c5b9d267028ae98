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
	onSignals(func(os.Signal) {
		if err := n.output.Reopen(); err != nil {
			n.log.Warn("cannot reopen the log", "error", err)
		}
		n.log.Info("got SIGHUP, and goes on")
	}, syscall.SIGHUP)
}

// stopOnSignals has SIGINT and SIGTERM shut the node down. SIGINT during a shutdown does not wait for it.
func (n *Node) stopOnSignals() {
	var shuttingDown atomic.Bool
	onSignals(func(received os.Signal) {
		if !shuttingDown.Swap(true) {
			go func() {
				defer shuttingDown.Store(false)
				n.shutdown.onSignal(received)
			}()
		} else if received == syscall.SIGINT {
			n.stop(errors.New("interrupted during the shutdown"))
		}
	}, syscall.SIGINT, syscall.SIGTERM)
}

// onSignals calls handle for each of the signals, for as long as the process lives.
func onSignals(handle func(os.Signal), signals ...os.Signal) {
	received := make(chan os.Signal, 1)
	signal.Notify(received, signals...)
	go func() {
		for s := range received {
			handle(s)
		}
	}()
}
