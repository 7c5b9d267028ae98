package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFilesMayHaveAByteOrderMark(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	cert, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	dir := t.TempDir()
	save := func(name, text string) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	marked := func(kind string, der []byte) string {
		return "\uFEFF" + string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	both := save("both.pem", marked("CERTIFICATE", cert)+marked("PRIVATE KEY", key))
	_, err = (&login{caFile: both, certFile: both, keyFile: both}).tlsConfig()
	assert.NoError(t, err)

	wide := save("manifest.json", "\xff\xfe{\x00}\x00")
	_, err = (&login{caFile: wide}).tlsConfig()
	assert.ErrorContains(t, err, "UTF-16")
	refuses(t, "UTF-16", "restore", "", dir)
}

func TestAUserWithoutAPasswordIsNotTheDefaultUser(t *testing.T) {
	t.Setenv("REDISCLI_AUTH", "")
	p := server(t, "acl setuser open on nopass ~* +@all", "acl setuser locked on >secret ~* +@all")
	refuses(t, "WRONGPASS", "backup", "-user", "locked", p.Addr, filepath.Join(t.TempDir(), "backup"))
	send(t, p, "acl setuser default -@all")
	tool(t, exitOK, "backup", "-user", "open", p.Addr, filepath.Join(t.TempDir(), "backup"))
}
