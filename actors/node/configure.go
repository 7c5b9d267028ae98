package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"
)

// watchInterval is how often the files of secrets and certificates are looked at.
const watchInterval = time.Second

func (n *Node) configure() error {
	if err := n.readConfiguration(); err != nil {
		return err
	}
	return n.output.Configure(n.settings.dir.Resolve)
}

// readConfiguration changes nothing outside the process.
func (n *Node) readConfiguration() (err error) {
	if n.notices, err = n.config.Load(n.options.Args, n.options.environ...); err != nil {
		return err
	}
	// CONFIG GET answers an absolute path, also for the default.
	if err := n.settings.dir.Set(n.settings.dir.String()); err != nil {
		return fmt.Errorf("dir: %w", err)
	}
	if n.hasSecretFiles, err = n.config.LoadSecrets(n.settings.dir.Resolve); err != nil {
		return err
	}
	overrides, err := n.clusterwide.Open()
	n.notices, n.firstSecret = append(n.notices, overrides...), n.settings.secret.Get()
	return cmp.Or(err, n.chooseMode())
}

// check is --check. It takes no port and writes no file, so it can run beside the node.
func (n *Node) check() error {
	if err := inOrder(n.readConfiguration, n.tls.Load, n.acl.Check, n.checkBus); err != nil {
		return err
	}
	for _, notice := range n.notices {
		fmt.Println("Note:", notice)
	}
	fmt.Println("The configuration is valid.")
	return nil
}

func (n *Node) checkBus() error {
	if n.isAlone() {
		return nil
	}
	port, err := n.busPort()
	var addrs []netip.AddrPort
	for word := range strings.FieldsSeq(n.settings.bind.Get()) {
		host, optional := strings.CutPrefix(word, "-")
		ips, unknown := net.DefaultResolver.LookupNetIP(context.Background(), "ip", cmp.Or(strings.TrimSuffix(host, "*"), "0.0.0.0"))
		if unknown != nil && !optional {
			return fmt.Errorf("bind: %w", unknown)
		}
		for _, ip := range ips {
			addrs = append(addrs, netip.AddrPortFrom(ip.Unmap(), uint16(port)))
		}
	}
	return cmp.Or(err, n.checkBusIsProtected(addrs))
}

// watchFiles applies the files of secrets and certificates when they change. After an error the old values stay.
func (n *Node) watchFiles() error {
	if !n.hasSecretFiles && n.tls.Port.Get() == 0 {
		return nil
	}
	var logged string
	watchers := n.workers.Of("node/files")
	watchers.Every("watcher", watchInterval, func() {
		reloaded, err := n.tls.Reload()
		if reloaded {
			n.log.Info("loaded the changed certificates")
		}
		err = errors.Join(err, n.config.ReloadSecrets(n.settings.dir.Resolve))
		if text := fmt.Sprint(err); text != logged {
			if logged = text; err != nil {
				n.log.Warn("goes on with the secrets and certificates that it has", "error", err)
			}
		}
	})
	n.onClose(watchers.Stop)
	return nil
}
