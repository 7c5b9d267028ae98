package node_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/actors/node"
	"github.com/troupekv/troupe/plugins/standard"
)

// A pki is an authority and one certificate that it signed, which names no host.
type pki struct {
	ca, cert, key string
	pair          tls.Certificate
}

func newPKI(t *testing.T) pki {
	dir := t.TempDir()
	write := func(name, kind string, der []byte, err error) string {
		require.NoError(t, err)
		path := filepath.Join(dir, name)
		text := pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
		require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600))
		return path
	}
	caPublic, caKey, _ := ed25519.GenerateKey(nil)
	public, key, _ := ed25519.GenerateKey(nil)
	expiry := time.Now().Add(time.Hour)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, NotAfter: expiry, IsCA: true, BasicConstraintsValid: true}
	var p pki
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, caPublic, caKey)
	p.ca = write("ca.pem", "CERTIFICATE", der, err)
	der, err = x509.CreateCertificate(rand.Reader, &x509.Certificate{Subject: pkix.Name{CommonName: "node"}, NotAfter: expiry}, ca, public, caKey)
	p.cert = write("cert.pem", "CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(key)
	p.key = write("key.pem", "PRIVATE KEY", der, err)
	p.pair, err = tls.LoadX509KeyPair(p.cert, p.key)
	require.NoError(t, err)
	return p
}

func (p pki) flags(more ...string) []string {
	return append([]string{"--tls-cert-file", p.cert, "--tls-key-file", p.key, "--tls-ca-cert-file", p.ca}, more...)
}

func (p pki) client() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{p.pair}, InsecureSkipVerify: true}
}

type tlsNode struct {
	*node.Node
	tlsPort, busPort, httpPort string
	logFile                    string
}

// startTLS starts a node whose plain port is 0 unless the flags say "--port any".
func startTLS(t *testing.T, flags ...string) (*tlsNode, error) {
	for {
		listen := func() (net.Listener, string) {
			l, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			return l, strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
		}
		n, dir := &tlsNode{}, t.TempDir()
		options := node.Options{Plugins: standard.Plugins(), Log: io.Discard}
		options.BusListener, n.busPort = listen()
		options.HTTPListener, n.httpPort = listen()
		args := slices.Clone(flags)
		if i := slices.Index(args, "any"); i >= 0 {
			options.Listener, args[i] = listen()
		}
		var placeholder net.Listener
		placeholder, n.tlsPort = listen()
		placeholder.Close()
		n.logFile = filepath.Join(dir, "log")
		options.Args = append([]string{"--bind", "127.0.0.1", "--dir", dir, "--logfile", n.logFile, "--save", "", "--port", "0", "--tls-port", n.tlsPort}, args...)
		var err error
		if n.Node, err = node.Start(options); err == nil {
			t.Cleanup(n.Close)
		} else if strings.Contains(err.Error(), "Failed listening") {
			continue // another process took the port meanwhile
		}
		return n, err
	}
}

func mustStartTLS(t *testing.T, flags ...string) *tlsNode {
	n, err := startTLS(t, flags...)
	require.NoError(t, err)
	return n
}

func (n *tlsNode) connect(t *testing.T, config *tls.Config) *redis.Client {
	return tlsClient(t, "127.0.0.1:"+n.tlsPort, config)
}

func tlsClient(t *testing.T, addr string, config *tls.Config) *redis.Client {
	c := redis.NewClient(&redis.Options{Addr: addr, TLSConfig: config, MaxRetries: -1, DialerRetries: 1, ReadTimeout: time.Minute})
	t.Cleanup(func() { c.Close() })
	return c
}

func (n *tlsNode) awaitLog(t *testing.T, text string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		log, _ := os.ReadFile(n.logFile)
		assert.Contains(t, string(log), text)
	}, 30*time.Second, 5*time.Millisecond)
}

func TestTLSAdmitsClientsByCertificate(t *testing.T) {
	ours, theirs := newPKI(t), newPKI(t)
	n := mustStartTLS(t, ours.flags()...)
	operator := n.connect(t, ours.client())
	admits := func(config *tls.Config) bool { return n.connect(t, config).Ping(t.Context()).Err() == nil }
	for mode, want := range map[string][]bool{"yes": {true, false, false}, "optional": {true, true, false}, "no": {true, true, true}} {
		require.NoError(t, operator.ConfigSet(t.Context(), "tls-auth-clients", mode).Err())
		assert.Equal(t, want, []bool{admits(ours.client()), admits(&tls.Config{InsecureSkipVerify: true}), admits(theirs.client())}, mode)
		assert.False(t, admits(nil), "a client without TLS")
	}
}

