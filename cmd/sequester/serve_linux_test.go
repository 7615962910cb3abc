package main

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestDaemonStopsWhenItCannotWriteAndLosesNoJob(t *testing.T) {
	w := newWorld(t)
	d := w.serveRepository("serve: {concurrency: 1}")
	running, release := w.heldAtModel(func() string { return d.queueNew("running") })
	queued := d.queueNew("queued")
	w.must(unix.Prlimit(d.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil))
	release()
	w.wantIn(d.exits(3), "file too large")

	d = w.serve("")
	d.ends(running, "incomplete", "interrupted")
	d.ends(queued, "approve")
	w.wantRequests(2)
}
