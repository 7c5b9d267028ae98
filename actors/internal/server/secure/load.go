package secure

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/troupekv/troupe/plugins/setting"
)

type credentials struct {
	server, client             tls.Certificate
	verifyServer, verifyClient func(chain []*x509.Certificate) error
	// stamp is that of the files, from before they were read.
	stamp      string
	rootless   bool
	clientAuth tls.ClientAuthType
}

// Load checks the keys and reads their files, if TLS is on. After an error the
// earlier credentials stay in use.
func (t *TLS) Load() (err error) {
	t.loading.Lock()
	defer t.loading.Unlock()
	betweenNodes := t.Cluster.Get() || t.Replication.Get()
	if t.Port.Get() == 0 {
		if betweenNodes {
			return errors.New("tls-cluster and tls-replication need a tls-port")
		}
		return nil
	}
	c := &credentials{stamp: t.stamp(), clientAuth: map[string]tls.ClientAuthType{
		"yes": tls.RequireAnyClientCert, "optional": tls.RequestClientCert, "no": tls.NoClientCert,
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
	trusted, err := t.loadAuthorities()
	if err != nil {
		return err
	}
	trusted.complete(&c.server)
	trusted.complete(&c.client)
	c.verifyServer, c.verifyClient = trusted.verifier(x509.ExtKeyUsageServerAuth), trusted.verifier(x509.ExtKeyUsageClientAuth)
	c.rootless = len(trusted.roots) == 0 && len(trusted.intermediates) > 0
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

func (t *TLS) loadAuthorities() (*authorities, error) {
	trusted := &authorities{}
	if name := t.caFile.Get(); name != "" {
		if err := trusted.addFile(t.resolve(name)); err != nil {
			return nil, fmt.Errorf("tls-ca-cert-file: %w", err)
		}
	}
	if name := t.caDir.Get(); name != "" {
		if err := trusted.addDirectory(t.resolve(name)); err != nil {
			return nil, fmt.Errorf("tls-ca-cert-dir: %w", err)
		}
	}
	return trusted, nil
}

// Doubt returns what is amiss with credentials that did load, or nil.
func (t *TLS) Doubt() error {
	if c := t.loaded.Load(); c != nil && c.rootless {
		return errNoRoot
	}
	return nil
}

// Reload is Load if any of the files has changed, and reports whether there are new credentials.
func (t *TLS) Reload() (reloaded bool, err error) {
	if c := t.loaded.Load(); c == nil || c.stamp == t.stamp() {
		return false, nil
	}
	err = t.Load()
	return err == nil, err
}

// stamp changes with the files. It goes by their contents, since a renewed certificate can have the size and time of the old one.
func (t *TLS) stamp() string {
	sum := sha256.New()
	for _, name := range []*setting.String{t.certFile, t.keyFile, t.clientCertFile, t.clientKeyFile, t.caFile} {
		if name.Get() != "" {
			contents, _ := os.ReadFile(t.resolve(name.Get())) // Load tells of an error.
			sum.Write(contents)
		}
	}
	// A directory may have hundreds of files, too many to read each time.
	if name := t.caDir.Get(); name != "" {
		entries, _ := os.ReadDir(t.resolve(name))
		for _, entry := range entries {
			if info, err := os.Stat(filepath.Join(t.resolve(name), entry.Name())); err == nil {
				fmt.Fprintln(sum, entry.Name(), info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return string(sum.Sum(nil))
}
