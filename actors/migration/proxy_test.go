package migration_test

import (
	"bytes"
	"context"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

// step is a point in a slot move or a MIGRATE, just before a message arrives.
type step struct {
	name string
	// after is text from the source. If answer is set, the message is the target's next one.
	after  string
	answer bool
	// skip is how often the text may pass within one read.
	skip int
}

var (
	beforeSnapshot = step{"snapshot", "REDIS0011", false, 0}
	beforeSync     = step{"sync", "\r\nSYNC\r\n", false, 0}
	beforeClaim    = step{"claim", "\r\nCLAIM\r\n", false, 0}
	afterClaim     = step{"claimed", "\r\nCLAIM\r\n", true, 0}
	beforeDone     = step{"done", "\r\nDONE\r\n", false, 0}

	beforeRestore = step{"restore", "RESTOREKEY", false, 0}
	afterRestore  = step{"restored", "RESTOREKEY", true, 0}
	beforeDrop    = step{"drop", "DROPKEY", false, 0}

	steps = []step{beforeSnapshot, beforeSync, beforeClaim, afterClaim, beforeDone}
)

// proxy stands before a node's client port, and holds the first move to it at one step.
type proxy struct {
	addr              string
	step              step
	reached, released chan struct{}
	release           func()
	used, dropped     atomic.Bool
	running           sync.WaitGroup
}

// holdAt has target announce the port of a new proxy, and waits until source knows.
func holdAt(t *testing.T, at step, source, target *testcluster.Node) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{addr: listener.Addr().String(), step: at, reached: make(chan struct{}), released: make(chan struct{})}
	p.release = sync.OnceFunc(func() { close(p.released) })
	p.running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(t, near, target.Addr()) })
		}
	})
	t.Cleanup(func() {
		_, _ = target.Do("CONFIG", "SET", "cluster-announce-port", 0) // It may be down.
		listener.Close()
		p.release()
		p.running.Wait()
	})
	joins := func() int { return strings.Count(target.Log(), "a replica joins the in-sync set") }
	rejoined := joins() + len(target.Replicas())
	do(t, target, "CONFIG", "SET", "cluster-announce-port", listener.Addr().(*net.TCPAddr).Port)
	for _, n := range slices.Concat(target.Replicas(), source.Replicas(), []*testcluster.Node{source}) {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			nodes, _ := n.Do("CLUSTER", "NODES")
			require.Contains(t, nodes, listener.Addr().String()+"@")
		}, patience, 5*time.Millisecond)
	}
	// The replicas follow their master to the proxy, and are out of sync meanwhile.
	require.Eventually(t, func() bool { return joins() >= rejoined }, patience, 5*time.Millisecond)
	return p
}

func (p *proxy) serve(t *testing.T, near net.Conn, addr string) {
	defer near.Close()
	far, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer far.Close()
	defer context.AfterFunc(t.Context(), func() { near.Close(); far.Close() })()
	var isMove, armed atomic.Bool
	var back sync.WaitGroup
	defer back.Wait()
	back.Go(func() {
		p.pass(near, far, func(data []byte) int {
			if armed.Swap(false) {
				return bytes.Index(data, []byte("+OK"))
			}
			return -1
		})
	})
	p.pass(far, near, func(data []byte) int {
		isMove.CompareAndSwap(false, bytes.Contains(data, []byte("\r\nIMPORT")))
		at := -1
		if parts := bytes.SplitAfterN(data, []byte(p.step.after), p.step.skip+2); len(parts) == p.step.skip+2 {
			at = len(data) - len(parts[len(parts)-1]) - len(p.step.after)
		}
		if !isMove.Load() || p.step.answer {
			armed.Store(isMove.Load() && at >= 0)
			return -1
		}
		return at
	})
}

// pass copies one direction. holdsAt finds the message to hold in what was read, or returns -1.
func (p *proxy) pass(to, from net.Conn, holdsAt func([]byte) int) {
	defer to.Close()
	for buf := make([]byte, 1<<20); ; {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		data := buf[:n]
		if at := holdsAt(data); at >= 0 && !p.used.Swap(true) {
			_, _ = to.Write(data[:at])
			data = data[at:]
			close(p.reached)
			if <-p.released; p.dropped.Load() {
				from.Close()
				return
			}
		}
		if _, err := to.Write(data); err != nil {
			return
		}
	}
}

// drop breaks the link, and loses the message that is held.
func (p *proxy) drop() {
	p.dropped.Store(true)
	p.release()
}

func (p *proxy) await(t *testing.T) {
	t.Helper()
	select {
	case <-p.reached:
	case <-time.After(patience):
		t.Fatalf("the move never reached the step %q", p.step.name)
	}
}
