// Package layout_test holds the rules on which package may import which, keeps the
// manual in step with the tree, and holds the Go and C interfaces to what was released.
package layout_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/sequester/sequester/"

// list maps each package to one of its `go list` fields.
func list(t *testing.T, field string) map[string][]string {
	t.Helper()
	return goList(t, "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, module+"...")
}

// goList maps the first word of each line that `go list` prints to the others.
func goList(t *testing.T, args ...string) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "./")) {
		words := strings.Fields(line)
		packages[words[0]] = words[1:]
	}
	return packages
}

func within(path, root string) bool { return path == root || strings.HasPrefix(path, root+"/") }

func TestImportsRunOneWay(t *testing.T) {
	// What each top-level folder may import of the others, besides ./internal.
	allowed := map[string][]string{
		"cmd":          {"./orchestrator", "./adapters", "./isolation", "./ledger", "./packets", "./probes", "./terminal"},
		"orchestrator": {"./adapters", "./authority", "./broker", "./isolation", "./ledger", "./packets", "./probes", "./terminal"},
		"adapters":     {"./isolation", "./packets"},
		"probes":       {"./isolation"},
		"internal":     {"./ledger/receipt"},
	}
	for path, imports := range list(t, "Imports") {
		if within(path, "./internal/testkit") {
			continue // The product links none of it.
		}
		top := strings.Split(path, "/")[1]
		roots := append([]string{"./" + top, "./internal"}, allowed[top]...)
		for _, imported := range imports {
			ours := strings.HasPrefix(imported, "./")
			if ours && !slices.ContainsFunc(roots, func(root string) bool { return within(imported, root) }) {
				t.Errorf("%s imports %s", path, imported)
			}
		}
	}
}

// Package early says why. One such import would put off the init's confinement and its answer.
func TestTheProbesInsideImportNothingLate(t *testing.T) {
	t.Setenv("GOOS", "linux")
	dependencies := list(t, "Deps")["./probes/internal/inside"]
	if !slices.Contains(dependencies, "./isolation/early") {
		t.Error("the probes do not answer early")
	}
	for _, late := range []string{"net", "os/exec", "path/filepath", "regexp", "crypto/rand"} {
		if slices.Contains(dependencies, late) {
			t.Errorf("the inside of the probes links %s", late)
		}
	}
}

func TestBannedDependencies(t *testing.T) {
	const credentials = "./broker/internal/credential"
	dependencies := list(t, "Deps")
	for _, ban := range []struct{ from, banned, reason string }{
		{"./ledger/receipt", "github.com/cockroachdb/pebble/v2", "a verifier needs no store"},
		{"./ledger/receipt", credentials, "a verifier holds no credential"},
		{"./ledger/receipt", "net/http", "a receipt verifies offline"},
		{"./adapters", credentials, "it runs in the sandbox"},
		{"./probes", credentials, "it runs in the sandbox"},
		{"./isolation", credentials, "it runs in the sandbox"},
	} {
		if len(dependencies[ban.from]) == 0 || !slices.Contains(dependencies["./cmd/sequester"], ban.banned) {
			t.Errorf("the ban of %s from %s names a package that is gone", ban.banned, ban.from)
		}
		if slices.Contains(dependencies[ban.from], ban.banned) {
			t.Errorf("%s links %s, but %s", ban.from, ban.banned, ban.reason)
		}
	}
	for _, linked := range dependencies["./cmd/sequester"] {
		if within(linked, "./internal/testkit") || linked == "testing" {
			t.Errorf("the product links %s", linked)
		}
	}
}
