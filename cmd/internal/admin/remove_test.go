package admin

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/transport/resp"
)

// fakeCluster runs the masters a and b, which have the slots that slots returns. a is moving some while moving says so.
func fakeCluster(t *testing.T, slots func() [2]string, moving func() bool) (addrs [2]string) {
	var listeners [2]net.Listener
	for i := range listeners {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { l.Close() })
		listeners[i], addrs[i] = l, l.Addr().String()
	}
	answer := func(self int, command string, w *resp.Writer) {
		switch {
		case command == "cluster nodes":
			flags := [2]string{"master", "master"}
			flags[self] = "myself,master"
			w.BulkString(fmt.Sprintf("a %s %s - 0 0 1 connected %s\nb %s %s - 0 0 2 connected %s\n", addrs[0], flags[0], slots()[0], addrs[1], flags[1], slots()[1]))
		case command == "cluster getslotmigrations":
			if self == 0 && moving() {
				w.Array(1)
				w.Strings("state", "snapshotting")
			} else {
				w.Array(0)
			}
		case strings.HasPrefix(command, "hello"):
			w.Error("ERR unknown command")
		default:
			w.BulkString("cluster_state:ok\r\n")
		}
	}
	for self, l := range listeners {
		go func() {
			for c, err := l.Accept(); err == nil; c, err = l.Accept() {
				go func() {
					defer c.Close()
					for in := bufio.NewReader(c); ; {
						request, err := resp.ReadReply(in)
						if err != nil {
							return
						}
						var w resp.Writer
						answer(self, strings.ToLower(strings.Join(request.Strings(), " ")), &w)
						_, _ = c.Write(w.Bytes())
					}
				}()
			}
		}()
	}
	return addrs
}

func TestRemoveWaitsForTheMoveOfAnInterruptedRun(t *testing.T) {
	var asked atomic.Int32
	addrs := fakeCluster(t, func() [2]string {
		if asked.Load() < 3 {
			return [2]string{"0-99", "100-16383"}
		}
		return [2]string{"0-49", "50-16383"}
	}, func() bool { return asked.Add(1) < 3 })
	a := New(Dialer{})
	defer a.Close()
	plan, err := a.Remove(t.Context(), addrs[1], addrs[0])
	require.NoError(t, err)
	assert.Equal(t, "0-49", plan[0].Slots.String())
}

func TestLeavingFailsIfTheClusterNoLongerRunsItself(t *testing.T) {
	addrs := fakeCluster(t, func() [2]string { return [2]string{"0-99", "100-16383"} }, nil)
	a := New(Dialer{})
	defer a.Close()
	s, leaving, err := a.locate(t.Context(), addrs[1], addrs[0])
	require.NoError(t, err)
	assert.ErrorIs(t, a.leave(t.Context(), s, leaving), errNoPlanner)
	assert.ErrorIs(t, a.arrivalStep(s, addrs[1], leaving.Node, Member{}).run(t.Context()), errNoPlanner)
}

func TestAnInterruptedStopIsNotDone(t *testing.T) {
	a := New(Dialer{})
	defer a.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	assert.ErrorIs(t, stop(ctx, a.Client(fakeCluster(t, nil, nil)[0])), context.Canceled)
}
