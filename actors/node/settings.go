package node

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"github.com/troupekv/troupe/plugins/setting"
)

// settings are the keys that belong to no service.
type settings struct {
	port, httpPort, backlogSize  *setting.Int
	tcpBacklog                   *setting.Int
	databases, clusterDatabases  *setting.Int
	multipath, replicaMultipath  *setting.Bool
	bind, bindSource             *setting.String
	unixSocket, unixSocketMode   *setting.String
	httpHosts                    *setting.String
	pidFile, secret, otherSecret *setting.String
	transport                    *setting.Enum
	busProtected                 *setting.Bool
	dir                          *directory
}

func newSettings() settings {
	return settings{
		port:             setting.NewInt(6379, 0, math.MaxUint16),
		httpPort:         setting.NewInt(0, 0, math.MaxUint16),
		backlogSize:      setting.NewBytes(10<<20, 1, math.MaxInt64),
		tcpBacklog:       setting.NewInt(math.MaxUint16, 0, math.MaxInt32),
		databases:        setting.NewInt(16, 1, math.MaxInt32),
		clusterDatabases: setting.NewInt(1, 1, math.MaxInt32),
		multipath:        setting.NewBool(false),
		replicaMultipath: setting.NewBool(false),
		bind:             setting.NewString("127.0.0.1 -::1", nil),
		bindSource:       setting.NewString("", validOptionalIP),
		unixSocket:       setting.NewString("", nil),
		unixSocketMode:   setting.NewString("0", validMode),
		httpHosts:        setting.NewString("", nil),
		pidFile:          setting.NewString("", nil),
		secret:           setting.NewString("", nil),
		otherSecret:      setting.NewString("", nil),
		transport:        setting.NewEnum("nats", "nats", "tcp"),
		busProtected:     setting.NewBool(true),
		dir:              &directory{},
	}
}

func (s settings) keys(checkSecret func() error) []setting.Key {
	return []setting.Key{
		{Name: "port", Value: s.port, Immutable: true, Doc: "The port for clients without TLS; 0 for none."},
		{Name: "http-port", Value: s.httpPort, Immutable: true, Doc: "The port for the dashboard, metrics and health checks; 0 for none."},
		{Name: "http-allowed-hosts", Value: s.httpHosts, Multi: true,
			Doc: "Further host names, or patterns such as *.svc.cluster.local, under which a node without a password serves HTTP."},
		{Name: "bind", Value: s.bind, Immutable: true, Multi: true,
			Doc: "The addresses to listen on. * is every IPv4 address, ::* every IPv6 one, and a leading - marks one that may be missing."},
		{Name: "bind-source-addr", Value: s.bindSource, Immutable: true,
			Doc: "The address from which to connect to other nodes. By default it is the one IPv4 address in bind, if there is just one."},
		{Name: "tcp-backlog", Value: s.tcpBacklog, Immutable: true, Doc: "How many connections may wait to be accepted, if the system allows so many."},
		{Name: "mptcp", Value: s.multipath, Immutable: true, Doc: "Accept Multipath TCP, where the system has it."},
		{Name: "repl-mptcp", Value: s.replicaMultipath, Immutable: true, Doc: "Use Multipath TCP to replicate from a master that accepts it."},
		{Name: "unixsocket", Value: s.unixSocket, Immutable: true, Doc: "A Unix socket on which to accept clients too."},
		{Name: "unixsocketperm", Value: s.unixSocketMode, Immutable: true, Doc: "The Unix socket's permissions, in octal."},
		{Name: "dir", Value: s.dir, Immutable: true, Doc: "The directory of nodes.conf and the data files. It must exist."},
		{Name: "pidfile", Value: s.pidFile, Immutable: true, Doc: "A file that holds the process id while the node runs."},
		{Name: "databases", Value: s.databases, Immutable: true, Doc: "How many databases a standalone node has."},
		{Name: "cluster-databases", Value: s.clusterDatabases, Immutable: true, Doc: "How many databases a member of a cluster has. All members must agree."},
		{Name: "cluster-transport", Value: s.transport, Immutable: true,
			Doc: "What carries the cluster bus: nats, or tcp to join Redis and Valkey nodes. All nodes must agree."},
		{Name: "cluster-secret", Value: s.secret, Secret: true, PerNode: true, Apply: checkSecret,
			Doc: "A long random text that encrypts the bus and keeps out nodes that lack it. Only a restart sets the first, or removes it."},
		{Name: "cluster-other-secret", Value: s.otherSecret, Secret: true, PerNode: true,
			Doc: "A second secret that peers may have, while cluster-secret is being changed."},
		{Name: "cluster-bus-port-protected-mode", Value: s.busProtected, Immutable: true,
			Doc: "Refuses to start with the bus on an address other than loopback, unless it has cluster-secret or tls-cluster."},
		{Name: "repl-backlog-size", Value: s.backlogSize,
			Doc: "How much of the latest writes is kept, so that a replica that reconnects need not sync in full."},
	}
}

func validOptionalIP(text string) error {
	if _, err := netip.ParseAddr(text); text != "" && err != nil {
		return errors.New("argument must be an IP address")
	}
	return nil
}

func validMode(text string) error {
	if _, err := strconv.ParseUint(text, 8, 9); err != nil {
		return errors.New("argument must be an octal number up to 777")
	}
	return nil
}

// directory is the key dir. The process's working directory stays as it is, since other nodes may share it.
type directory struct{ path atomic.Pointer[string] }

func (d *directory) Set(text string) error {
	path, err := filepath.Abs(text)
	if err != nil {
		return err
	}
	if info, err := os.Stat(path); err != nil {
		return err
	} else if !info.IsDir() {
		return fmt.Errorf("%s is not a directory", path)
	}
	d.path.Store(&path)
	return nil
}

func (d *directory) String() string {
	if path := d.path.Load(); path != nil {
		return *path
	}
	return "."
}

// Resolve returns the place of a file that a key names.
func (d *directory) Resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(d.String(), name)
}
