package ledger

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

var (
	kills    = flag.Int("kills", 40, "how many `times` to kill the writer")
	killSeed = flag.Uint64("kill-seed", 1, "the `seed` of the points at which it is killed")
)

const (
	faultVariable = "LEDGER_TEST_FAULT"
	faultFormat   = "%q %d %d %d %d"
	exitInjected  = 7 // the child reported the failure that it was dealt
)

type faultKind int

const (
	killed      faultKind = iota // before the change
	killedSoon                   // up to a millisecond later, wherever that is
	failedWrite                  // that change fails
	failedSync                   // the next sync fails
	faultKinds
)

// fault strikes a stage at its nth change to the disk.
type fault struct {
	site  site
	stage int
	kind  faultKind
	nth   int64
	delay time.Duration
}

func TestMain(m *testing.M) {
	if text := os.Getenv(faultVariable); text != "" {
		var f fault
		if _, err := fmt.Sscanf(text, faultFormat, &f.site, &f.stage, &f.kind, &f.nth, &f.delay); err != nil {
			log.Fatal(err)
		}
		os.Exit(f.suffer())
	}
	os.Exit(m.Run())
}

// suffer is the child's main function.
func (f fault) suffer() (exitCode int) {
	var changes atomic.Int64
	var struck atomic.Bool
	die := func() {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	disk := watched(vfs.Default, func(op errorfs.Op) error {
		isSync := op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
		if changes.Add(1) < f.nth || f.kind == failedSync && !isSync || struck.Swap(true) {
			return nil
		}
		switch f.kind {
		case killed:
			die()
		case killedSoon:
			time.AfterFunc(f.delay, die)
			return nil
		}
		return syscall.EIO
	})
	err := stages[f.stage].run(f.site, disk, &reporter{to: os.Stdout})
	if err == nil {
		return 0
	}
	if struck.Load() && strings.Contains(err.Error(), syscall.EIO.Error()) {
		return exitInjected
	}
	log.Print(err)
	return 1
}

// deal runs a stage in a child, and says how that ended.
func (f fault) deal(t *testing.T, w *world) string {
	self, err := os.Executable()
	must(t, err)
	var stdout, stderr strings.Builder
	child := exec.CommandContext(t.Context(), self)
	child.Env = []string{
		faultVariable + "=" + fmt.Sprintf(faultFormat, f.site, f.stage, f.kind, f.nth, f.delay),
		"GORACE=atexit_sleep_ms=0",
	}
	child.Stdout, child.Stderr = &stdout, &stderr
	if err := child.Run(); child.ProcessState == nil || stderr.Len() > 0 {
		t.Fatalf("%+v: %v\n%s", f, err, stderr.String())
	}
	w.hear(t, stdout.String())
	switch status := child.ProcessState.Sys().(syscall.WaitStatus); {
	case status.Signaled() && status.Signal() == syscall.SIGKILL:
		return "killed"
	case status.ExitStatus() == exitInjected:
		return "failed"
	case status.ExitStatus() != 0:
		t.Fatalf("%+v: %v", f, child.ProcessState)
	}
	return "finished"
}

// Real processes are killed, and dealt failed writes and syncs, all through the
// lives of many ledgers. Each entry that one acknowledged, and each checkpoint
// that one released, is then held against the final tree.
func TestKillsLoseNothingAndForkNothing(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	outcomes := map[string]int{}
	count := func(stage, outcome string) {
		mu.Lock()
		defer mu.Unlock()
		outcomes[outcome]++
		outcomes[outcome+" in "+stage]++
	}
	enough := func() bool {
		mu.Lock()
		defer mu.Unlock()
		spared := slices.ContainsFunc(stages, func(st stage) bool { return outcomes["killed in "+st.name] == 0 })
		return outcomes["killed"] >= *kills && !spared || t.Failed()
	}
	// The lanes mostly wait for the disk, so they are not held to -test.parallel.
	var lanes sync.WaitGroup
	for lane := range uint64(4) {
		lanes.Go(func() {
			t.Run(fmt.Sprint("lane", lane), func(t *testing.T) {
				for random := rand.New(rand.NewPCG(*killSeed, lane)); !enough(); {
					liveDangerously(t, random, count)
				}
			})
		})
	}
	lanes.Wait()
	for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
		t.Log(outcomes[outcome], outcome)
	}
}

func liveDangerously(t *testing.T, random *rand.Rand, count func(stage, outcome string)) {
	w := newWorld(t.TempDir())
	defer os.RemoveAll(string(w.site))
	for i, st := range stages {
		// About as many as the stage makes, so that its end is hit as well.
		changes := map[string]int64{"backup": 130, "restore": 85, "catch-up": 50, "succession": 150}[st.name]
		repeatable := changes == 0
		if repeatable {
			changes = 90
		}
		for range 4 {
			f := fault{w.site, i, faultKind(random.IntN(int(faultKinds))), 1 + random.Int64N(changes), time.Duration(random.Int64N(1e6))}
			if random.IntN(2) == 0 {
				f.kind %= failedWrite // three in four are kills
			}
			count(st.name, f.deal(t, w))
			// Appends go unchecked, so that the next child is hit while it recovers.
			if !repeatable && st.settle(t, w) {
				break
			}
		}
		w.complete(t, st)
		w.leave(t, st)
	}
}
