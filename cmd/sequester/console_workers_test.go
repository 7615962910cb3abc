//go:build interop

package main

import (
	"syscall"
	"testing"
)

func TestClusterShowsInTheConsole(t *testing.T) {
	c := newCluster(t, 1, "alpha")
	c.up(`serve: {listen: "127.0.0.1:0"}`)
	lost := c.think().begin()
	lost.worker.process.signal(syscall.SIGTERM, "draining")
	lost.worker.process.stop()
	lost.worker.work()
	replacement := c.approved(lost.job).Job

	b := c.browse(c.daemon.url)
	b.logIn(c.daemon.token("me", "owner"))
	b.goTo("#/jobs/"+lost.job, "Replaced by", replacement, "alpha", "generation 1")
	b.click(replacement)
	b.sees("main", "Replaces", lost.job)
}
