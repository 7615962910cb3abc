package audit

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/ledger/tiles"
	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// forked returns two logs of one key and size that differ in their last job, and
// an export of what they have in common.
func forked(t *testing.T) (one, other *testLog, common tiles.Source) {
	s, dir, twin := newStory(), t.TempDir(), t.TempDir()
	s.approved("a", "x")
	first := openLog(t, dir).write(s)
	_, common = first.export()
	must(0, first.Close())(t)
	must(0, os.CopyFS(twin, os.DirFS(dir)))(t)
	must(0, os.Chmod(filepath.Join(twin, "signing.key"), 0o600))(t)

	hidden := newStory()
	hidden.approved("a", "x")
	hidden.rejected("b", "y")
	s.approved("b", "y")
	return openLog(t, dir).write(s), openLog(t, twin).write(hidden), common
}

// auditIn is one whole audit by an auditor whose state is in dir.
func auditIn(t *testing.T, dir string, source tiles.Source, trust *receipt.Trust) *Report {
	t.Helper()
	a := must(New(t.Context(), Options{Dir: dir}))(t)
	defer a.Close()
	return must(a.Check(t.Context(), source, trust))(t)
}

// wantProof demands that a violation names files which hold these checkpoints.
func wantProof(t *testing.T, dir string, v Violation, checkpoints ...[]byte) {
	t.Helper()
	files := must(filepath.Glob(filepath.Join(dir, "*", "*", "*"+proofSuffix)))(t)
	for _, signed := range checkpoints {
		if !slices.ContainsFunc(files, func(path string) bool {
			named := strings.Contains(v.Message, filepath.Dir(path)) && strings.Contains(v.Message, filepath.Base(path))
			return named && bytes.Equal(must(os.ReadFile(path))(t), signed)
		}) {
			t.Errorf("%q leads to no file with\n%s", v.Message, signed)
		}
	}
}

func checkpointOf(t *testing.T, source tiles.Source) []byte {
	return must(source.ReadFile(t.Context(), "checkpoint"))(t)
}

func TestForkIsProvenAndGoesOnFailing(t *testing.T) {
	one, other, _ := forked(t)
	dir := t.TempDir()
	wantPassed(t, auditIn(t, dir, one, one.trust))
	for _, log := range []*testLog{other, one} {
		wantProof(t, dir, wantBroken(t, auditIn(t, dir, log, one.trust), NoFork), checkpointOf(t, one), checkpointOf(t, other))
	}
	stranger := openLog(t, t.TempDir())
	wantPassed(t, auditIn(t, dir, stranger, stranger.trust))
}

func TestRollbackIsProvenAndNamesItsInnocentCause(t *testing.T) {
	log, _, older := forked(t)
	dir := t.TempDir()
	wantPassed(t, auditIn(t, dir, older, log.trust))
	if r := auditIn(t, dir, log, log.trust); r.Outcome != Passed || *r.Remembered != 8 {
		t.Fatalf("%+v", r)
	}
	for _, source := range []tiles.Source{older, log} {
		v := wantBroken(t, auditIn(t, dir, source, log.trust), NoRollback)
		wantProof(t, dir, v, checkpointOf(t, older), checkpointOf(t, log))
		if !strings.Contains(strings.Join(v.Hints, "\n"), "older export") {
			t.Errorf("the hints are %q", v.Hints)
		}
	}
	must(0, os.RemoveAll(must(filepath.Glob(filepath.Join(dir, "*", "rollback")))(t)[0]))(t)
	wantPassed(t, auditIn(t, dir, log, log.trust))
}

func TestLogThatBreaksARuleIsRememberedToo(t *testing.T) {
	clean, broken, _ := forked(t)
	must(broken.Append(ledger.Batch{Entries: [][]byte{encode(t, stray())}}))(t)
	dir := t.TempDir()
	wantBroken(t, auditIn(t, dir, broken, clean.trust), InAttempt)
	wantBroken(t, auditIn(t, dir, clean, clean.trust), NoRollback)
}

// stray is an entry of a job that was never reserved.
func stray() entry.Entry { return newStory().newPlayer("stray", "stray", "x").decide(1) }

