package secure

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
)

// ForClients returns the configuration for clients, or nil without tls-port. It and the methods below need a Load.
func (t *TLS) ForClients() *tls.Config {
	if t.Port.Get() == 0 {
		return nil
	}
	return t.serverConfig(false)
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
	return &tls.Config{MinVersion: lowest, MaxVersion: highest, SessionTicketsDisabled: true}
}

// serverConfig names no authorities to clients, which would then hold back a certificate that needs an intermediate.
func (t *TLS) serverConfig(bus bool) *tls.Config {
	outer := &tls.Config{}
	outer.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		c, config := t.loaded.Load(), t.baseConfig()
		config.Certificates, config.ClientAuth = []tls.Certificate{c.server}, c.clientAuth
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return nil // ClientAuth has allowed that.
			}
			return c.verifyClient(state.PeerCertificates)
		}
		if bus {
			config.ClientAuth = tls.RequireAnyClientCert
		} else if t.sessionCaching.Get() {
			t.allowResumption(config, outer)
		}
		return config, nil
	}
	return outer
}

func (t *TLS) clientConfig() *tls.Config {
	config := t.baseConfig()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &t.loaded.Load().client, nil
	}
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error { return t.loaded.Load().verifyServer(state.PeerCertificates) }
	return config
}
