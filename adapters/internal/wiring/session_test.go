package wiring_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/adapters/internal/claude"
	"github.com/sequester/sequester/adapters/internal/jsonhooks"
	"github.com/sequester/sequester/adapters/internal/wiring"
	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/adapters/internal/wiring/wiringtest"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/safetext"
)

const settings, state = ".claude/settings.json", ".claude.json"

func newHome(t *testing.T, files wiringtest.Files) *wiringtest.Home {
	h := wiringtest.New(t, claude.Wiring{}, files)
	h.Env["SEQUESTER_ETC"], h.Broker.TokenCommand = t.TempDir(), []string{h.Program, "bearer"}
	return h
}

func TestNoBackupKeepsAKeyThatAnEarlierWiringLeftInPlace(t *testing.T) {
	const other = "sk-made-up-key-of-another-program"
	h := newHome(t, wiringtest.Files{settings: `{"model": "mine", "env": {"ANTHROPIC_API_KEY": "of-no-usual-shape", "OTHER": "` + other + `"}}`})
	broker := h.Broker
	h.Broker = nil
	h.Wire()
	h.Broker = broker
	h.Wire()
	h.Lacks("of-no-usual-shape")
	backups := h.Read(filepath.Join(h.Record, "backups"))
	for name, text := range backups {
		if strings.Contains(text, other) || !strings.Contains(text, "mine") {
			t.Errorf("%s is %s", name, text)
		}
	}
	if len(backups) != 2 {
		t.Errorf("the backups are %q", backups)
	}
	h.Unwire(wiringtest.Files{settings: `{"model": "mine", "env": {"OTHER": "` + other + `"}}`})
}

func TestNoFileIsWrittenUnlessAllCanBe(t *testing.T) {
	for why, spoil := range map[string]func(path string) error{
		"changed while": func(path string) error { return os.WriteFile(path, []byte(`{"by": "the host"}`), 0o600) },
		"is read-only":  func(path string) error { return os.Chmod(path, 0o400) },
	} {
		h := newHome(t, wiringtest.Files{settings: "{}", state: "{}"})
		s, _, err := h.Plan()
		if err := errors.Join(err, spoil(filepath.Join(h.Dir, state))); err != nil {
			t.Fatal(err)
		}
		if err := s.Commit(); err == nil || !strings.Contains(err.Error(), why) || h.Read(h.Dir)[settings] != "{}" || len(h.Read(h.Record)) > 0 {
			t.Errorf("%v, and %q; want %q", err, h.Read(h.Dir), why)
		}
	}
}

func TestARecordThatIsNotUnderstoodIsRefused(t *testing.T) {
	for _, text := range []string{`{"version": 2}`, `{"version": 1, "files": [{"changes": [{"at": []}]}]}`, `{`} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "record.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := wiring.NewEditor(dir); err == nil {
			t.Errorf("%s was taken", text)
		}
	}
}

func TestUnwiringNamesAnAlteredHookThatItLeaves(t *testing.T) {
	h := newHome(t, nil)
	h.Wire()
	h.Write(wiringtest.Files{settings: strings.Replace(h.Read(h.Dir)[settings], "290", "999", 1)})
	s, err := wiring.NewSession(claude.Wiring{}, []document.Format{document.JSON{}}, h.User(), h.Record)
	if err != nil {
		t.Fatal(err)
	}
	if undone := s.PlanUndo(); len(undone.Notes) != 1 || !strings.Contains(undone.Notes[0], "altered copy of the hook") {
		t.Errorf("%+v", undone)
	}
}

func TestOnlyTheAuthoritysOwnDenialProvesTheGate(t *testing.T) {
	h := newHome(t, nil)
	s, _ := h.Wire()
	if s.Prove(t.Context()) == nil {
		t.Error("a missing program proved the gate")
	}
	deny := func(reason actor.Reason) wiring.Answer {
		return jsonhooks.Everyday{}.Deny(actor.Decision{Reason: reason, Explanation: "why"}.Denial())
	}
	sound := deny(actor.GateProven)
	for _, answer := range []wiring.Answer{sound, {}, deny(actor.Removed), {Stdout: sound.Stdout, Stderr: sound.Stderr}, {Stderr: sound.Stderr, Code: 2}} {
		h.Hook(fmt.Sprintf("printf %%s %s; printf %%s %s >&2; exit %d", safetext.ShellWord(answer.Stdout), safetext.ShellWord(answer.Stderr), answer.Code))
		if err := s.Prove(t.Context()); (err == nil) != (answer == sound) {
			t.Errorf("%+v: %v", answer, err)
		}
	}
}
