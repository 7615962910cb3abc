package receipt_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/forge"
	"github.com/sequester/sequester/ledger/receipt"
)

var updateVectors = flag.Bool("update", false, "write the published vectors anew")

const vectorDir = "testdata/vectors"

func TestPublishedVectors(t *testing.T) {
	for _, v := range forge.Load(t, vectorDir) {
		proven, err := checkVector(t, v)
		switch {
		case v.Result != "ok" && !errors.Is(err, receipt.ErrNotVerified):
			t.Errorf("%s (%s): got %v, want %s", v.File, v.Reason, err, v.Result)
		case v.Result == "ok" && err != nil:
			t.Errorf("%s (%s): %v", v.File, v.Reason, err)
		case v.Result == "ok" && *forge.NewHead(proven.Origin, proven.Size, proven.Root) != *v.Proves:
			t.Errorf("%s proves %+v, want %+v", v.File, proven, v.Proves)
		}
	}
}

func checkVector(t *testing.T, v forge.Loaded) (*receipt.Checkpoint, error) {
	trust, err := receipt.ParseTrust(v.TrustText)
	if err != nil {
		t.Fatalf("%s: %v", v.Trust, err)
	}
	if v.Kind == forge.KindConsistency {
		var old *receipt.Checkpoint
		if v.Old != nil {
			old = &receipt.Checkpoint{Origin: v.Old.Origin, Size: v.Old.Size, Root: v.OldRoot}
		}
		return trust.Follow(old, v.Data)
	}
	proven, err := trust.Verify(v.Data)
	if err != nil {
		return nil, err
	}
	return proven.Checkpoint, nil
}

func TestPublishedVectorsAreCurrent(t *testing.T) {
	files := makeVectors(t)
	err := fs.WalkDir(os.DirFS(vectorDir), ".", func(name string, entry fs.DirEntry, err error) error {
		if _, made := files[name]; err != nil || made || entry.IsDir() || name == "README.md" || name == ".gitattributes" {
			return err
		}
		if *updateVectors {
			return os.Remove(filepath.Join(vectorDir, name))
		}
		return fmt.Errorf("%s is left over; run this test with -update", name)
	})
	if err != nil {
		t.Error(err)
	}
	for name, want := range files {
		path := filepath.Join(vectorDir, name)
		if *updateVectors {
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(want), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s is out of date; run this test with -update", name)
		}
	}
}

// vectorSet collects the files. Every expected result is stated with its vector;
// none comes from a verifier.
type vectorSet struct {
	t     *testing.T
	files map[string]string
	index forge.Index
	trust string // of the vectors that are added next
}

func makeVectors(t *testing.T) map[string]string {
	s := &vectorSet{t: t, files: map[string]string{}, index: forge.Index{Version: 1}}
	for _, add := range []func(){
		s.addFraming, s.addInclusion, s.addCheckpoints, s.addSignatureLines, s.addSignerNames, s.addEd25519,
		s.addStandings, s.addCosignatures, s.addQuorums,
		s.addStatementSyntax, s.addStatementRules, s.addExtensions, s.addConsistency,
	} {
		s.under("log", vectorLog.String())
		add()
	}
	index, err := json.MarshalIndent(s.index, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	s.files["index.json"] = string(index) + "\n"
	return s.files
}

func (s *vectorSet) under(name string, lines ...string) {
	s.trust = "trust/" + name + ".txt"
	s.files[s.trust] = strings.Join(lines, "\n") + "\n"
}

func (s *vectorSet) add(v forge.Vector, data string) {
	if _, taken := s.files[v.File]; taken {
		s.t.Fatalf("two vectors are called %s", v.File)
	}
	if v.Trust = s.trust; v.Result == "ok" {
		v.Proves = s.headOf(data)
	}
	s.files[v.File] = data
	s.index.Vectors = append(s.index.Vectors, v)
}

func (s *vectorSet) receipt(name, result, reason string, data any) {
	s.add(forge.Vector{Kind: forge.KindReceipt, File: "receipts/" + name + ".tlog-proof", Result: result, Reason: reason}, fmt.Sprint(data))
}

func (s *vectorSet) consistency(name, result, reason string, old *forge.Head, data any) {
	s.add(forge.Vector{Kind: forge.KindConsistency, File: "consistency/" + name + ".txt", Old: old, Result: result, Reason: reason}, fmt.Sprint(data))
}

// replace is strings.Replace, once, of something that must be there.
func (s *vectorSet) replace(data any, old, replacement string) string {
	before, after, found := strings.Cut(fmt.Sprint(data), old)
	if !found {
		s.t.Fatalf("no %q to replace", old)
	}
	return before + replacement + after
}

func (s *vectorSet) headOf(file string) *forge.Head {
	_, checkpoint, _ := strings.Cut(file, "\n\n")
	var head forge.Head
	var root []byte
	_, err := fmt.Sscan(checkpoint, &head.Origin, &head.Size, &root)
	if err == nil {
		root, err = base64.StdEncoding.AppendDecode(nil, root)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	return forge.NewHead(head.Origin, head.Size, forge.Hash(root))
}
