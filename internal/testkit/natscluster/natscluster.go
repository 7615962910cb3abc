// Package natscluster runs real nats-server processes on loopback for a test, with
// JetStream and TLS. `make peers` builds the program.
package natscluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sequester/sequester/internal/testkit/tlscert"
)

// startTime is ample for a loaded machine.
const startTime = time.Minute

// Options say what to run.
type Options struct {
	Nodes int // 1 or 3
	// Authorization is added to each server's configuration, and may hold any other setting too.
	Authorization string
	// NoTLS and NoJetStream make a single server that a client should refuse.
	NoTLS, NoJetStream bool
}

// Cluster is one server or several. Its methods are for the test's own goroutine.
type Cluster struct {
	// CA is the path of the certificate to trust.
	CA string

	t       testing.TB
	options Options
	program string
	key     string
	nodes   []*node
}

type node struct {
	dir                    string
	client, route, monitor int // ports
	process                *exec.Cmd
	exited                 chan struct{}
}

// Start returns once JetStream is ready. The servers end with the test.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	peers := os.Getenv("SEQUESTER_TEST_PEERS")
	if peers == "" {
		t.Fatal("SEQUESTER_TEST_PEERS is not set; run make test-workers")
	}
	pair := tlscert.New(t)
	c := &Cluster{CA: pair.CertFile, t: t, options: options, program: filepath.Join(peers, "nats-server"), key: pair.KeyFile}
	for range max(options.Nodes, 1) {
		c.nodes = append(c.nodes, &node{dir: t.TempDir(), client: freePort(t), route: freePort(t), monitor: freePort(t)})
	}
	t.Cleanup(func() {
		for i := range c.nodes {
			c.Kill(i)
			if t.Failed() {
				t.Logf("the log of NATS node %d ends:\n%s", i, c.logTail(i))
			}
		}
	})
	for i := range c.nodes {
		c.launch(i)
	}
	for i := range c.nodes {
		c.await(i, c.isReady)
	}
	return c
}

// URLs has one for each node, running or not.
func (c *Cluster) URLs() []string {
	var urls []string
	for _, n := range c.nodes {
		urls = append(urls, fmt.Sprintf("nats://127.0.0.1:%d", n.client))
	}
	return urls
}

// Kill ends node i without warning, if it is running.
func (c *Cluster) Kill(i int) {
	if n := c.nodes[i]; n.process != nil {
		_ = n.process.Process.Kill() // It may have exited.
		<-n.exited
		n.process = nil
	}
}

// Freeze stops node i, whose connections stay open and silent, until it is killed.
func (c *Cluster) Freeze(i int) { c.must(c.nodes[i].process.Process.Signal(syscall.SIGSTOP)) }

// Wipe kills node i and removes all that it stored.
func (c *Cluster) Wipe(i int) {
	c.t.Helper()
	c.Kill(i)
	c.must(os.RemoveAll(filepath.Join(c.nodes[i].dir, "jetstream")))
}

// Restart starts node i anew on its ports and its store, and returns once it takes clients.
// It may still be catching up.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.Kill(i)
	c.launch(i)
	c.await(i, func(n *node) bool { return c.monitor(n, "healthz?js-server-only=true", nil) })
}

// IsEmpty reports whether node i answers, and stores no message.
func (c *Cluster) IsEmpty(i int) bool {
	var state struct{ Messages int }
	return c.monitor(c.nodes[i], "jsz", &state) && state.Messages == 0
}

func (c *Cluster) launch(i int) {
	c.t.Helper()
	n := c.nodes[i]
	c.must(os.WriteFile(filepath.Join(n.dir, "nats.conf"), []byte(c.config(i)), 0o600))
	log, err := os.OpenFile(filepath.Join(n.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	c.must(err)
	defer log.Close()
	process := exec.CommandContext(c.t.Context(), c.program, "--config", "nats.conf")
	process.Cancel = nil // Clients close in their own cleanups first.
	process.Dir, process.Env, process.Stdout, process.Stderr = n.dir, []string{"HOME=" + n.dir}, log, log
	process.SysProcAttr = diesWithParent()
	c.must(process.Start())
	exited := make(chan struct{})
	n.process, n.exited = process, exited
	go func() {
		_ = process.Wait() // It is killed.
		close(exited)
	}()
}

func (c *Cluster) config(i int) string {
	n := c.nodes[i]
	certificate := fmt.Sprintf("cert_file: %q, key_file: %q, timeout: 10", c.CA, c.key)
	lines := []string{
		"server_name: node" + strconv.Itoa(i),
		fmt.Sprintf("listen: 127.0.0.1:%d", n.client),
		fmt.Sprintf("http: 127.0.0.1:%d", n.monitor),
		c.options.Authorization,
	}
	if !c.options.NoTLS {
		lines = append(lines, "tls { "+certificate+" }")
	}
	if !c.options.NoJetStream {
		lines = append(lines, fmt.Sprintf("jetstream { store_dir: %q }", n.dir))
	}
	if len(c.nodes) > 1 {
		var routes []string
		for _, other := range c.nodes {
			routes = append(routes, fmt.Sprintf(`"nats://127.0.0.1:%d"`, other.route))
		}
		lines = append(lines, fmt.Sprintf("cluster { name: test, listen: \"127.0.0.1:%d\", routes: [%s], tls { %s, ca_file: %q } }",
			n.route, strings.Join(routes, ", "), certificate, c.CA))
	}
	return strings.Join(lines, "\n") + "\n"
}

// isReady demands of a cluster that its leader knows every node, and so can place three replicas.
func (c *Cluster) isReady(n *node) bool {
	if !c.monitor(n, "healthz", nil) {
		return false
	}
	if len(c.nodes) == 1 {
		return true
	}
	for _, other := range c.nodes {
		var state struct {
			Meta struct {
				Replicas []struct{ Current bool } // only the leader lists them
			} `json:"meta_cluster"`
		}
		current := 1
		if c.monitor(other, "jsz", &state) {
			for _, replica := range state.Meta.Replicas {
				if replica.Current {
					current++
				}
			}
		}
		if current == len(c.nodes) {
			return true
		}
	}
	return false
}

// monitor reports whether a page of n's monitor says OK, and decodes it if into is set.
func (c *Cluster) monitor(n *node, page string, into any) bool {
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/%s", n.monitor, page), nil)
	c.must(err)
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && (into == nil || json.NewDecoder(response.Body).Decode(into) == nil)
}

func (c *Cluster) await(i int, ready func(*node) bool) {
	c.t.Helper()
	for n, deadline := c.nodes[i], time.After(startTime); !ready(n); {
		select {
		case <-n.exited:
			c.t.Fatalf("NATS node %d has exited", i)
		case <-deadline:
			c.t.Fatalf("NATS node %d is not ready after %v", i, startTime)
		case <-time.After(25 * time.Millisecond):
		}
	}
}

func (c *Cluster) logTail(i int) []byte {
	log, _ := os.ReadFile(filepath.Join(c.nodes[i].dir, "log")) // It may never have started.
	return log[max(0, len(log)-1500):]
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
