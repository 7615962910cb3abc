package assignment

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/packets"
)

var sample = strings.NewReplacer(`"O"`, `"`+strings.Repeat("0a", 20)+`"`, `"D"`, `"`+strings.Repeat("d", 64)+`"`).Replace(`{
  "format": "sequester/assignment/v1",
  "repository": "example.com/a/b",
  "lineage": "pr-1",
  "generation": 2,
  "expires": "2030-01-31T12:00:00Z",
  "commit": "O",
  "tree": "O",
  "base": "O",
  "content": "D",
  "packet": "D",
  "policy": "D",
  "accounts": [
    "anthropic"
  ],
  "paths": [
    "src/"
  ],
  "receipt_folder": "/srv/receipts",
  "earlier": "none",
  "receipts": []
}
`)

func mustParse(t *testing.T, text string) *Assignment {
	t.Helper()
	a, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestSavingAnAssignmentAnewKeepsItsDigest(t *testing.T) {
	a := mustParse(t, sample)
	if string(a.Encode()) != sample {
		t.Fatalf("the normal form is\n%s", a.Encode())
	}
	for _, text := range []string{
		"\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n"), strings.Join(strings.Fields(sample), ""),
		strings.NewReplacer(`"commit"`, `"Commit"`, "0a", "0A", "anthropic", "Anthropic").Replace(sample),
		strings.Replace(sample, "12:00:00Z", "13:00:00.5+01:00", 1),
	} {
		if mustParse(t, text).Digest() != a.Digest() {
			t.Errorf("another digest for %q", text)
		}
	}
	if got := mustParse(t, strings.Replace(sample, "{", `{"submitter": "Token: CI",`, 1)).Submitter; got != "token:ci" {
		t.Errorf("the submitter is %q", got)
	}
	if mustParse(t, strings.Replace(sample, "src/", "lib/", 1)).Digest() == a.Digest() {
		t.Error("other paths have the same digest")
	}
}

func TestMalformedAssignmentIsRefusedWithItsCause(t *testing.T) {
	with := func(old, changed string) string { return strings.Replace(sample, old, changed, 1) }
	for text, want := range map[string]string{
		"":                                     "line 1",
		"[]":                                   "not a JSON object",
		sample + "{}":                          "line 23",
		sample + strings.Repeat(" ", MaxBytes): "over the limit",
		with("/v1\",", `/v2", "new": 1,`):      "its format",
		with(`"paths"`, `"path"`):              `line 16: "path" is no member`,
		with(`"lineage"`, `"generation"`):      "duplicate",
		with(`"tree"`, `"COMMIT"`):             "duplicate",
		with(": 2,", `: "2",`):                 `line 5: "generation" has a value`,
		with(": 2,", ": 2.5,"):                 `"generation"`,
		with(": 2,", ": 0,"):                   `"generation" must`,
		with("T12:00:00Z", ""):                 `"expires" must be a time, such as`,
		with("pr-1", "pr-1 "):                  `"lineage" must`,
		with("example", " example"):            `"repository" must`,
		with("{", `{"submitter": "ci",`):       "token:NAME",
		with(`"2030-01-31T12:00:00Z"`, "null"): `"expires" must`,
		with(`"tree": "0a`, `"tree": "`):       `"tree" must`,
		with(`"packet": "d`, `"packet": "g`):   `"packet" must`,
		with(`"src/"`, ""):                     `"paths" must`,
		with("src/", "../src"):                 "not a valid pattern",
		with("/srv/", ""):                      "absolute",
		with(`"earlier": "none",`, ""):         `"earlier" must`,
		with("pr-1", `pr\u001b[0m`):            `"lineage" must`,
		with("pr-1", "pr-\xff"):                "UTF-8",
	} {
		if _, err := Parse([]byte(text)); !problem.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestExceptionIsNeverLostToASlip(t *testing.T) {
	for pattern, path := range map[string]string{
		"!src/keys": "src/keys/a", "!src/my keys/": "src/my keys/a", `!src/\[id\]`: "src/[id]/a",
		" !src/keys": "", "! src/keys": "", "!src/keys ": "", `!src\keys`: "",
	} {
		a, err := Parse([]byte(strings.Replace(sample, `"src/"`, fmt.Sprintf(`"src/", %q`, pattern), 1)))
		if (err != nil) != (path == "") {
			t.Errorf("%q: %v", pattern, err)
		} else if err == nil {
			if findings, _ := a.Outside([]packets.Change{{Path: path}, {Path: "src/a"}}); len(findings) != 1 || findings[0].Path != path {
				t.Errorf("%q: %v", pattern, findings)
			}
		}
	}
}

func TestEveryTouchOutsideThePathsIsABlocker(t *testing.T) {
	a := mustParse(t, sample)
	changes := []packets.Change{
		{Path: "src/kept.go", Status: packets.Modified},
		{Path: "src/new.go", OldPath: "src/old.go", Status: packets.Renamed},
		{Path: "gone.go", Status: packets.Deleted},
		{Path: "src/in.go", OldPath: "guard.go", Status: packets.Renamed},
		{Path: "out.go", OldPath: "src/out.go", Status: packets.Renamed},
		{Path: "unseen.bin", Status: packets.Added, Coverage: packets.Excused},
	}
	findings, err := a.Outside(changes)
	var paths []string
	for _, f := range findings {
		paths = append(paths, string(f.Severity)+" "+f.Path)
	}
	if got := strings.Join(paths, ", "); err != nil || got != "blocker gone.go, blocker src/in.go, blocker out.go, blocker unseen.bin" {
		t.Errorf("got %s, %v", got, err)
	}

	a.Paths = PathsOf(changes)
	if findings, _ := a.Outside(changes); len(findings) > 0 {
		t.Errorf("its own paths do not allow a change: %v", findings)
	}
	for i := range 3 * maxFindings {
		changes = append(changes, packets.Change{Path: fmt.Sprint("more/", i)})
	}
	if findings, _ := a.Outside(changes); len(findings) != maxFindings || !strings.Contains(findings[maxFindings-1].Message, "200 more") {
		t.Errorf("%d findings", len(findings))
	}
}

func FuzzAssignmentHasOneNormalForm(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := Parse(data)
		if err != nil {
			return
		}
		if again, err := Parse(a.Encode()); err != nil || !bytes.Equal(again.Encode(), a.Encode()) {
			t.Errorf("%q does not parse as itself: %v", a.Encode(), err)
		}
	})
}
