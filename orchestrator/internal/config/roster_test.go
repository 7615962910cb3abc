package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sequester/sequester/orchestrator/internal/jet"
)

func TestRosterFollowsTheConfigAndTellsOfEachFaultOnce(t *testing.T) {
	identity, err := jet.LoadIdentity(filepath.Join(t.TempDir(), "key"))
	if err != nil {
		t.Fatal(err)
	}
	path, key, faults := filepath.Join(t.TempDir(), "config.yaml"), identity.Key(), 0
	r := WatchRoster(path, func(error) { faults++ })
	enrolled := "workers: {keys: {Alpha: " + strings.ToLower(key) + "}}\n"
	for _, c := range []struct {
		config, name string
		faults       int
	}{
		{enrolled, "alpha", 0},
		{enrolled + "typo: 1", "", 1},
		{enrolled + "typo: 1", "", 1},
		{enrolled, "alpha", 1},
		{enrolled + "typo: 1", "", 2},
		{"workers: {keys: {}}", "", 2},
	} {
		if err := os.WriteFile(path, []byte(c.config), 0o600); err != nil {
			t.Fatal(err)
		}
		r.read = r.read.Add(-rosterAge - time.Millisecond)
		if name := r.Name(key); name != c.name || faults != c.faults {
			t.Errorf("%q: the key is that of %q, after %d faults", c.config, name, faults)
		}
	}
}
