package lua

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
)

// queuedCall is a command of a transaction, which holds slots.
type queuedCall struct{ plugins.Call }

func (queuedCall) CanBlock() bool { return false }
func (queuedCall) Changed() bool  { return false }

func TestAKillInATransactionDoesNotWaitForAScriptThatMayWaitForIt(t *testing.T) {
	run := &slowRun{kind: kindScript}
	run.overdue.Store(true)
	list := slowRuns{runs: []*slowRun{run}}
	err := run.invoke(queuedCall{}, func() error { return list.kill(queuedCall{}, kindScript) })
	require.Equal(t, kindScript.busyError(), err)
	require.False(t, run.killed.Load())
}
