//go:build !wasip1

package plugins

import (
	"net/http"

	"github.com/asynkron/protoactor-go/actor"
)

// This file has what only a plugin that is compiled into the node can use.

// Spawner is the part of [Host] that runs a plugin's own actors.
type Spawner interface {
	// Spawn starts a supervised actor. After a panic it is made anew by
	// producer, following a pause that grows while the panics go on. It stops
	// with the node. Send to it through ActorSystem().Root. While 4,096 messages
	// wait, further ones are dead letters: a request fails at once, and the
	// system's EventStream gets an actor.DeadLetterEvent. The name "subscribers" is reserved.
	Spawn(name string, producer actor.Producer) (*actor.PID, error)
	ActorSystem() *actor.ActorSystem
}

// Route is an HTTP endpoint, served on http-port if that is set.
//
// Handlers run from the time when the node loads its data. They must return
// when the request's context ends, because a closing node waits for them. A
// request has 30 seconds, unless [http.ResponseController] extends them, and a
// body of at most 1 MiB.
type Route struct {
	// Pattern is as for [http.ServeMux], such as "GET /metrics".
	Pattern string
	Handler http.Handler
	// Public routes ask for no credentials. The others, on a node that has any,
	// ask by Basic authentication for those of a user who may run INFO.
	Public bool
}
