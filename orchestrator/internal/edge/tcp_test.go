package edge

import (
	"bytes"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/tlscert"
)

func TestPeersAreCountedByWhatOneMachineHas(t *testing.T) {
	for address, want := range map[string]string{"192.0.2.1": "192.0.2.1", "::ffff:192.0.2.2": "192.0.2.2", "2001:db8:1:2:3:4:5:6": "2001:db8:1:2::/64"} {
		if got := network(&net.TCPAddr{IP: net.ParseIP(address), Port: 1}); got != want {
			t.Errorf("%s counts as %s", address, got)
		}
	}
}

func TestDaemonOnAllAddressesGoesByANameThatClientsTrust(t *testing.T) {
	for want, names := range map[string][]string{"127.0.0.1": {"*.example"}, "a.example": {"*.example", "a.example"}} {
		pair := tlscert.New(t, names...)
		c, err := loadCertificate(pair.CertFile, pair.KeyFile, nil)
		if err != nil || (hosts{certificate: c}).first() != want || (hosts{[]string{"own.example"}, c}).first() != "own.example" {
			t.Errorf("%v: %v", names, err)
		}
	}
}

func TestRenewedCertificateNeedsNoRestart(t *testing.T) {
	var log bytes.Buffer
	first, renewed := tlscert.New(t, "old.example"), tlscert.New(t, "new.example")
	l, err := ListenTCP(TCP{Address: "127.0.0.1:0", TLSCert: first.CertFile, TLSKey: first.KeyFile, Logger: slog.New(slog.NewTextHandler(&log, nil))}, DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	aMinuteAfterMoving := func(from, to, name string) {
		t.Helper()
		if err := os.Rename(from, to); err != nil {
			t.Fatal(err)
		}
		l.hosts.certificate.loaded = l.hosts.certificate.loaded.Add(-time.Minute)
		if served, err := l.tls.GetCertificate(nil); err != nil || served.Leaf.VerifyHostname(name) != nil || !l.hosts.allow(name, l.Addr()) {
			t.Errorf("the daemon does not go by %s: %v", name, err)
		}
	}
	if aMinuteAfterMoving(renewed.KeyFile, first.KeyFile, "old.example"); !strings.Contains(log.String(), "earlier one stays") {
		t.Errorf("the log has %q", log.String())
	}
	aMinuteAfterMoving(renewed.CertFile, first.CertFile, "new.example")
}
