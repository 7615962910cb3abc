//go:build firmware

package firmware_test

import (
	"debug/elf"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/cverifier"
)

func TestDeviceBudgets(t *testing.T) {
	for _, cost := range build.Costs(t) {
		t.Logf("%s: %d of %d %s", cost.Name, cost.Count, cost.Budget, cost.Unit)
		// A count far below the budget means that the counter is broken.
		if cost.Count > cost.Budget || cost.Count < cost.Budget/4 {
			t.Errorf("%s takes %d %s, and the budget is %d", cost.Name, cost.Count, cost.Unit, cost.Budget)
		}
	}
}

func TestLibraryCallsOnlyWhatEveryPortHas(t *testing.T) {
	allowed := regexp.MustCompile(`^(sq_\w+|sequester_\w+|mem(chr|cmp|cpy|set)|str(cmp|len)|__u(div|mod)di3|` +
		`crypto_hash_sha256_(init|update|final)|crypto_sign_ed25519_(verify_detached|detached|seed_keypair))$`)
	output, err := exec.Command("riscv64-unknown-elf-nm", "--undefined-only", "--just-symbols", string(build)+"/rv32/libsequester.a").Output()
	if err != nil || len(output) == 0 {
		t.Fatalf("nm: %q, %v", output, err)
	}
	for _, name := range strings.Fields(string(output)) {
		if !allowed.MatchString(name) {
			t.Errorf("the library calls %s", name)
		}
	}
}

func TestLinkedLibraryHasNoHeapAndNoMutableGlobal(t *testing.T) {
	updates := checkFootprint(t, cverifier.ForUpdates, "sequester_accept_image", "sequester_follow", "crypto_sign_ed25519_verify_detached")
	for _, name := range updates {
		if strings.Contains(name, "permit") || name == "ge25519_scalarmult_base" {
			t.Errorf("a device that only takes updates links %s", name)
		}
	}
	checkFootprint(t, cverifier.ForPermits, "sequester_permit_ask", "sequester_permit_accept", "ge25519_scalarmult_base")
}

func checkFootprint(t *testing.T, part cverifier.Part, wanted ...string) (functions []string) {
	linked := build.Footprint(t, part)
	symbols, err := linked.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	heap := regexp.MustCompile(`alloc|free|sbrk|memalign`)
	for _, symbol := range symbols {
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC {
			functions = append(functions, symbol.Name)
		}
	}
	if i := slices.IndexFunc(functions, heap.MatchString); i >= 0 {
		t.Errorf("it links %s", functions[i])
	}
	for _, name := range wanted {
		if !slices.Contains(functions, name) {
			t.Errorf("it lacks %s", name)
		}
	}
	for _, section := range linked.Sections {
		if section.Flags&elf.SHF_WRITE != 0 && section.Size > 0 && section.Name != ".stack" {
			t.Errorf("it has %d writable bytes in %s", section.Size, section.Name)
		}
	}
	return functions
}

// Painting shows the stack of the inputs that were tried. The compiler's call
// graph, libsodium's included, bounds it for all inputs.
func TestStackIsBoundedOnEveryPath(t *testing.T) {
	const leafFrame = 64 // allowed for each routine of libc and libgcc, which come without a graph
	leaf := regexp.MustCompile(`^(mem(chr|cmp|cpy|move|set)|str(cmp|len)|__\w+di3)$`)
	frames, callees := readCallGraph(t)

	var depth func(path ...string) int
	depth = func(path ...string) int {
		function := path[len(path)-1]
		frame, known := frames[function]
		switch {
		case slices.Contains(path[:len(path)-1], function):
			t.Fatalf("recursion: %v", path)
		case !known && leaf.MatchString(function):
			return leafFrame
		case !known:
			t.Fatalf("no fixed frame is known for the end of %v", path)
		}
		deepest := 0
		for callee := range callees[function] {
			deepest = max(deepest, depth(append(path, callee)...))
		}
		return frame + deepest
	}
	for _, function := range []string{
		"sequester_verify", "sequester_verify_consistency", "sequester_accept_image", "sequester_follow",
		"sequester_permit_identity", "sequester_permit_pair", "sequester_permit_ask", "sequester_permit_accept",
	} {
		bound := depth(function)
		t.Logf("%s: at most %d bytes", function, bound)
		if bound > cverifier.StackBudget {
			t.Errorf("%s can take %d bytes of stack", function, bound)
		}
	}
}

// readCallGraph reads the files of gcc's -fcallgraph-info=su.
func readCallGraph(t *testing.T) (frames map[string]int, callees map[string]map[string]bool) {
	frames, callees = map[string]int{}, map[string]map[string]bool{}
	node := regexp.MustCompile(`node: \{ title: "([^"]+)" label: "[^"]*\\n(\d+) bytes \(static\)`)
	edge := regexp.MustCompile(`edge: \{ sourcename: "([^"]+)" targetname: "([^"]+)"`)
	objects := os.DirFS(string(build) + "/rv32")
	err := fs.WalkDir(objects, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".ci") {
			return err
		}
		graph, err := fs.ReadFile(objects, name)
		for _, match := range node.FindAllStringSubmatch(string(graph), -1) {
			frames[match[1]], _ = strconv.Atoi(match[2])
		}
		for _, match := range edge.FindAllStringSubmatch(string(graph), -1) {
			if callees[match[1]] == nil {
				callees[match[1]] = map[string]bool{}
			}
			callees[match[1]][match[2]] = true
		}
		return err
	})
	if err != nil || len(callees) == 0 {
		t.Fatalf("%d callers, %v", len(callees), err)
	}
	return frames, callees
}