func TestTLSSessionsResumeWhileTheirAuthorityIsTrusted(t *testing.T) {
	ours, theirs := newPKI(t), newPKI(t)
	n := mustStartTLS(t, ours.flags()...)
	operator, returning := n.connect(t, ours.client()), ours.client()
	returning.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	var resumed bool
	returning.VerifyConnection = func(state tls.ConnectionState) error {
		resumed = state.DidResume
		return nil
	}
	resumesAfter := func(key, value string) bool {
		require.NoError(t, operator.ConfigSet(t.Context(), key, value).Err())
		for range 2 {
			require.NoError(t, n.connect(t, returning).Ping(t.Context()).Err())
		}
		return resumed
	}
	assert.False(t, resumesAfter("tls-session-caching", "no"))
	assert.True(t, resumesAfter("tls-session-caching", "yes"))
	assert.False(t, resumesAfter("tls-session-cache-timeout", "0"))
	assert.True(t, resumesAfter("tls-session-cache-timeout", "300"))
	require.NoError(t, operator.ConfigSet(t.Context(), "tls-ca-cert-file", theirs.ca).Err())
	assert.Error(t, n.connect(t, returning).Ping(t.Context()).Err())
}

func TestHTTPUsesTheNodesTLS(t *testing.T) {
	p := newPKI(t)
	status := func(n *tlsNode, config *tls.Config, url string) int {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		response, err := client.Get(strings.Replace(url, "NODE", "127.0.0.1:"+n.httpPort, 1))
		if err != nil {
			return 0
		}
		response.Body.Close()
		return response.StatusCode
	}
	only := mustStartTLS(t, p.flags("--requirepass", "secret")...)
	assert.Equal(t, http.StatusOK, status(only, p.client(), "https://:secret@NODE/metrics"))
	assert.Equal(t, http.StatusUnauthorized, status(only, p.client(), "https://NODE/metrics"))
	assert.Zero(t, status(only, &tls.Config{InsecureSkipVerify: true}, "https://:secret@NODE/metrics"), "tls-auth-clients")
	assert.Equal(t, http.StatusBadRequest, status(only, nil, "http://NODE/"))
	assert.Equal(t, http.StatusBadRequest, status(only, nil, "http://:secret@NODE/metrics"))
	assert.Equal(t, http.StatusOK, status(only, nil, "http://NODE/healthz"))

	both := mustStartTLS(t, p.flags("--port", "any")...)
	assert.Equal(t, http.StatusOK, status(both, p.client(), "https://NODE/metrics"))
	assert.Equal(t, http.StatusOK, status(both, nil, "http://NODE/metrics"))
}

func TestTLSProtocols(t *testing.T) {
	p := newPKI(t)
	old := p.client()
	old.MaxVersion = tls.VersionTLS12
	assert.NoError(t, mustStartTLS(t, p.flags()...).connect(t, old).Ping(t.Context()).Err())
	assert.ErrorContains(t, mustStartTLS(t, p.flags("--tls-protocols", "tlsv1.3")...).connect(t, old).Ping(t.Context()).Err(), "protocol version")
}

func TestTLSFilesAreReadAgainByConfigSet(t *testing.T) {
	first, second := newPKI(t), newPKI(t)
	n := mustStartTLS(t, first.flags()...)
	open := n.connect(t, first.client())
	assert.ErrorContains(t, open.ConfigSet(t.Context(), "tls-key-file", second.key).Err(), "does not match")
	assert.NoError(t, n.connect(t, first.client()).Ping(t.Context()).Err())

	for from, to := range map[string]string{second.ca: first.ca, second.cert: first.cert, second.key: first.key} {
		require.NoError(t, os.Rename(from, to))
	}
	require.NoError(t, open.ConfigSet(t.Context(), "tls-cert-file", first.cert).Err())
	assert.Error(t, n.connect(t, first.client()).Ping(t.Context()).Err())
	renewed := second.client()
	renewed.VerifyConnection = func(state tls.ConnectionState) error {
		assert.Equal(t, second.pair.Certificate[0], state.PeerCertificates[0].Raw)
		return nil
	}
	assert.NoError(t, n.connect(t, renewed).Ping(t.Context()).Err())
	assert.NoError(t, open.Ping(t.Context()).Err())
}

func TestTLSMistakesStopTheStart(t *testing.T) {
	p := newPKI(t)
	for want, flags := range map[string][]string{
		"needs both tls-cert-file and tls-key-file":               {},
		"needs both tls-client-cert-file and tls-client-key-file": p.flags("--tls-client-cert-file", p.cert),
		"missing.pem: no such file":                               p.flags("--tls-key-file", "missing.pem"),
		"need tls-ca-cert-file or tls-ca-cert-dir":                p.flags("--tls-ca-cert-file", ""),
		"key.pem holds no PEM certificate":                        p.flags("--tls-ca-cert-file", p.key),
		"holds no readable PEM certificate":                       p.flags("--tls-ca-cert-dir", t.TempDir()),
		"need a tls-port":                                         p.flags("--tls-port", "0", "--tls-cluster", "yes"),
		"port and tls-port are both 0":                            {"--tls-port", "0"},
		`"SSLv3" is not one of`:                                   p.flags("--tls-protocols", "SSLv3"),
		"must be consecutive":                                     p.flags("--tls-protocols", "TLSv1.1 TLSv1.3"),
		"must not be encrypted":                                   p.flags("--tls-key-file-pass", "x"),
	} {
		_, err := startTLS(t, flags...)
		assert.ErrorContains(t, err, want)
	}
}

