// Package monitor is the service behind MONITOR. It follows commands only
// while a client watches, and a watcher that falls behind is closed.
//
// Commands of one slot are shown in the order in which they ran.
package monitor

import (
	"errors"
	"fmt"
	"time"

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// Service adds MONITOR to a node.
type Service struct{ Data *data.Plane }

// Manifest implements plugins.Plugin.
func (s Service) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "monitor", Commands: []plugins.Command{{
		Name: "monitor", Arity: 1, Flags: plugins.Admin | plugins.NoScript | plugins.Loading | plugins.Stale, Run: s.monitor,
		Summary: "Streams every command that the node runs, except those for operators.",
	}}}
}

// watcher is a session's state while it monitors.
type watcher struct {
	session clients.Conn
	unhook  func()
}

func (w watcher) Release() {
	w.unhook()
	w.session.SetFlag(clients.MonitorFlag, false)
}

func (s Service) monitor(c plugins.Call) error {
	client := clients.Of(c)
	if client == nil || client.InTransaction() {
		return errors.New("MONITOR isn't allowed for DENY BLOCKING client")
	}
	if _, watching := clients.Attached[watcher](client); !watching {
		client.SetFlag(clients.MonitorFlag, true)
		client.Attach(watcher{client, s.Data.Exec.Hooks.Starting.Add(func(run exec.Run) {
			if isShown(run) && s.Data.Exec.Refusal(exec.Loading) == nil {
				client.Push(clients.NewMessage(line(run, time.Now())))
			}
		})})
	}
	c.Reply().OK()
	return nil
}

func isShown(run exec.Run) bool {
	// In Redis, scripts have SkipMonitor only so that they can show themselves ahead of their commands.
	skipped := run.Spec.Flags&plugins.SkipMonitor != 0 && run.Spec.Categories&plugins.CategoryScripting == 0
	return !skipped && run.Spec.Flags&plugins.Admin == 0
}

func line(run exec.Run, now time.Time) []byte {
	text := fmt.Appendf(nil, "+%d.%06d [%d %s]", now.Unix(), now.Nanosecond()/1000, run.Database, origin(run))
	for i := range run.Args {
		text = resp.AppendQuoted(append(text, ' '), run.Shown(i))
	}
	return append(text, "\r\n"...)
}

func origin(run exec.Run) string {
	client, connected := run.Client.(clients.Conn)
	switch {
	case run.Invoked:
		return "lua"
	case !connected:
		return "master"
	case client.RemoteAddr().Network() == "unix":
		return "unix"
	}
	return client.RemoteAddr().String()
}
