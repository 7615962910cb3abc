package main

import (
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
)

func TestPacketTravelsThroughARegistry(t *testing.T) {
	w := newWorld(t)
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	place, sent, arrived := server.Listener.Addr().String()+"/packets", t.TempDir(), t.TempDir()
	digest := strings.TrimSpace(w.run(0, "packet", "--out", sent))
	pushed := strings.TrimSpace(w.run(0, "packet", "push", sent, place))

	other := strings.Repeat("0", 64)
	w.failsWith(2, "check the repository and the tag", "packet", "pull", place, other, "--out", arrived)
	w.failsWith(3, "not that packet", "packet", "pull", pushed, other, "--out", arrived)
	w.repo.Symlink("out", arrived)
	w.failsWith(2, "a link in a git work tree", "packet", "pull", place, digest, "--out", "out")

	w.wantIn(w.run(0, "packet", "pull", place, digest, "--out", arrived), "Verified")
	w.run(0, "packet", "verify", arrived, digest)
}