func TestFollowerCatchesAForkWithoutTheRememberedFile(t *testing.T) {
	one, other, _ := forked(t)
	dir := t.TempDir()
	a := newAuditor(t, Options{Dir: dir})
	wantPassed(t, must(a.Check(t.Context(), one, one.trust))(t))
	must(0, os.RemoveAll(folder(dir).memoryOf(a.origin).dir))(t)
	wantBroken(t, must(a.Check(t.Context(), other, one.trust))(t), NoFork)
}

func TestDamagedMemoryIsNeitherAPassNorAnAccusation(t *testing.T) {
	log, dir := openLog(t, t.TempDir()), t.TempDir()
	path := folder(dir).memoryOf(auditIn(t, dir, log, log.trust).Origin).path()
	for _, damaged := range []string{"", strings.Replace(string(checkpointOf(t, log)), "\n0\n", "\n1\n", 1)} {
		must(0, os.WriteFile(path, []byte(damaged), 0o600))(t)
		if r, err := newAuditor(t, Options{Dir: dir}).Check(t.Context(), log, log.trust); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%+v, %v", r, err)
		}
	}
}

// sourceFunc stands between an audit and a log.
type sourceFunc func(ctx context.Context, path string) ([]byte, error)

func (f sourceFunc) ReadFile(ctx context.Context, path string) ([]byte, error) { return f(ctx, path) }

func TestAuditThatIsOvertakenReportsNoRollback(t *testing.T) {
	s, dir := newStory(), t.TempDir()
	s.approved("a", "x")
	log := logOf(t, s)
	overtake := sync.OnceFunc(func() {
		s.approved("b", "y")
		wantPassed(t, auditIn(t, dir, log.write(s), log.trust))
	})
	wantPassed(t, auditIn(t, dir, sourceFunc(func(ctx context.Context, path string) ([]byte, error) {
		defer overtake()
		return log.ReadFile(ctx, path)
	}), log.trust))
}

func TestTwoAuditsAtOnceCannotAcceptBothSidesOfAFork(t *testing.T) {
	one, other, common := forked(t)
	dir := t.TempDir()
	wantPassed(t, auditIn(t, dir, common, one.trust))
	// The first tile is read after the memory, and before the memory is written.
	overtake := sync.OnceFunc(func() { wantPassed(t, auditIn(t, dir, other, one.trust)) })
	wantBroken(t, auditIn(t, dir, sourceFunc(func(ctx context.Context, path string) ([]byte, error) {
		if strings.HasPrefix(path, "tile/") {
			overtake()
		}
		return one.ReadFile(ctx, path)
	}), one.trust), NoFork)
}

func TestChangedEntryOrKeyFailsTheAudit(t *testing.T) {
	s := newStory()
	s.rejected("a", "x")
	log := logOf(t, s)
	wantBroken(t, auditIn(t, t.TempDir(), log, openLog(t, t.TempDir()).trust), Signed)

	dir, export := log.export()
	bundle := filepath.Join(dir, "tile/entries/000.p/8")
	must(0, os.WriteFile(bundle, bytes.Replace(must(os.ReadFile(bundle))(t), []byte("reject"), []byte("revise"), 1), 0o600))(t)
	if v := wantBroken(t, auditIn(t, t.TempDir(), export, log.trust), Intact); !strings.Contains(v.Message, "entry 4") {
		t.Error(v.Message)
	}
}

func TestTrustFileIsRespected(t *testing.T) {
	s := newStory()
	s.approved("a", "x")
	log := logOf(t, s)
	under := func(format string) *Report {
		return auditIn(t, t.TempDir(), log, must(receipt.ParseTrust(fmt.Sprintf(format, log.Key())))(t))
	}
	wantPassed(t, under("retired %s 8"))
	wantBroken(t, under("retired %s 7"), Retired)
	wantBroken(t, under("distrusted %s"), Signed)
}

func newWitness(t *testing.T, name string) (vkey string, cosign func(checkpoint []byte) []byte) {
	private, public, err := note.GenerateKey(nil, name)
	signer := must(cosignature.NewSignerForCosignatureV1(must(private, err)(t)))(t)
	return must(cosignature.VKeyToCosignatureV1(public))(t), func(checkpoint []byte) []byte {
		text, _, _ := strings.Cut(string(checkpoint), "\n\n")
		_, line, _ := bytes.Cut(must(note.Sign(&note.Note{Text: text + "\n"}, signer))(t), []byte("\n\n"))
		return slices.Concat(checkpoint, line)
	}
}

