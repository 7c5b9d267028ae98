package secure

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type issued struct {
	cert *x509.Certificate
	key  ed25519.PrivateKey
}

// issue makes a self-signed certificate if by is nil.
func issue(t *testing.T, name string, by *issued, isCA bool, usage ...x509.ExtKeyUsage) *issued {
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IsCA: isCA, BasicConstraintsValid: true, ExtKeyUsage: usage,
	}
	if by == nil {
		by = &issued{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, by.cert, public, by.key)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return &issued{cert, key}
}

type chain []*issued

// loaded returns the settings of a node that presents own and has trusted in its CA file.
func loaded(t *testing.T, own, trusted chain) *TLS {
	dir := t.TempDir()
	files := map[string][]byte{}
	for name, certs := range map[string]chain{"cert": own, "ca": trusted} {
		for _, c := range certs {
			files[name] = append(files[name], pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.cert.Raw})...)
		}
	}
	key, err := x509.MarshalPKCS8PrivateKey(own[0].key)
	require.NoError(t, err)
	files["key"] = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	s := New(func(name string) string { return filepath.Join(dir, name) })
	for _, err := range []error{s.Port.Set("1"), s.certFile.Set("cert"), s.keyFile.Set("key"), s.caFile.Set("ca"), s.Load()} {
		require.NoError(t, err)
	}
	return s
}

// handshake reports whether both ends accept the other.
func handshake(t *testing.T, server, client *tls.Config) bool {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	require.NoError(t, err)
	defer listener.Close()
	raw, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer raw.Close()
	accepted, err := listener.Accept()
	require.NoError(t, err)
	defer accepted.Close()
	served := make(chan error)
	go func() { served <- accepted.(*tls.Conn).Handshake() }()
	err = tls.Client(raw, client).Handshake()
	return <-served == nil && err == nil
}

// The outcomes are those of Valkey 9.1.
func TestChainsAreJudgedAsByValkey(t *testing.T) {
	root, alone := issue(t, "root", nil, true), issue(t, "alone", nil, false)
	middle := issue(t, "middle", root, true)
	leaf := issue(t, "leaf", middle, false)
	lenient := func(own chain, knows ...*issued) *TLS { return loaded(t, own, append(chain{root, alone}, knows...)) }
	for name, c := range map[string]struct {
		trusted chain
		peer    *TLS
		want    bool
	}{
		"the root, and a whole chain":        {chain{root}, lenient(chain{leaf, middle}), true},
		"the root, and no chain":             {chain{root}, lenient(chain{leaf}), false},
		"the root, and a completed chain":    {chain{root}, lenient(chain{leaf}, middle), true},
		"both authorities, and no chain":     {chain{root, middle}, lenient(chain{leaf}), true},
		"the intermediate, and no chain":     {chain{middle}, lenient(chain{leaf}), false},
		"the intermediate, and all the rest": {chain{middle}, lenient(chain{leaf, middle, root}), false},
		"the peer's own certificate":         {chain{leaf}, lenient(chain{leaf}), false},
		"the peer's self-signed certificate": {chain{alone}, lenient(chain{alone}), true},
	} {
		judge := loaded(t, chain{alone}, c.trusted)
		assert.Equal(t, c.want, handshake(t, judge.ForClients(), c.peer.clientConfig()), "a server with %s", name)
		assert.Equal(t, c.want, handshake(t, c.peer.ForClients(), judge.clientConfig()), "a client with %s", name)
	}
	assert.ErrorIs(t, loaded(t, chain{leaf}, chain{middle}).Doubt(), errNoRoot)

	onlyServes := lenient(chain{issue(t, "server", root, false, x509.ExtKeyUsageServerAuth)})
	assert.True(t, handshake(t, onlyServes.ForClients(), lenient(chain{alone}).clientConfig()))
	assert.False(t, handshake(t, lenient(chain{alone}).ForClients(), onlyServes.clientConfig()))
}
