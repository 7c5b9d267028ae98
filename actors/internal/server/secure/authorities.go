package secure

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

var errNoRoot = errors.New("the authorities have no self-signed root, so no certificate can be trusted; add the root to tls-ca-cert-file")

// authorities are the certificates of tls-ca-cert-file and tls-ca-cert-dir. As in
// OpenSSL, trust ends only at a self-signed one. The others complete chains, the node's own too.
type authorities struct{ roots, intermediates []*x509.Certificate }

func (a *authorities) addFile(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	err = fmt.Errorf("%s holds no PEM certificate", path)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if cert, bad := x509.ParseCertificate(block.Bytes); bad == nil {
			a.add(cert)
			err = nil
		}
	}
	return err
}

// addDirectory passes over the entries that are not certificates.
func (a *authorities) addDirectory(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	err = fmt.Errorf("%s holds no readable PEM certificate", dir)
	for _, entry := range entries {
		if a.addFile(filepath.Join(dir, entry.Name())) == nil {
			err = nil
		}
	}
	return err
}

func (a *authorities) add(cert *x509.Certificate) {
	ownKey := len(cert.AuthorityKeyId) == 0 || len(cert.SubjectKeyId) == 0 || bytes.Equal(cert.AuthorityKeyId, cert.SubjectKeyId)
	if ownKey && bytes.Equal(cert.RawIssuer, cert.RawSubject) {
		a.roots = append(a.roots, cert)
	} else {
		a.intermediates = append(a.intermediates, cert)
	}
}

// complete adds the intermediates to a certificate that came without any, for peers that know only the root.
func (a *authorities) complete(pair *tls.Certificate) {
	if len(pair.Certificate) > 1 {
		return
	}
	for last, unused := pair.Leaf, slices.Clone(a.intermediates); ; {
		i := slices.IndexFunc(unused, func(issuer *x509.Certificate) bool {
			return bytes.Equal(last.RawIssuer, issuer.RawSubject) && last.CheckSignatureFrom(issuer) == nil
		})
		if i < 0 {
			return
		}
		last = unused[i]
		pair.Certificate, unused = append(pair.Certificate, last.Raw), slices.Delete(unused, i, i+1)
	}
}

// verifier returns the standard check of a peer's chain, without the comparison of host names.
func (a *authorities) verifier(usage x509.ExtKeyUsage) func(chain []*x509.Certificate) error {
	roots, known := poolOf(a.roots), poolOf(a.intermediates)
	return func(chain []*x509.Certificate) error {
		if len(a.roots) == 0 {
			return errNoRoot
		}
		options := x509.VerifyOptions{Roots: roots, Intermediates: known.Clone(), KeyUsages: []x509.ExtKeyUsage{usage}}
		for _, cert := range chain[1:] {
			options.Intermediates.AddCert(cert)
		}
		_, err := chain[0].Verify(options)
		return err
	}
}

func poolOf(certs []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool
}
