package receipt_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/sequester/sequester/ledger/receipt"
)

// cosigner is a witness whose key is published in the plain form and in the usual one.
type cosigner struct{ private, plain, public string }

func newCosigner(t testing.TB, name string) cosigner {
	t.Helper()
	l := newLog(t, name)
	public, err := cosignature.VKeyToCosignatureV1(l.public)
	if err != nil {
		t.Fatal(err)
	}
	return cosigner{l.private, l.public, public}
}

// line returns the cosignature of the checkpoint in a receipt.
func (c cosigner) line(t testing.TB, data []byte) []byte {
	t.Helper()
	signer, err := cosignature.NewSignerForCosignatureV1(c.private)
	if err != nil {
		t.Fatal(err)
	}
	text := strings.Split(string(data), "\n\n")[1] + "\n"
	signed, err := note.Sign(&note.Note{Text: text}, signer)
	if err != nil {
		t.Fatal(err)
	}
	return signed[len(text)+1:]
}

func TestEverySubsetOfWitnessesIsJudgedByTheQuorum(t *testing.T) {
	l := newLog(t, origin)
	data := l.prove(t, approvalText, goodCheckpoint)
	names, file := []string{"a", "b", "c", "d", "e"}, "log "+l.public+"\n"
	var lines [][]byte
	for _, name := range names {
		w := newCosigner(t, "example.com/"+name)
		file += fmt.Sprintf("witness %s %s https://example.com/%s\n", name, w.public, name)
		lines = append(lines, w.line(t, data))
	}
	file += "group two 2 a b c\ngroup one any d e\ngroup both all two one\nquorum both\n"

	for subset := range 1 << len(names) {
		cosigned, inTwo := slices.Clone(data), 0
		var absent []string
		for i, name := range names {
			if subset>>i&1 == 0 {
				absent = append(absent, name)
				continue
			}
			if cosigned = append(cosigned, lines[i]...); i < 3 {
				inTwo++
			}
		}
		if inTwo < 2 || subset>>3 == 0 {
			wantNotVerified(t, cosigned, file, "no cosignature by "+strings.Join(absent, ", ")+";")
			continue
		}
		r, err := receipt.Verify(cosigned, file)
		if err != nil || !slices.Equal(r.Checkpoint.Absent, absent) || len(r.Checkpoint.Cosignatures)+len(absent) != len(names) {
			t.Errorf("without %v: got %+v, %v", absent, r, err)
		}
	}
}

func TestAnEntryOfAnyKindNeedsItsProofAndTheQuorum(t *testing.T) {
	const text = "sequester/claim/v1\n"
	l, w := newLog(t, origin), newCosigner(t, "example.com/w")
	trust, err := receipt.ParseTrust("log " + l.public + "\nwitness w " + w.public + "\nquorum w\n")
	if err != nil {
		t.Fatal(err)
	}
	alone := l.prove(t, text, goodCheckpoint)
	cosigned := slices.Concat(alone, w.line(t, alone))
	if e, err := trust.VerifyEntry(cosigned); err != nil || string(e.Data) != text || e.Index != 1 {
		t.Errorf("got %+v, %v", e, err)
	}
	if _, err := trust.Verify(cosigned); !errors.Is(err, receipt.ErrNotVerified) {
		t.Errorf("it passes for a verdict: %v", err)
	}
	refused := [][]byte{alone}
	for i := range alone {
		refused = append(refused, slices.Clone(cosigned))
		refused[i+1][i] ^= 1
	}
	for _, data := range refused {
		if e, err := trust.VerifyEntry(data); e != nil || !errors.Is(err, receipt.ErrNotVerified) {
			t.Fatalf("got %v for\n%s", err, data)
		}
	}
}

func TestAWitnessCannotStandInForTheLog(t *testing.T) {
	l, w := newLog(t, origin), newCosigner(t, origin)
	data := l.prove(t, approvalText, goodCheckpoint)
	unsigned := data[:bytes.LastIndex(data, []byte("— "))]
	for _, key := range []string{w.public, w.plain} {
		file := l.public + "\nwitness w " + key + "\nquorum w\n"
		if _, err := receipt.Verify(slices.Concat(data, w.line(t, data)), file); err != nil {
			t.Error(err)
		}
		wantNotVerified(t, slices.Concat(unsigned, w.line(t, data)), file, "names the signer")
		wantNotVerified(t, slices.Concat(data, w.line(t, l.prove(t, "other", goodCheckpoint))), file, "was changed")
	}
}

