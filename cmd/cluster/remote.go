package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/troupekv/troupe/cmd/internal/admin"
)

// login holds the flags that say how to reach one cluster.
type login struct {
	user, caFile, certFile, keyFile string
	tls                             bool
	// variable is the one that holds the password.
	variable string
}

func declareLogin(flags *flag.FlagSet, prefix, variable string) *login {
	l := &login{variable: variable}
	flags.StringVar(&l.user, prefix+"user", "", "the ACL user; the password is read from "+variable)
	flags.BoolVar(&l.tls, prefix+"tls", false, "connect with TLS")
	flags.StringVar(&l.caFile, prefix+"cacert", "", "trust the authorities in this `file`; implies TLS")
	flags.StringVar(&l.certFile, prefix+"cert", "", "present the certificate in this `file`; implies TLS")
	flags.StringVar(&l.keyFile, prefix+"key", "", "the `file` with that certificate's private key")
	return l
}

func (l *login) connect() (*admin.Admin, error) {
	config, err := l.tlsConfig()
	return admin.New(admin.Dialer{User: l.user, Password: os.Getenv(l.variable), TLS: config}), err
}

// remote holds the flags of every verb that talks to a running cluster.
type remote struct {
	*login
	json    bool
	timeout time.Duration
}

func declareRemote(flags *flag.FlagSet, timeout time.Duration) *remote {
	r := &remote{login: declareLogin(flags, "", "REDISCLI_AUTH")}
	flags.BoolVar(&r.json, "json", false, "print the result as JSON")
	flags.DurationVar(&r.timeout, "timeout", timeout, "give up after this long; 0 means never")
	return r
}

func (r *remote) session(ctx context.Context, work func(context.Context, *admin.Admin) error) error {
	a, err := r.connect()
	if err != nil {
		return err
	}
	defer a.Close()
	if r.timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("timed out after %s", r.timeout))
		defer cancel()
	}
	return work(ctx, a)
}

func (l *login) tlsConfig() (*tls.Config, error) {
	if !l.tls && l.caFile+l.certFile+l.keyFile == "" {
		return nil, nil
	}
	config := &tls.Config{}
	if l.caFile != "" {
		pem, err := admin.ReadText(l.caFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", l.caFile)
		}
	}
	if l.certFile+l.keyFile != "" {
		cert, err := l.keyPair()
		if err != nil {
			return nil, fmt.Errorf("-cert and -key: %w", err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return config, nil
}

func (l *login) keyPair() (tls.Certificate, error) {
	cert, certErr := admin.ReadText(l.certFile)
	key, keyErr := admin.ReadText(l.keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

// conclude prints a result: with -json whatever came of the work, and otherwise as text if that succeeded.
func (r *remote) conclude(out io.Writer, result any, err error, printText func()) error {
	if r.json {
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		return cmp.Or(err, encoder.Encode(result))
	}
	if err == nil {
		printText()
	}
	return err
}
