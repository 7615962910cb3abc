package device

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger/receipt"
)

// hostileName is valid in a key, and tries every way out of a C string.
const hostileName = `x"};*/#error/*??/\0%né1\`

type keyPair struct{ name, private, public string }

func newKey(t *testing.T, name string) keyPair {
	t.Helper()
	var seed [32]byte
	copy(seed[:], name)
	private, public, err := note.GenerateKey(rand.NewChaCha8(seed), name)
	must(t, err)
	return keyPair{name, private, public}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pinsOf(t *testing.T, lines ...string) Pins {
	t.Helper()
	trust, err := receipt.ParseTrust(strings.Join(lines, "\n"))
	must(t, err)
	return Pins{Trust: trust, Policies: [][32]byte{{1}}}
}

func TestHeaderListsPastLogsFirst(t *testing.T) {
	header, err := pinsOf(t, "log "+newKey(t, "new").public, "retired "+newKey(t, "old").public+" 12", "distrusted "+newKey(t, "lost").public).Header()
	must(t, err)
	got := regexp.MustCompile(`"(?:new|old|lost)"|SEQUESTER_LOG_\w+|C\(\d+\)`).FindAllString(string(header), -1)
	const want = `"old" SEQUESTER_LOG_RETIRED C(12) "lost" SEQUESTER_LOG_DISTRUSTED C(0) "new" SEQUESTER_LOG_ACTIVE C(0)`
	if strings.Join(got, " ") != want {
		t.Errorf("got %s", got)
	}
}

func TestNamesCannotLeaveTheirString(t *testing.T) {
	header, err := pinsOf(t, "log "+newKey(t, hostileName).public).Header()
	must(t, err)
	const want = `"x\042\175\073\052/\043error/\052\077\077/\1340\045n\303\2511\134"`
	if !strings.Contains(string(header), want) || strings.Count(string(header), "error") != 1 {
		t.Errorf("got\n%s", header)
	}
}

func TestHeaderRefusesWhatADeviceCannotCheck(t *testing.T) {
	log := "log " + newKey(t, "log").public
	for want, lines := range map[string][]string{
		"every log is distrusted": {"distrusted " + newKey(t, "log").public},
		"over 255 bytes":          {log, "witness w " + newKey(t, strings.Repeat("w", 256)).public, "quorum w"},
		"not Ed25519":             {log, "witness w " + postQuantumKey("w"), "quorum w"},
	} {
		if _, err := pinsOf(t, lines...).Header(); !problem.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEveryTrustFileFitsTheMasks(t *testing.T) {
	start := "log " + newKey(t, "log").public + "\nwitness w " + newKey(t, "w").public + "\n"
	witnesses, groups := start, start+"group g0 1 w\n"
	for i := range 32 {
		witnesses += fmt.Sprintf("witness w%d %s\n", i, newKey(t, fmt.Sprint("w", i)).public)
		groups += fmt.Sprintf("group g%d 1 g%d\n", i+1, i)
	}
	for _, text := range []string{witnesses, groups} {
		if _, err := receipt.ParseTrust(text + "quorum w"); err == nil || !strings.Contains(err.Error(), "more than 32") {
			t.Errorf("33 of a kind gave %v", err)
		}
	}
}

// postQuantumKey is an ML-DSA-44 cosigner's key of all zeros.
func postQuantumKey(name string) string {
	key := append([]byte{6}, make([]byte, 1312)...)
	id := sha256.Sum256(append([]byte(name+"\n"), key...))
	return fmt.Sprintf("%s+%x+%s", name, id[:4], base64.StdEncoding.EncodeToString(key))
}

func TestHeaderRefusesPinsThatWouldTakeNoPermit(t *testing.T) {
	log, witness := newKey(t, "log").public, newKey(t, "witness").public
	witnessed := []string{"log " + log, "witness w " + witness, "quorum w"}
	for want, lines := range map[string][]string{"no log is active": {"retired " + log + " 9"}, "has a quorum": witnessed} {
		pins := pinsOf(t, lines...)
		pins.Permits = true
		if _, err := pins.Header(); !problem.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	pins := pinsOf(t, witnessed...)
	pins.Permits, pins.WaiveQuorum = true, true
	header, err := pins.Header()
	if must(t, err); !strings.Contains(string(header), ".waive_quorum = true") || strings.Count(string(header), ".quorum = {.threshold = 1,") != 2 {
		t.Errorf("got\n%s", header)
	}
}