func TestAuditSaysHowFarTheLogIsWitnessed(t *testing.T) {
	log, fork, older := forked(t)
	ann, cosign := newWitness(t, "ann.example")
	bob, _ := newWitness(t, "bob.example")
	trust := must(receipt.ParseTrust(fmt.Sprintf("log %s\nwitness ann %s\nwitness bob %s\ngroup one any ann bob\nquorum one\n", log.Key(), ann, bob)))(t)
	exported, export := log.export()
	dir := t.TempDir()
	after := func(name string, signed []byte) *Report {
		must(0, os.WriteFile(filepath.Join(exported, name), signed, 0o600))(t)
		return auditIn(t, dir, export, trust)
	}
	want := func(r *Report, outcome Outcome, size uint64, absent ...string) {
		t.Helper()
		if w := r.Witnessing; r.Outcome != outcome || w.Met != (size > 0) || w.Size != size || !slices.Equal(w.Absent, absent) {
			t.Errorf("%s, %+v", r.Outcome, w)
		}
	}
	want(auditIn(t, dir, export, trust), Unfinished, 0, "ann", "bob")
	want(after("witnessed", cosign(checkpointOf(t, older))), Passed, 8, "bob")
	want(after("checkpoint", cosign(checkpointOf(t, log))), Passed, 15, "bob")

	shown := cosign(checkpointOf(t, fork))
	after("checkpoint", checkpointOf(t, log))
	wantProof(t, dir, wantBroken(t, after("witnessed", shown), NoFork), shown, checkpointOf(t, log))
}

func TestCheckResumesAfterAnOutageAndReadsOnlyWhatIsNew(t *testing.T) {
	s := newStory()
	for i := range 120 {
		s.approved(fmt.Sprint(i), fmt.Sprint(i))
	}
	log, a := logOf(t, s), newAuditor(t, Options{})
	without := func(bundles ...string) tiles.Source {
		return sourceFunc(func(ctx context.Context, path string) ([]byte, error) {
			if slices.Contains(bundles, strings.TrimPrefix(path, "tile/entries/")) {
				return nil, fs.ErrPermission
			}
			return log.ReadFile(ctx, path)
		})
	}
	if r, err := a.Check(t.Context(), without("002"), log.trust); !errors.As(err, new(SourceError)) {
		t.Fatalf("%+v, %v", r, err)
	}
	r := must(a.Check(t.Context(), without("000", "001"), log.trust))(t)
	if wantPassed(t, r); r.Totals != (Totals{Entries: 841, Jobs: 120, Attempts: 120, Approve: 120, Authorizing: 120}) {
		t.Errorf("%+v", r.Totals)
	}

	s.entries[0] = stray()
	log = logOf(t, s)
	if r := must(newAuditor(t, Options{}).Check(t.Context(), without("002"), log.trust))(t); r.Outcome != Failed || r.Totals.Entries != 512 {
		t.Errorf("a log that fell silent after a violation: %+v", r)
	}
}

func TestSuccessorThatNamesAnotherHistoryProvesAFork(t *testing.T) {
	one, other, _ := forked(t)
	seen, named := other.reader().Checkpoint().Signed, one.reader().Checkpoint().Signed
	successor := logOf(t, &story{entries: []entry.Entry{
		&entry.Succession{Key: one.Key(), Checkpoint: base64.StdEncoding.EncodeToString(named)},
	}})
	agrees, dir := t.TempDir(), t.TempDir()
	wantPassed(t, auditIn(t, agrees, one, one.trust))
	wantPassed(t, auditIn(t, agrees, successor, successor.trust))

	wantPassed(t, auditIn(t, dir, other, other.trust))
	wantProof(t, dir, wantBroken(t, auditIn(t, dir, successor, successor.trust), NoFork), seen, named)
	wantBroken(t, auditIn(t, dir, other, other.trust), NoFork)
}
