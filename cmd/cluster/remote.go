package main

import (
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

// remote holds the flags of every verb that talks to a running cluster.
type remote struct {
	user, caFile, certFile, keyFile string
	tls, json                       bool
	timeout                         time.Duration
}

func declareRemote(flags *flag.FlagSet) *remote {
	r := &remote{}
	flags.BoolVar(&r.json, "json", false, "print the result as JSON")
	flags.DurationVar(&r.timeout, "timeout", time.Hour, "give up after this long")
	flags.StringVar(&r.user, "user", "", "the ACL user; the password is read from REDISCLI_AUTH")
	flags.BoolVar(&r.tls, "tls", false, "connect with TLS")
	flags.StringVar(&r.caFile, "cacert", "", "trust the authorities in this `file`; implies -tls")
	flags.StringVar(&r.certFile, "cert", "", "present the certificate in this `file`; implies -tls")
	flags.StringVar(&r.keyFile, "key", "", "the `file` with the private key for -cert")
	return r
}

func (r *remote) session(ctx context.Context, work func(context.Context, *admin.Admin) error) error {
	config, err := r.tlsConfig()
	if err != nil {
		return err
	}
	a := admin.New(admin.Dialer{User: r.user, Password: os.Getenv("REDISCLI_AUTH"), TLS: config})
	defer a.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("timed out after %s", r.timeout))
	defer cancel()
	return work(ctx, a)
}

func (r *remote) tlsConfig() (*tls.Config, error) {
	if !r.tls && r.caFile+r.certFile+r.keyFile == "" {
		return nil, nil
	}
	config := &tls.Config{}
	if r.caFile != "" {
		pem, err := os.ReadFile(r.caFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", r.caFile)
		}
	}
	if r.certFile+r.keyFile != "" {
		cert, err := tls.LoadX509KeyPair(r.certFile, r.keyFile)
		if err != nil {
			return nil, fmt.Errorf("-cert and -key: %w", err)
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return config, nil
}

func printJSON(w io.Writer, result any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
