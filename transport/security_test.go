package transport_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/transport"
)

type log struct {
	logger hclog.Logger
	lines  chan string
}

func newLog() *log {
	l := &log{lines: make(chan string, 100)}
	l.logger = hclog.New(&hclog.LoggerOptions{Output: l})
	return l
}

func (l *log) Write(p []byte) (int, error) {
	l.lines <- string(p)
	return len(p), nil
}

// withTLS returns options that trust, and present, one new certificate.
func withTLS(t *testing.T, secret string) transport.Options {
	public, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{loopback.AsSlice()}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(cert)
	config := &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		RootCAs:      pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
	}
	return transport.Options{ServerTLS: config, ClientTLS: config, Secret: secret}
}

// A tap records what crosses a listener's connections.
type tap struct {
	net.Listener
	mu   sync.Mutex
	seen []byte
}

type tapped struct {
	net.Conn
	tap *tap
}

func (t *tap) Accept() (net.Conn, error) {
	conn, err := t.Listener.Accept()
	return tapped{conn, t}, err
}

func (c tapped) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.tap.mu.Lock()
	defer c.tap.mu.Unlock()
	c.tap.seen = append(c.tap.seen, p[:n]...)
	return n, err
}

func TestSecuredLinksCarryFramesUnreadably(t *testing.T) {
	for name, opts := range map[string]transport.Options{
		"plain": {}, "secret": {Secret: "shared"}, "tls": withTLS(t, ""), "both": withTLS(t, "shared"),
	} {
		t.Run(name, func(t *testing.T) {
			on(t, func(w *world) {
				wire, tappedOpts := &tap{Listener: w.listener()}, opts
				tappedOpts.Listeners = []net.Listener{wire}
				b := w.node(tappedOpts)
				out, in := w.node(opts).connect(b)
				in.reaches(out)
				message := frame(5, 40)
				for _, class := range classes {
					out.Send(message, class)
					assert.Equal(w, 5, in.next())
				}
				b.Close()
				assert.Equal(w, name == "plain", bytes.Contains(wire.seen, message))
			}, "tcp", "nats")
		})
	}
}

func TestNodesHalfwayThroughAChangeOfSecretLink(t *testing.T) {
	secrets := func(own, other string) transport.Options {
		return transport.Options{Secrets: func() (string, string) { return own, other }}
	}
	on(t, func(w *world) {
		out, in := w.node(secrets("old", "new")).connect(w.node(secrets("new", "old")))
		in.reaches(out)
	}, "tcp", "nats")
}

func TestStrangersExchangeNoFrames(t *testing.T) {
	certified := withTLS(t, "ours")
	certifiedOnly := certified
	certifiedOnly.Secret = ""
	for name, pair := range map[string][2]transport.Options{
		"no secret":                  {{Secret: "ours"}, {}},
		"another secret":             {{Secret: "ours"}, {Secret: "theirs"}},
		"a third secret":             {{Secrets: func() (string, string) { return "old", "new" }}, {Secrets: func() (string, string) { return "theirs", "old" }}},
		"no certificate":             {certifiedOnly, {}},
		"another certificate":        {certified, withTLS(t, "ours")},
		"certificate without secret": {certified, certifiedOnly},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, func(w *world) {
				ours, theirs, log := pair[0], pair[1], newLog()
				ours.Logger = log.logger
				member, stranger := w.node(ours), w.node(theirs)

				inject := stranger.dial(member.addr)
				inject.Send(frame(1, 2256), transport.Control)
				assert.Error(w, inject.down())
				refusal := receive(w.T, log.lines)
				assert.Contains(w, refusal, "handshake")
				assert.NotContains(w, refusal, "ours")

				leak := member.dial(stranger.addr)
				leak.Send(frame(1, 2256), transport.Control)
				assert.Error(w, leak.down())

				stranger.Close()
				assert.Empty(w, member.ups)
				for _, e := range stranger.ends {
					assert.Empty(w, e.frames)
				}
			}, "tcp", "nats")
		})
	}
}

// A client that skips its own check of the server is still turned away.
func TestSecretIsCheckedByTheAcceptor(t *testing.T) {
	on(t, func(w *world) {
		log := newLog()
		member := w.node(transport.Options{Secret: "ours", Logger: log.logger})
		trusting := withTLS(t, "").ClientTLS
		trusting.InsecureSkipVerify = true
		assert.Error(w, w.node(transport.Options{ClientTLS: trusting}).dial(member.addr).down())
		assert.Contains(w, receive(w.T, log.lines), "does not have this cluster's secret")
		assert.Empty(w, member.ups)
	}, "tcp", "nats")
}
