package link

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"

	"github.com/troupekv/troupe/transport"
)

// Every node must derive the same key, so these can never change.
const (
	secretSalt   = "troupe cluster-secret v1"
	secretRounds = 10_000
)

var errWrongSecret = errors.New("the peer does not have this cluster's secret")

// A tlsLayer is one TLS session. With both the operator's certificates and a
// secret, the second runs inside the first, so a peer needs both.
type tlsLayer struct {
	name           string
	server, client *tls.Config
}

func tlsLayers(opts transport.Options) ([]tlsLayer, error) {
	layers := []tlsLayer{{"TLS", opts.ServerTLS, opts.ClientTLS}}
	if opts.Secret == "" {
		return layers, nil
	}
	config, err := secretConfig(opts.Secret)
	return append(layers, tlsLayer{"cluster secret", config, config}), err
}

func (t tlsLayer) accept(conn net.Conn) *tls.Conn {
	if t.server == nil {
		return nil
	}
	return tls.Server(conn, t.server)
}

func (t tlsLayer) dial(conn net.Conn, addr string) *tls.Conn {
	if t.client == nil {
		return nil
	}
	config := t.client.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(addr) // it was just dialled
	}
	return tls.Client(conn, config)
}

// secure wraps the socket in each layer for which begin returns a session.
func (h *Hub) secure(s *Socket, begin func(tlsLayer) *tls.Conn) error {
	layers, err := h.layers()
	if err != nil {
		return err
	}
	for _, layer := range layers {
		session := begin(layer)
		if session == nil {
			continue
		}
		if err := session.Handshake(); err != nil {
			return fmt.Errorf("%s handshake: %w", layer.name, err)
		}
		s.Conn = session
	}
	return nil
}

// secretConfig derives a key pair from the secret. Each end presents it and
// accepts no other, so TLS proves to each that the other knows the secret.
func secretConfig(secret string) (*tls.Config, error) {
	seed, err := pbkdf2.Key(sha256.New, secret, []byte(secretSalt), secretRounds, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	public := key.Public().(ed25519.PublicKey)
	template := &x509.Certificate{}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // there is no chain: the key itself is checked
		VerifyConnection: func(state tls.ConnectionState) error {
			if !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errWrongSecret
			}
			return nil
		},
	}, nil
}
