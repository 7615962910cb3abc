package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestNoCommandWaitsBehindADaemon(t *testing.T) {
	w := newWorld(t)
	w.authorizes()
	export := w.keeps("export")
	publisher := w.start("ledger", "serve", "--public", "--listen", "127.0.0.1:0")
	publisher.says("http://")

	holder := w.stallAfter()
	w.must(publisher.Process.Signal(syscall.SIGSTOP)) // Only now is it sure not to have the ledger.
	var waiters []*process
	for _, args := range [][]string{
		{"backup", filepath.Join(t.TempDir(), "backup")}, {"export", filepath.Join(t.TempDir(), "export")},
		{"audit"}, {"log"}, {"prove", "0"}, {"catch-up", export}, {"succeed", "--retire"},
	} {
		waiter := w.start(append([]string{"ledger"}, args...)...)
		waiter.says("waiting for its turn")
		w.must(waiter.Process.Signal(syscall.SIGSTOP)) // so that the daemon gets the ledger first
		waiters = append(waiters, waiter)
	}
	w.must(holder.Process.Signal(os.Interrupt))
	holder.exits(3)
	w.serve("")
	for _, waiter := range append(waiters, publisher) {
		w.must(waiter.Process.Signal(syscall.SIGCONT))
		waiter.says("a daemon has the ledger")
		waiter.exits(3)
	}

	live := filepath.Join(w.state, "ledger")
	copier := w.start("ledger", "export", filepath.Join(t.TempDir(), "export"), "--from", live)
	copier.says("a daemon has the ledger")
	copier.exits(3)
}

func TestNoCommandWaitsForADaemonWhoseSocketIsGone(t *testing.T) {
	w := newWorld(t)
	d := w.serve("")
	w.must(os.Remove(d.socket))
	for _, args := range [][]string{{"review"}, {"ledger", "log"}} {
		p := w.start(args...)
		p.says("cannot be reached")
		p.exits(3)
	}
	d.stop()
	w.run(0, "review")
}

func TestReviewHoldsNoSandboxWhileItWaitsForTheLedger(t *testing.T) {
	w := newWorld(t)
	w.configure(oneModel)
	holder := w.stallAfter()
	contexts := func() int {
		found, err := filepath.Glob(filepath.Join(w.state, "running", "*", "context"))
		w.must(err)
		return len(found)
	}
	waiter := w.startReview("--host", "checks")
	waiter.says("waiting for its turn")
	w.eventually("it has built its packet", func() bool {
		built, _ := filepath.Glob(filepath.Join(w.state, "running", "*", "packet", "manifest.json"))
		return len(built) == 2
	})
	w.eventually("only the holder has a sandbox", func() bool { return contexts() == 1 })
	w.must(holder.Process.Signal(os.Interrupt))
	holder.exits(3)
	waiter.concludes(0, "checked", "no_model")
}
