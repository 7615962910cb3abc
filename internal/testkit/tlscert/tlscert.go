// Package tlscert makes certificates for a test's own servers.
package tlscert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Pair is a self-signed certificate, which is also its own CA file, and its key.
type Pair struct{ CertFile, KeyFile string }

// New makes a pair for 127.0.0.1 and for names.
func New(t testing.TB, names ...string) Pair {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(24 * time.Hour), DNSNames: names, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test"
	public, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(err)

	dir, certificate := t.TempDir(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: public})
	pair := Pair{filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")}
	must(os.WriteFile(pair.CertFile, certificate, 0o600))
	must(os.WriteFile(pair.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return pair
}

// Trusting returns a client's settings that trust one certificate.
func Trusting(t testing.TB, certFile string) *tls.Config {
	t.Helper()
	roots := x509.NewCertPool()
	if certificate, err := os.ReadFile(certFile); err != nil || !roots.AppendCertsFromPEM(certificate) {
		t.Fatalf("%s holds no certificate: %v", certFile, err)
	}
	return &tls.Config{RootCAs: roots}
}
