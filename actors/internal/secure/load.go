package secure

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/troupekv/troupe/plugins/setting"
)

type credentials struct {
	server, client tls.Certificate
	// authorities is never nil, which would mean trusting the system's.
	authorities *x509.CertPool
	clientAuth  tls.ClientAuthType
}

// Load checks the keys and reads their files, if TLS is on. After an error the
// earlier credentials stay in use.
func (t *TLS) Load() (err error) {
	betweenNodes := t.Cluster.Get() || t.Replication.Get()
	if t.Port.Get() == 0 {
		if betweenNodes {
			return errors.New("tls-cluster and tls-replication need a tls-port")
		}
		return nil
	}
	c := &credentials{clientAuth: map[string]tls.ClientAuthType{
		"yes": tls.RequireAndVerifyClientCert, "optional": tls.VerifyClientCertIfGiven, "no": tls.NoClientCert,
	}[t.authClients.Get()]}
	if c.server, err = t.loadPair("tls", t.certFile, t.keyFile); err != nil {
		return err
	}
	if c.client = c.server; t.clientCertFile.Get()+t.clientKeyFile.Get() != "" {
		if c.client, err = t.loadPair("tls-client", t.clientCertFile, t.clientKeyFile); err != nil {
			return err
		}
	}
	if (betweenNodes || c.clientAuth != tls.NoClientCert) && t.caFile.Get()+t.caDir.Get() == "" {
		return errors.New("tls-auth-clients, tls-cluster and tls-replication need tls-ca-cert-file or tls-ca-cert-dir")
	}
	if c.authorities, err = t.loadAuthorities(); err != nil {
		return err
	}
	t.loaded.Store(c)
	return nil
}

func (t *TLS) loadPair(prefix string, cert, key *setting.String) (tls.Certificate, error) {
	keys := fmt.Sprintf("%[1]s-cert-file and %[1]s-key-file", prefix)
	if cert.Get() == "" || key.Get() == "" {
		return tls.Certificate{}, fmt.Errorf("TLS needs both %s", keys)
	}
	pair, err := tls.LoadX509KeyPair(t.resolve(cert.Get()), t.resolve(key.Get()))
	if err != nil {
		return pair, fmt.Errorf("%s: %w", keys, err)
	}
	return pair, nil
}

func (t *TLS) loadAuthorities() (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if name := t.caFile.Get(); name != "" {
		if err := addAuthorities(pool, t.resolve(name)); err != nil {
			return nil, fmt.Errorf("tls-ca-cert-file: %w", err)
		}
	}
	if name := t.caDir.Get(); name != "" {
		if err := addDirectory(pool, t.resolve(name)); err != nil {
			return nil, fmt.Errorf("tls-ca-cert-dir: %w", err)
		}
	}
	return pool, nil
}

func addAuthorities(pool *x509.CertPool, path string) error {
	pem, err := os.ReadFile(path)
	if err == nil && !pool.AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s holds no PEM certificate", path)
	}
	return err
}

// addDirectory passes over the entries that are not certificates.
func addDirectory(pool *x509.CertPool, dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	err = fmt.Errorf("%s holds no readable PEM certificate", dir)
	for _, entry := range entries {
		if addAuthorities(pool, filepath.Join(dir, entry.Name())) == nil {
			err = nil
		}
	}
	return err
}