func TestRetiredAndDistrustedKeys(t *testing.T) {
	old, next := newLog(t, origin), newLog(t, "example.com/next")
	data := old.prove(t, approvalText, goodCheckpoint) // It is entry 1.
	if _, err := receipt.Verify(data, "retired "+old.public+" 2\nlog "+next.public); err != nil {
		t.Error(err)
	}
	wantNotVerified(t, data, "retired "+old.public+" 1\nlog "+next.public, "retired with 1 entries")
	wantNotVerified(t, data, "distrusted "+old.public+"\nlog "+next.public, "is distrusted")
	wantNotVerified(t, next.prove(t, approvalText, goodCheckpoint), "retired "+old.public+" 2\nlog "+next.public, "names the signer")
}

func TestTrustFileAsPeopleSaveIt(t *testing.T) {
	l, w := newLog(t, origin), newCosigner(t, "w")
	plain := "log " + l.public + "\nwitness W " + w.public + "\ngroup G any W\nquorum G\n"
	for _, text := range []string{
		plain, "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"), "# ours\n\n" + strings.ReplaceAll(plain, " ", " \t"),
		strings.NewReplacer("log ", "LOG ", "witness", "\ufeffWitness", "any", "Any").Replace(plain), strings.TrimPrefix(plain, "log "),
	} {
		trust, err := receipt.ParseTrust(text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if trust.Logs()[0].Key != l.public || trust.Witnesses()[0].Key != w.public || trust.Quorum() != "G" ||
			!reflect.DeepEqual(trust.Groups(), []receipt.Group{{Name: "G", Threshold: 1, Members: []string{"W"}}}) {
			t.Errorf("%q: got %+v", text, trust)
		}
	}
}

func TestAFlawedTrustFileIsRefusedWithItsLine(t *testing.T) {
	l, a, b := newLog(t, origin), newCosigner(t, "a"), newCosigner(t, "b")
	spell := strings.NewReplacer("LOG", l.public, "AKEY", a.public, "APLAIN", a.plain, "BKEY", b.public, ";", "\n").Replace
	many := ""
	for i := range 33 {
		many += newLog(t, fmt.Sprint(i)).public + ";"
	}
	for text, want := range map[string]string{
		"LOG;witness a AKEY":                                "no quorum",
		"LOG;quorum a;witness a AKEY":                       "line 2: no earlier line",
		"LOG;witness a AKEY;quorum a;quorum none":           "line 4: there is a second",
		"LOG;witness a AKEY;witness b APLAIN;quorum a":      "line 3: that public key is listed twice",
		"LOG;witness a LOG;quorum a":                        "line 2: that public key is listed twice",
		"LOG;witness a AKEY;witness a BKEY;quorum a":        `line 3: the name "a" is taken`,
		"LOG;witness none AKEY;quorum none":                 "is taken",
		"LOG;witness a xAKEY;quorum a":                      "line 2: the witness's key",
		"LOG;witness a AKEY BKEY;quorum a":                  "line 2: the form is",
		"LOG;witness a AKEY;group g 2 a a;quorum g":         "member twice",
		"LOG;witness a AKEY;group g 1 a;group h 1 a":        "line 4: \"a\" is a member twice",
		"LOG;witness a AKEY;group g 0 a;quorum g":           "threshold",
		"LOG;witness a AKEY;group g 2 a;quorum g":           "threshold",
		"LOG;witness a AKEY;group g any g;quorum g":         "no earlier line",
		"LOG;witness a AKEY;group g all;quorum g":           "the form is",
		"LOG;distrusted LOG":                                "line 2: the log",
		"retired LOG":                                       "retired KEY SIZE",
		"retired LOG -1":                                    "in digits",
		"log LOG 5":                                         "log KEY [URL]",
		"AKEY":                                              "a witness's key",
		"LOG;revoked LOG":                                   "line 2: a line is a key, or begins",
		"LOG;# harmless\rdistrusted LOG":                    "control character",
		"# nothing":                                         "not a whole",
		many:                                                "more than 32 logs",
		"LOG;#" + strings.Repeat("x", receipt.MaxTrustSize): "is over",
	} {
		if _, err := receipt.ParseTrust(spell(text)); !errors.Is(err, receipt.ErrBadKey) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", text, err, want)
		}
	}
	if _, err := receipt.Verify(nil, spell("witness a AKEY;quorum a")); !errors.Is(err, receipt.ErrBadKey) {
		t.Errorf("with no log: %v", err)
	}
}

func FuzzTrustFile(f *testing.F) {
	data, vkey := published(f)
	f.Add("retired " + vkey + " 9\r\nwitness a " + newCosigner(f, "a").public + " https://a\ngroup g all a\nquorum g\n")
	f.Fuzz(func(t *testing.T, text string) {
		trust, err := receipt.ParseTrust(text)
		if err != nil {
			if !errors.Is(err, receipt.ErrBadKey) || strings.ContainsFunc(err.Error(), func(r rune) bool { return r < ' ' }) {
				t.Errorf("unfit error %q", err)
			}
			return
		}
		if _, err := trust.Verify(data); err == nil && trust.Quorum() != "" {
			t.Errorf("%q has its quorum without a cosignature", text)
		}
	})
}
