package link

import (
	"cmp"
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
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

// secretLayer is the layer for a pair of secrets, whose keys are slow to derive.
type secretLayer struct {
	own, other string
	config     *tls.Config
}

func (h *Hub) layers() ([]tlsLayer, error) {
	layers, own, other := []tlsLayer{{"TLS", h.opts.ServerTLS, h.opts.ClientTLS}}, h.opts.Secret, ""
	if h.opts.Secrets != nil {
		own, other = h.opts.Secrets()
	}
	if own == "" {
		return layers, nil
	}
	known := h.secret.Load()
	if known == nil || known.own != own || known.other != other {
		config, err := secretConfig(own, cmp.Or(other, own))
		if err != nil {
			return nil, err
		}
		known = &secretLayer{own, other, config}
		h.secret.Store(known)
	}
	return append(layers, tlsLayer{"cluster secret", known.config, known.config}), nil
}

// secretConfig derives a key pair from each secret. An end presents its own, and accepts
// only those two, so TLS proves to it that the peer knows one of the secrets.
func secretConfig(own, other string) (*tls.Config, error) {
	var keys []ed25519.PrivateKey
	for _, secret := range slices.Compact([]string{own, other}) {
		seed, err := pbkdf2.Key(sha256.New, secret, []byte(secretSalt), secretRounds, ed25519.SeedSize)
		if err != nil {
			return nil, err
		}
		keys = append(keys, ed25519.NewKeyFromSeed(seed))
	}
	template := &x509.Certificate{}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, keys[0].Public(), keys[0])
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: keys[0]}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // there is no chain: the key itself is checked
		VerifyConnection: func(state tls.ConnectionState) error {
			for _, key := range keys {
				if key.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
					return nil
				}
			}
			return errWrongSecret
		},
	}, nil
}
