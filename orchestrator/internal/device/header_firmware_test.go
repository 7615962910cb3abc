//go:build firmware

package device

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

// receiptFrom returns the receipt of a log whose one entry is a valid statement.
func receiptFrom(t *testing.T, log keyPair, witnesses []keyPair) []byte {
	sample, err := os.ReadFile("../../../ledger/receipt/testdata/receipt.tlog-proof")
	must(t, err)
	extra := strings.Split(string(sample), "\n")[1]
	statement, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(extra, "extra "))
	must(t, err)
	root := sha256.Sum256(append([]byte{0}, statement...))

	signer, err := note.NewSigner(log.private)
	must(t, err)
	signers := []note.Signer{signer}
	for _, witness := range witnesses {
		cosigner, err := cosignature.NewSignerForCosignatureV1(witness.private)
		must(t, err)
		signers = append(signers, cosigner)
	}
	checkpoint, err := note.Sign(&note.Note{Text: log.name + "\n1\n" + base64.StdEncoding.EncodeToString(root[:]) + "\n"}, signers...)
	must(t, err)
	return fmt.Appendf(nil, "c2sp.org/tlog-proof@v1\n%s\nindex 0\n\n%s", extra, checkpoint)
}

func resultsInC(t *testing.T, pins Pins, receipts [][]byte) []string {
	const firmware = "../../../firmware"
	dir := t.TempDir()
	header, err := pins.Header()
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "sequester_pins.h"), header, 0o600))
	sources, err := filepath.Glob(firmware + "/src/*.c")
	must(t, err)
	program := filepath.Join(dir, "verify")
	flags := []string{"-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I" + dir, "-I" + firmware + "/include", "-o", program}
	if out, err := exec.Command("cc", slices.Concat(flags, sources, []string{"testdata/verify.c", "-lsodium"})...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var paths []string
	for i, data := range receipts {
		paths = append(paths, filepath.Join(dir, fmt.Sprint(i)))
		must(t, os.WriteFile(paths[i], data, 0o600))
	}
	out, err := exec.Command(program, paths...).Output()
	must(t, err)
	return strings.Fields(string(out))
}

func TestFirmwareHeaderMeansWhatTheTrustFileMeans(t *testing.T) {
	logs := []keyPair{newKey(t, hostileName), newKey(t, "retired"), newKey(t, "distrusted"), newKey(t, "stranger")}
	witnesses := []keyPair{newKey(t, "a"), newKey(t, "b"), newKey(t, "c"), newKey(t, "d"+hostileName)}
	lines := []string{"log " + logs[0].public, "retired " + logs[1].public + " 1", "distrusted " + logs[2].public}
	for i, witness := range witnesses {
		key, err := cosignature.VKeyToCosignatureV1(witness.public)
		must(t, err)
		if i == 0 {
			key = witness.public
		}
		lines = append(lines, fmt.Sprintf("witness w%d %s", i, key))
	}
	lines = append(lines, "group most 2 w0 w1 w2", "group top all w3 most")

	var receipts [][]byte
	for _, log := range logs {
		for subset := range 1 << len(witnesses) {
			var present []keyPair
			for i, witness := range witnesses {
				if subset>>i&1 == 1 {
					present = append(present, witness)
				}
			}
			receipts = append(receipts, receiptFrom(t, log, present))
		}
	}
	// Two logs count, each with so many of the 16 subsets of witnesses.
	for quorum, subsets := range map[string]int{"top": 4, "most": 8, "w2": 8, "none": 16} {
		pins, accepted := pinsOf(t, append(lines, "quorum "+quorum)...), 0
		for i, result := range resultsInC(t, pins, receipts) {
			if _, err := pins.Trust.Verify(receipts[i]); (err == nil) != (result == "ok") {
				t.Errorf("quorum %s: C says %s and Go %v of\n%s", quorum, result, err, receipts[i])
			} else if err == nil {
				accepted++
			}
		}
		if accepted != 2*subsets {
			t.Errorf("quorum %s: %d accepted, want %d", quorum, accepted, 2*subsets)
		}
	}
}
