package secure

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
)

// Listener serves TLS to clients. It and the methods below need a Load with TLS on.
func (t *TLS) Listener(plain net.Listener) net.Listener {
	return tls.NewListener(plain, t.serverConfig(false))
}

// Bus returns the configurations of the bus's two ends, or nil without tls-cluster.
func (t *TLS) Bus() (server, client *tls.Config) {
	if !t.Cluster.Get() {
		return nil, nil
	}
	return t.serverConfig(true), t.clientConfig()
}

// Connect secures a connection to another node's TLS port, or closes it.
func (t *TLS) Connect(ctx context.Context, plain net.Conn) (net.Conn, error) {
	conn := tls.Client(plain, t.clientConfig())
	if err := conn.HandshakeContext(ctx); err != nil {
		plain.Close()
		return nil, fmt.Errorf("TLS handshake with %s: %w", plain.RemoteAddr(), err)
	}
	return abrupt{conn}, nil
}

// abrupt closes without TLS's farewell, which would wait for a frozen peer.
type abrupt struct{ *tls.Conn }

func (a abrupt) Close() error { return a.NetConn().Close() }

func (t *TLS) baseConfig() *tls.Config {
	lowest, highest, _ := parseProtocols(t.protocols.Get()) // checked when it was set
	// Without resumption, a replaced authority holds for every new connection.
	return &tls.Config{MinVersion: lowest, MaxVersion: highest, SessionTicketsDisabled: true}
}

func (t *TLS) serverConfig(bus bool) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		c, config := t.loaded.Load(), t.baseConfig()
		config.Certificates, config.ClientCAs, config.ClientAuth = []tls.Certificate{c.server}, c.authorities, c.clientAuth
		if bus {
			config.ClientAuth = tls.RequireAndVerifyClientCert
		}
		return config, nil
	}}
}

func (t *TLS) clientConfig() *tls.Config {
	config := t.baseConfig()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &t.loaded.Load().client, nil
	}
	config.InsecureSkipVerify, config.VerifyConnection = true, t.verifyChain
	return config
}

// verifyChain is the standard check without the comparison of host names.
func (t *TLS) verifyChain(state tls.ConnectionState) error {
	options := x509.VerifyOptions{Roots: t.loaded.Load().authorities, Intermediates: x509.NewCertPool()}
	for _, cert := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(cert)
	}
	_, err := state.PeerCertificates[0].Verify(options)
	return err
}
