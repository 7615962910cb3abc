package config

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAPolicyThatIsBeingSavedOrWasLostLiftsNoRule(t *testing.T) {
	t.Setenv("SEQUESTER_HOME", t.TempDir())
	path := filepath.Join(t.TempDir(), "config.yaml")
	save := func(text string) {
		t.Helper()
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const whole = "authority: {spending: [{scope: payments, tools: [pay]}]}\n"
	save(whole)
	first, err := LoadAuthority(path)
	if err != nil {
		t.Fatal(err)
	}
	watch := WatchPolicy(path, first)

	save("")
	if policy, err := watch.Current(); err == nil {
		t.Errorf("an emptied config gives %+v", policy)
	}

	save(whole)
	policy, err := watch.Current()
	if err != nil || len(policy.Spending) != 1 {
		t.Fatalf("got %+v, %v", policy, err)
	}
	if info, err := os.Stat(path); err != nil || time.Since(info.ModTime()) < settling {
		t.Errorf("the policy was taken from a file that may still be half saved (%v)", err)
	}
	if again, _ := watch.Current(); again != policy {
		t.Error("it was read anew with no change")
	}
}
