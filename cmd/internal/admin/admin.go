// Package admin inspects and reshapes a cluster through Redis's own commands.
//
// A change is first a Plan, computed from what the cluster looks like now and
// holding only the steps that are still missing. So a plan can be shown without
// being run, and an interrupted change is finished by planning it again.
package admin

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/troupekv/troupe/plugins/health"
)

// Dialer says how to reach nodes. The zero value suits an open cluster.
type Dialer struct {
	User, Password string
	TLS            *tls.Config
	Timeout        time.Duration // of one command; five seconds if zero
}

// Dial returns a client that connects on first use and never repeats a command.
func (d Dialer) Dial(addr string) *redis.Client {
	timeout := cmp.Or(d.Timeout, 5*time.Second)
	return redis.NewClient(&redis.Options{
		Addr: addr, Username: d.User, Password: d.Password, AuthEmptyPassword: true, TLSConfig: d.TLS,
		Protocol: 2, DisableIdentity: true, MaxRetries: -1, DialerRetries: 1,
		// A pool that has failed this many dials in a row stops trying for a second.
		PoolSize:    1 << 10,
		DialTimeout: timeout, ReadTimeout: timeout, ContextTimeoutEnabled: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
}

// Admin holds connections to the nodes of a cluster.
type Admin struct {
	dialer  Dialer
	mu      sync.Mutex
	clients map[string]*redis.Client
}

// New returns an Admin, which must be closed.
func New(d Dialer) *Admin {
	return &Admin{dialer: d, clients: map[string]*redis.Client{}}
}

// Close closes the connections.
func (a *Admin) Close() {
	for _, c := range a.clients {
		c.Close()
	}
}

// Client returns the connections to one node. Close closes them.
func (a *Admin) Client(addr string) *redis.Client {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.clients[addr] == nil {
		a.clients[addr] = a.dialer.Dial(addr)
	}
	return a.clients[addr]
}

// Fields parses the name:value lines of INFO and CLUSTER INFO.
func Fields(reply *redis.StringCmd) (map[string]string, error) {
	return health.ParseInfo(reply.Val()), reply.Err()
}

// A Step is one change, which has taken effect when it returns.
type Step struct {
	Action string `json:"action"` // assign, meet, replicate, move, failover, leave, stop, detach, forget or wait
	Node   string `json:"node,omitempty"`
	Target string `json:"target,omitempty"`
	Slots  Slots  `json:"slots,omitempty"`

	text string
	run  func(context.Context) error
}

func (s Step) String() string { return s.text }

// A Plan is steps to take in order. It is empty if there is nothing to do.
type Plan []Step

// Run stops at the first step that fails. It calls begin with each step's index.
func (p Plan) Run(ctx context.Context, begin func(step int)) error {
	for i, step := range p {
		begin(i)
		if err := step.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}
	return nil
}