func TestTLSCluster(t *testing.T) {
	for _, transport := range []string{"nats", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			ours, theirs, ctx := newPKI(t), newPKI(t), t.Context()
			flags := []string{"--cluster-transport", transport, "--tls-cluster", "yes", "--tls-replication", "yes", "--tls-auth-clients", "no"}
			owner := mustStartTLS(t, ours.flags(append(flags, "--port", "any")...)...)
			other := mustStartTLS(t, ours.flags(append(flags, "--port", "any", "--tls-ca-cert-file", "", "--tls-ca-cert-dir", filepath.Dir(ours.ca))...)...)
			meetOwner := func(n *tlsNode) {
				require.NoError(t, n.connect(t, ours.client()).Do(ctx, "CLUSTER", "MEET", "127.0.0.1", owner.tlsPort, owner.busPort).Err())
			}
			ownerClient, otherClient := owner.connect(t, ours.client()), other.connect(t, ours.client())
			require.NoError(t, ownerClient.ClusterAddSlotsRange(ctx, 0, 16383).Err())
			meetOwner(other)
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				assert.EqualError(c, otherClient.Get(ctx, "foo").Err(), "MOVED 12182 127.0.0.1:"+owner.tlsPort)
			}, 30*time.Second, 5*time.Millisecond)
			assert.EqualError(t, tlsClient(t, other.Addr(), nil).Get(ctx, "foo").Err(), "MOVED 12182 "+owner.Addr())

			// It trusts the owner, but has no certificate that the owner trusts.
			meetOwner(mustStartTLS(t, theirs.flags(append(flags, "--tls-ca-cert-file", ours.ca)...)...))
			owner.awaitLog(t, "certificate signed by unknown authority")
			// It has such a certificate, but does not trust the owner.
			wary := mustStartTLS(t, ours.flags(append(flags, "--tls-ca-cert-file", theirs.ca)...)...)
			meetOwner(wary)
			wary.awaitLog(t, "certificate signed by unknown authority")
			assert.Contains(t, ownerClient.ClusterInfo(ctx).Val(), "cluster_known_nodes:2\r\n")
		})
	}
}

func TestTLSReplication(t *testing.T) {
	p, ctx := newPKI(t), t.Context()
	flags := p.flags("--tls-cluster", "yes", "--tls-replication", "yes", "--repl-diskless-sync-delay", "0")
	master, replica := mustStartTLS(t, flags...), mustStartTLS(t, flags...)
	writer, reader := master.connect(t, p.client()), replica.connect(t, p.client()).Conn()
	eventually := func(step func() error) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) { assert.NoError(c, step()) }, 30*time.Second, 5*time.Millisecond)
	}
	require.NoError(t, writer.ClusterAddSlotsRange(ctx, 0, 16383).Err())
	eventually(func() error { return writer.Set(ctx, "in the snapshot", 1, 0).Err() })
	require.NoError(t, writer.Do(ctx, "CLUSTER", "MEET", "127.0.0.1", replica.tlsPort, replica.busPort).Err())
	eventually(func() error { return reader.ClusterReplicate(ctx, master.ID()).Err() })
	require.NoError(t, reader.ReadOnly(ctx).Err())
	eventually(func() error { return reader.Get(ctx, "in the snapshot").Err() })

	eventually(func() error { return writer.Set(ctx, "in the stream", 1, 0).Err() })
	eventually(func() error { return reader.Get(ctx, "in the stream").Err() })
	assert.Contains(t, writer.Info(ctx, "replication").Val(), "port="+replica.tlsPort+",")
}

func TestChangedTLSFilesArePickedUp(t *testing.T) {
	first, second := newPKI(t), newPKI(t)
	n := mustStartTLS(t, first.flags()...)
	require.NoError(t, os.Rename(second.cert, first.cert))
	n.awaitLog(t, "goes on with the secrets and certificates that it has")
	assert.NoError(t, n.connect(t, first.client()).Ping(t.Context()).Err())

	require.NoError(t, errors.Join(os.Rename(second.ca, first.ca), os.Rename(second.key, first.key)))
	n.awaitLog(t, "loaded the changed certificates")
	dialogue.Until(t, "the new ones count", func() bool { return n.connect(t, second.client()).Ping(t.Context()).Err() == nil })
}
