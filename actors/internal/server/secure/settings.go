// Package secure turns Redis's tls-* keys into TLS configurations for clients,
// the cluster bus and connections to other nodes.
//
// As in Redis, a peer is trusted if a configured authority signed its
// certificate, whatever names that holds: nodes know each other only by IP
// addresses, which change. Certificates can be replaced while the node runs;
// connections that are open stay open.
package secure

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/troupekv/troupe/plugins/setting"
)

// TLS holds the keys, and what was last loaded from the files that they name.
type TLS struct {
	Port                 *setting.Int
	Cluster, Replication *setting.Bool

	authClients                   *setting.Enum
	sessionCaching                *setting.Bool
	sessionSeconds                *setting.Int
	protocols                     *setting.String
	certFile, keyFile             *setting.String
	clientCertFile, clientKeyFile *setting.String
	caFile, caDir                 *setting.String

	resolve func(name string) string
	loaded  atomic.Pointer[credentials]
	// loading keeps older files from being stored after newer ones.
	loading sync.Mutex
}

// New returns the keys at their defaults. resolve finds a file by its name in a key.
func New(resolve func(name string) string) *TLS {
	path := func() *setting.String { return setting.NewString("", nil) }
	return &TLS{
		Port: setting.NewInt(0, 0, math.MaxUint16), Cluster: setting.NewBool(false), Replication: setting.NewBool(false),
		authClients:    setting.NewEnum("yes", "yes", "no", "optional"),
		sessionCaching: setting.NewBool(true), sessionSeconds: setting.NewInt(300, 0, math.MaxInt32),
		protocols: setting.NewString("", func(text string) error {
			_, _, err := parseProtocols(text)
			return err
		}),
		certFile: path(), keyFile: path(), clientCertFile: path(), clientKeyFile: path(), caFile: path(), caDir: path(),
		resolve: resolve,
	}
}

// Keys declares the settings.
func (t *TLS) Keys() []setting.Key {
	// Setting a file's key to the same name reads the file again.
	file := func(name string, value setting.Value, doc string) setting.Key {
		return setting.Key{Name: name, Value: value, Doc: doc, Apply: t.Load, AlwaysApply: true}
	}
	return []setting.Key{
		{Name: "tls-port", Value: t.Port, Immutable: true, Doc: "The port for clients that use TLS; 0 for none."},
		{Name: "tls-cluster", Value: t.Cluster, Immutable: true, Doc: "Use TLS on the cluster bus and to migrate keys. All nodes must agree."},
		{Name: "tls-replication", Value: t.Replication, Immutable: true, Doc: "Use TLS to replicate from a master."},
		{Name: "tls-protocols", Value: t.protocols, Immutable: true, Multi: true, Doc: "The versions to allow; by default TLSv1.2 and TLSv1.3."},
		{Name: "tls-auth-clients", Value: t.authClients, Apply: t.Load, Doc: "Whether clients must present a certificate. On the bus, nodes always must."},
		{Name: "tls-session-caching", Value: t.sessionCaching, Doc: "Let a client that reconnects resume its TLS session, which is quicker."},
		{Name: "tls-session-cache-timeout", Value: t.sessionSeconds, Doc: "Seconds for which a TLS session can be resumed."},
		file("tls-cert-file", t.certFile, "The node's certificate and any intermediate ones, in PEM."),
		file("tls-key-file", t.keyFile, "The private key for tls-cert-file, in PEM."),
		file("tls-client-cert-file", t.clientCertFile, "The certificate with which to connect to other nodes, if not tls-cert-file."),
		file("tls-client-key-file", t.clientKeyFile, "The private key for tls-client-cert-file."),
		file("tls-ca-cert-file", t.caFile, "The root that the certificates of clients and nodes must lead to, and any intermediates, in PEM."),
		file("tls-ca-cert-dir", t.caDir, "A directory of further authorities."),
	}
}

func parseProtocols(text string) (lowest, highest uint16, err error) {
	names := []string{"tlsv1", "tlsv1.1", "tlsv1.2", "tlsv1.3"}
	var versions []uint16
	for word := range strings.FieldsSeq(text) {
		i := slices.Index(names, strings.ToLower(word))
		if i < 0 {
			return 0, 0, fmt.Errorf("%q is not one of TLSv1, TLSv1.1, TLSv1.2 and TLSv1.3", word)
		}
		versions = append(versions, tls.VersionTLS10+uint16(i))
	}
	if len(versions) == 0 {
		return tls.VersionTLS12, tls.VersionTLS13, nil
	}
	slices.Sort(versions)
	lowest, highest = versions[0], versions[len(versions)-1]
	if int(highest-lowest) >= len(slices.Compact(versions)) {
		return 0, 0, errors.New("the versions must be consecutive")
	}
	return lowest, highest, nil
}
