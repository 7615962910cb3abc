package tiles

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/testkit/tilelog"
)

func exported(t *testing.T, log *tilelog.Log) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "export")
	check(t, Export(t.Context(), read(t, log, log.Files), dir))
	return dir
}

func filesIn(t *testing.T, dir string) tilelog.Files {
	t.Helper()
	files := tilelog.Files{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, file fs.DirEntry, err error) error {
		if err == nil && file.Type().IsRegular() {
			files[path], err = os.ReadFile(filepath.Join(dir, path))
		}
		return err
	}))
	return files
}

func wantFiles(t *testing.T, dir string, want tilelog.Files) {
	t.Helper()
	if got := filesIn(t, dir); !maps.EqualFunc(got, want, bytes.Equal) {
		t.Fatalf("the folder holds %v, want the content of %v", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

func TestExportGrowsAndKeepsEarlierCheckpointsReadable(t *testing.T) {
	logs := []*tilelog.Log{tilelog.New(0)}
	dir := exported(t, logs[0])
	for _, size := range []int{1, 1, 200, 256, 300, 301, 1000, 256 * 256} {
		log := logs[len(logs)-1].Grow(size, "")
		logs = append(logs, log)
		check(t, Export(t.Context(), read(t, log, log.Files), dir))
		wantWhole(t, log, folder(dir))
		files := filesIn(t, dir)
		for _, earlier := range logs {
			wantWhole(t, earlier, with(files, checkpointFile, earlier.Files[checkpointFile]))
		}
	}
	wantFiles(t, dir, logs[len(logs)-1].Files) // Every earlier partial tile has been dropped.
}

func TestExportReadsOnlyWhatIsNew(t *testing.T) {
	log := tilelog.New(1000)
	dir := exported(t, log)
	log = log.Grow(1100, "")
	check(t, Export(t.Context(), read(t, log, with(with(log.Files, "tile/entries/001", nil), "tile/0/001", nil)), dir))
	wantWhole(t, log, folder(dir))
}

func TestExportIsReadableWhateverTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	check(t, filepath.Walk(exported(t, tilelog.New(300)), func(path string, info fs.FileInfo, err error) error {
		if want := map[bool]fs.FileMode{true: 0o755, false: 0o644}[info.IsDir()]; info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestInterruptedExportLeavesAWholeLog(t *testing.T) {
	old := tilelog.New(300)
	log := old.Grow(1100, "")
	for lost := range log.Files {
		if _, has := old.Files[lost]; has {
			continue
		}
		dir, broken := exported(t, old), errors.New("power cut")
		r := read(t, log, sourceFunc(func(ctx context.Context, path string) ([]byte, error) {
			if path == lost {
				return nil, broken
			}
			return log.Files.ReadFile(ctx, path)
		}))
		wantError(t, Export(t.Context(), r, dir), broken, "")
		wantWhole(t, old, folder(dir))

		check(t, os.WriteFile(filepath.Join(dir, temporaryPrefix+"left"), []byte("half"), 0o600))
		later := log.Grow(256*5, "")
		check(t, Export(t.Context(), read(t, later, later.Files), dir))
		files := filesIn(t, dir)
		delete(files, "tile/1/000.p/1")
		delete(files, "tile/1/000.p/4")
		if !maps.EqualFunc(files, later.Files, bytes.Equal) {
			t.Fatalf("after losing %s: %v", lost, slices.Sorted(maps.Keys(files)))
		}
	}
}

func TestExportPublishesNoDamage(t *testing.T) {
	log, dir := tilelog.New(600), t.TempDir()
	err := Export(t.Context(), read(t, log, with(log.Files, "tile/entries/001", log.Files["tile/entries/000"])), dir)
	wantError(t, err, ErrCorrupt, "at entry 256")
	if files := filesIn(t, dir); files[checkpointFile] != nil || files["tile/entries/001"] != nil {
		t.Error("it was written")
	}
}

func TestExportRefusesAndChangesNothing(t *testing.T) {
	base := tilelog.New(300)
	log, fork := base.Grow(600, ""), base.Grow(550, "fork")
	for want, files := range map[string]tilelog.Files{
		"holds another log":                   tilelog.New(300).Files,
		"are not the ones that were signed":   fork.Files,
		"that checkpoint has 601":             log.Grow(601, "").Files,
		`"index.html", which is no file`:      with(base.Files, "index.html", []byte("hello")),
		`"tile/0/000~", which is no file`:     with(base.Files, "tile/0/000~", []byte("hello")),
		`".git", which is no file`:            {".git/HEAD": []byte("hello")},
		"tile/entries/000 is missing":         with(base.Files, "tile/entries/000", nil),
		"tile/entries/001.p/44 differs":       with(base.Files, "tile/entries/001.p/44", []byte("hello")),
		"tile/entries/001 differs":            with(base.Files, "tile/entries/001", fork.Files["tile/entries/001"]),
		"differs from the ledger's":           with(fork.Files, checkpointFile, nil),
		"which is of a longer log":            with(log.Grow(601, "").Files, checkpointFile, nil),
		`its file "checkpoint" does not veri`: with(base.Files, checkpointFile, bytes.Replace(base.Files[checkpointFile], []byte("\n300\n"), []byte("\n299\n"), 1)),
		"holds a longer log or a fork":        with(base.Files, witnessedFile, fork.Files[checkpointFile]),
	} {
		dir := t.TempDir()
		for path, data := range files {
			check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o700))
			check(t, os.WriteFile(filepath.Join(dir, path), data, 0o600))
		}
		wantError(t, Export(t.Context(), read(t, log, log.Files), dir), nil, want)
		wantFiles(t, dir, files)
	}
}

func TestExportFollowsNoLinkAndOpensNoFIFO(t *testing.T) {
	log, dir, elsewhere := tilelog.New(3), t.TempDir(), t.TempDir()
	check(t, os.Symlink(elsewhere, filepath.Join(dir, "tile")))
	wantError(t, Export(t.Context(), read(t, log, log.Files), dir), nil, "no file of a log")
	wantFiles(t, elsewhere, nil)

	fifo := filepath.Join(t.TempDir(), "fifo")
	check(t, syscall.Mkfifo(fifo, 0o600))
	wantError(t, Export(t.Context(), read(t, log, log.Files), fifo), nil, "not a directory")
}

func TestExportsAtOnceTakeTurns(t *testing.T) {
	log, dir := tilelog.New(2000), t.TempDir()
	var exports sync.WaitGroup
	for range 4 {
		r := read(t, log, log.Files)
		exports.Go(func() {
			if err := Export(t.Context(), r, dir); err != nil {
				t.Error(err)
			}
		})
	}
	exports.Wait()
	wantFiles(t, dir, log.Files)
}

func TestExportKeepsCosignatures(t *testing.T) {
	w, dir := tilelog.NewWitness(t, "w"), t.TempDir()
	first := tilelog.New(3)
	second := first.Grow(5, "")
	log := second.Grow(9, "")
	export := func(files tilelog.Files, checkpoint, witnessed []byte) {
		t.Helper()
		check(t, Export(t.Context(), read(t, log, files, w.Line, "quorum w"), dir))
		if got := filesIn(t, dir); !bytes.Equal(got[checkpointFile], checkpoint) || !bytes.Equal(got[witnessedFile], witnessed) {
			t.Fatalf("checkpoint:\n%s\nwitnessed:\n%s", got[checkpointFile], got[witnessedFile])
		}
	}
	bare, older, latest := log.Files[checkpointFile], cosigned(second, w), cosigned(log, w)
	export(log.Files, bare, nil)
	export(with(log.Files, witnessedFile, older), bare, older)
	wantWhole(t, second, with(filesIn(t, dir), checkpointFile, older))
	export(with(log.Files, witnessedFile, cosigned(first, w)), bare, older)
	export(with(log.Files, checkpointFile, latest), latest, latest)
	export(log.Files, latest, latest)
	if strings.Count(string(latest), "— ") != 2 {
		t.Fatalf("not cosigned:\n%s", latest)
	}
}
