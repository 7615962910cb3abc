package adapters

import (
	"encoding/pem"
	"os"
	"strings"

	"github.com/sequester/sequester/adapters/internal/host"
)

// rootsPath is apart from an image's own roots, whose folder has hundreds of entries.
const rootsPath = "/sequester/roots.pem"

// proxyEnv sends programs to the door for all but the sandbox's own loopback.
func proxyEnv(unproxied []string) []string {
	env := []string{"NODE_USE_ENV_PROXY=1"}
	direct := strings.Join(append([]string{"127.0.0.1", "localhost", "::1"}, unproxied...), ",")
	for _, pair := range [][2]string{{"HTTPS_PROXY", host.Door}, {"HTTP_PROXY", host.Door}, {"NO_PROXY", direct}} {
		env = append(env, pair[0]+"="+pair[1], strings.ToLower(pair[0])+"="+pair[1])
	}
	for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"} {
		env = append(env, name+"="+rootsPath)
	}
	return env
}

// roots returns the certificates that this machine trusts, which may be none.
func roots() []host.File {
	var bundle []byte
	for _, name := range []string{
		os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if content, err := os.ReadFile(name); err == nil {
			bundle = certificatesIn(content)
			break
		}
	}
	return []host.File{{Path: rootsPath, Content: bundle}}
}

// certificatesIn leaves out anything else, such as a private key.
func certificatesIn(content []byte) (bundle []byte) {
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			bundle = append(bundle, pem.EncodeToMemory(block)...)
		}
	}
	return bundle
}
