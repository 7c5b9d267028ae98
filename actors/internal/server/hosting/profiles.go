package hosting

import (
	"cmp"
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/troupekv/troupe/plugins"
)

const longestProfile = 5 * time.Minute

// Profiles is the route of the Go runtime's profiles. isAdmin checks the request's credentials.
// Package net/http/pprof would also add them, unguarded, to any server of a program that embeds a node.
func (w *Web) Profiles(isAdmin func(client, user, password string) bool) plugins.Route {
	return plugins.Route{Pattern: "GET /debug/pprof/{name}", Handler: http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch name := r.PathValue("name"); {
		case w.Open():
			http.Error(out, "profiles are only for a node that has a password", http.StatusForbidden)
		case !isAdmin("http addr="+r.RemoteAddr, user, password):
			http.Error(out, "profiles are only for a user who may run CONFIG GET", http.StatusForbidden)
		case name == "profile":
			profileCPU(out, r)
		case pprof.Lookup(name) == nil:
			http.Error(out, "the profiles are profile, heap, allocs, goroutine and threadcreate", http.StatusNotFound)
		default:
			debug, _ := strconv.Atoi(r.FormValue("debug")) // Anything else is the binary form.
			_ = pprof.Lookup(name).WriteTo(out, debug)     // The client has left.
		}
	})}
}

func profileCPU(out http.ResponseWriter, r *http.Request) {
	length, err := time.ParseDuration(cmp.Or(r.FormValue("seconds"), "30") + "s")
	if err != nil || length <= 0 || length > longestProfile {
		http.Error(out, "seconds must be a number up to 300", http.StatusBadRequest)
		return
	}
	controller, deadline := http.NewResponseController(out), time.Now().Add(length+webTimeout)
	if err := cmp.Or(controller.SetReadDeadline(deadline), controller.SetWriteDeadline(deadline)); err != nil {
		return
	}
	if err := pprof.StartCPUProfile(out); err != nil {
		http.Error(out, err.Error(), http.StatusConflict)
		return
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(length):
	case <-r.Context().Done():
	}
}
