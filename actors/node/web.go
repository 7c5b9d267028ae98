package node

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/troupekv/troupe/actors/internal/server/acl"
	"github.com/troupekv/troupe/actors/internal/server/hosting"
)

func (n *Node) newWeb() *hosting.Web {
	return &hosting.Web{
		Open: n.acl.Open, Enter: n.guests.enter, Leave: n.guests.leave, Names: n.hostNames,
		Protected: func() bool {
			mode, _ := n.config.Get("protected-mode")
			return mode == "yes"
		},
		Authorize: func(client, user, password string) error {
			err := n.acl.Authorize(client, user, password, "INFO")
			if err != nil && !errors.Is(err, acl.ErrWrongPassword) {
				return hosting.ErrForbidden
			}
			return err
		},
	}
}

func (n *Node) hostNames() []string {
	machine, _ := os.Hostname() // Unknown is empty, which matches no name.
	announced, _ := n.config.Get("cluster-announce-hostname")
	return append(strings.Fields(n.settings.httpHosts.Get()), machine, announced)
}

func (n *Node) listenHTTP() (err error) {
	if n.webListeners, err = n.takeOrBind(n.options.HTTPListener, n.settings.httpPort, n.forOtherClients); err != nil {
		return fmt.Errorf("http-port: %w", err)
	}
	return nil
}

// serveHTTP comes before the data is loaded, so that health checks are answered meanwhile.
func (n *Node) serveHTTP() error {
	if len(n.webListeners) > 0 {
		// A plugin that has routes for profiles keeps them.
		_ = n.web.Add("server", n.web.Profiles(func(client, user, password string) bool {
			return n.acl.Authorize(client, user, password, "CONFIG", "GET", "*") == nil
		}))
		n.web.TLS, n.web.OnlyTLS = n.tls.ForClients(), n.settings.port.Get() == 0
		n.onClose(n.web.Serve(n.webListeners, n.log.Named("http"), n.workers.Of("node")))
	}
	return nil
}
