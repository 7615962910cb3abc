package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sequester/sequester/internal/testkit/gitrepo"
	"github.com/sequester/sequester/internal/testkit/provider"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/packets"
)

var (
	daemonJobs    = flag.Int("jobs", 1000, "the `number` of jobs that the daemon runs")
	daemonClients = flag.Int("clients", 20, "the `number` of clients that submit them")
	listedJobs    = flag.Int("listed", 100_000, "the `number` of jobs in the daemon's list")
)

// BenchmarkDaemonLoad has a scripted model review distinct uploaded changes. Each
// client sends all of its jobs, each twice under one key, and then waits for them.
func BenchmarkDaemonLoad(b *testing.B) {
	changes := smallChanges(b, *daemonJobs+1)
	model := provider.Start(b, func(provider.Request) provider.Reply {
		return provider.Reply{Calls: []provider.Call{{Name: "submit_review", Input: `{"verdict":"approve","summary":"fine","findings":[]}`}}}
	})
	d := startDaemon(b, b.TempDir(), "host: builtin\nserve: {queue: 100000}\n",
		"ANTHROPIC_API_KEY=made-up-key", "ANTHROPIC_BASE_URL="+model.BaseURL(provider.Messages))
	tokens := make([]string, *daemonClients)
	for i := range tokens {
		tokens[i] = d.token(fmt.Sprintf(`{"name":"client%d","role":"operator"}`, i))
	}
	ids, err := d.reviewAll(tokens[0], changes[:1]) // It opens what stays open.
	mustPass(b, err)
	before := d.descriptors(0)

	start := time.Now()
	var clients errgroup.Group
	done := make([][]string, len(tokens))
	for i, token := range tokens {
		share := changes[1:][i**daemonJobs/len(tokens) : (i+1)**daemonJobs/len(tokens)]
		clients.Go(func() (err error) {
			done[i], err = d.reviewAll(token, share)
			return err
		})
	}
	mustPass(b, clients.Wait())
	took := time.Since(start)

	leaked := max(d.descriptors(before)-before, 0)
	children, peakMB := len(childrenByParent(b)[d.cmd.Process.Pid]), d.peakMB()
	d.stop()
	lost, twice := compareWithLedger(b, d.state, append(ids, slices.Concat(done...)...))
	twice = max(twice, len(model.Requests())-len(changes))
	run(b, d.state, "env", "SEQUESTER_HOME="+d.state, *sequester, "ledger", "audit")

	load := fmt.Sprintf("daemon, %s jobs from %d clients", exact(*daemonJobs), len(tokens))
	row(load+": lost or run twice", fmt.Sprintf("%.1f jobs/s", float64(*daemonJobs)/took.Seconds()), "", "", float64(lost+twice), 0)
	row(load+": leaked processes and descriptors", "", "", "", float64(children+leaked), 0)
	row(load+": peak memory", "", "", " MB", peakMB, 300)
}

// BenchmarkDaemonListing reports the slowest of many kinds of query, over HTTP.
func BenchmarkDaemonListing(b *testing.B) {
	state := b.TempDir()
	if output, err := exec.Command("go", "run", "../orchestrator/internal/queue/fill", state, strconv.Itoa(*listedJobs)).CombinedOutput(); err != nil {
		b.Fatalf("fill the queue: %v\n%s", err, output)
	}
	d := startDaemon(b, state, "")
	narrow := d.token(`{"name":"narrow","role":"releaser","repositories":["example.com/repo1","example.com/repo2","example.com/repo3"]}`)
	var slowest time.Duration
	for _, q := range []struct {
		token, query string
		finds        bool
	}{
		{"", "", true}, {"", "limit=500", true}, {"", "state=failed", true}, {"", "state=queued", false},
		{"", "submitter=token:client3&state=done", true}, {"", "repository=example.com/repo7&lineage=pr-1", true},
		{"", fmt.Sprintf("commit=%040x", 1), true}, {"", "after=9e3779b97f4a7c15", false},
		// Each of these filters alone matches thousands of jobs, and no job matches both.
		{"", "submitter=token:client3&repository=example.com/repo4", false},
		{narrow, "", true}, {narrow, "state=failed", false},
	} {
		slowest = max(slowest, medians(21, func() time.Duration {
			var page struct{ Jobs []json.RawMessage }
			start := time.Now()
			mustPass(b, d.ask(q.token, "GET", "/v1/jobs?"+q.query, nil, &page))
			if len(page.Jobs) > 0 != q.finds {
				b.Fatalf("?%s finds %d jobs", q.query, len(page.Jobs))
			}
			return time.Since(start)
		})[0])
	}
	d.stop()
	row(fmt.Sprintf("daemon, slowest listing at %s jobs", exact(*listedJobs)), "", "", " ms", slowest.Seconds()*1000, 50)
}

type smallChange struct {
	commit, base string
	objects      []byte
}

func smallChanges(b *testing.B, n int) []smallChange {
	repo := gitrepo.New(b)
	var script strings.Builder
	for i := range n + 1 {
		source := strings.Repeat(fmt.Sprintf("def f(x):\n    return x + %d\n\n", i), 10)
		fmt.Fprintf(&script, "commit refs/heads/load\ncommitter a <a@example.com> 0 +0000\ndata 0\nM 644 inline module%d.py\ndata %d\n%s\n", i%20, len(source), source)
	}
	repo.GitInput(script.String(), "fast-import", "--quiet")
	changes := make([]smallChange, n)
	var packing errgroup.Group
	packing.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, commit := range strings.Fields(repo.Git("rev-list", "--reverse", "load"))[1:] {
		packing.Go(func() error {
			c, err := packets.Resolve(b.Context(), packets.ResolveOptions{Dir: repo.Dir, Range: commit})
			if err != nil {
				return err
			}
			var objects bytes.Buffer
			err = packets.Pack(b.Context(), c, &objects)
			changes[i] = smallChange{c.Commit, c.Base, objects.Bytes()}
			return errors.Join(err, c.Close())
		})
	}
	mustPass(b, packing.Wait())
	return changes
}

// compareWithLedger counts the jobs without an attempt and an end, and the attempts
// beyond one for each job.
func compareWithLedger(b *testing.B, state string, ids []string) (lost, twice int) {
	log, err := ledger.Open(b.Context(), ledger.Options{Dir: filepath.Join(state, "ledger")})
	mustPass(b, err)
	defer log.Close()
	head := regexp.MustCompile(`^sequester/(attempt|end)/v1\njob (\w+)\n`)
	seen, attempts := map[string]bool{}, 0
	for entry, err := range log.Entries(0) {
		mustPass(b, err)
		if found := head.FindStringSubmatch(string(entry.Data)); found != nil {
			if seen[found[1]+found[2]] = true; found[1] == "attempt" {
				attempts++
			}
		}
	}
	for _, id := range ids {
		if !seen["attempt"+id] || !seen["end"+id] {
			lost++
		}
	}
	return lost, attempts - (len(ids) - lost)
}

type daemon struct {
	b      *testing.B
	cmd    *exec.Cmd
	state  string
	client *http.Client
}

func startDaemon(b *testing.B, state, config string, env ...string) *daemon {
	mustPass(b, os.WriteFile(filepath.Join(state, "config.yaml"), []byte(config), 0o600))
	log, err := os.Create(filepath.Join(b.TempDir(), "log"))
	mustPass(b, err)
	defer log.Close()
	d := &daemon{b: b, state: state, cmd: exec.CommandContext(b.Context(), *sequester, "serve"), client: &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(state, "daemon.sock"))
		},
	}}}
	d.cmd.Env, d.cmd.Stderr = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + state, "SEQUESTER_HOME=" + state}, env...), log
	mustPass(b, d.cmd.Start())
	for deadline := time.Now().Add(time.Minute); d.ask("", "GET", "/readyz", nil, nil) != nil; time.Sleep(10 * time.Millisecond) {
		if status, _ := os.ReadFile(d.proc("status")[0]); bytes.Contains(status, []byte("(zombie)")) || time.Now().After(deadline) {
			told, _ := os.ReadFile(log.Name())
			b.Fatalf("the daemon did not start:\n%s", told)
		}
	}
	return d
}

func (d *daemon) stop() {
	mustPass(d.b, d.cmd.Process.Signal(syscall.SIGTERM))
	mustPass(d.b, d.cmd.Wait())
}

// ask reads the whole answer, and decodes it into out unless that is nil.
func (d *daemon) ask(token, method, path string, body []byte, out any, header ...string) error {
	request, err := http.NewRequestWithContext(d.b.Context(), method, "http://localhost"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := d.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s", method, path, answer)
	case err != nil || out == nil:
		return err
	}
	return json.Unmarshal(answer, out)
}

func (d *daemon) token(request string) string {
	var made struct{ Secret string }
	mustPass(d.b, d.ask("", "POST", "/v1/tokens", []byte(request), &made))
	return made.Secret
}

// reviewAll returns the ids of the jobs, each of which has authorized.
func (d *daemon) reviewAll(token string, changes []smallChange) (ids []string, err error) {
	for _, c := range changes {
		var upload struct{ ID string }
		var job, again struct{ Job string }
		if err := d.ask(token, "POST", "/v1/uploads?kind=git", c.objects, &upload, "Content-Type", "application/octet-stream"); err != nil {
			return nil, err
		}
		request := fmt.Appendf(nil, `{"repository":"example.com/load","upload":%q,"commit":%q,"base":%q}`, upload.ID, c.commit, c.base)
		for _, into := range []any{&job, &again} {
			if err := d.ask(token, "POST", "/v1/jobs", request, into, "Idempotency-Key", c.commit); err != nil {
				return nil, err
			}
		}
		if ids = append(ids, job.Job); again.Job != job.Job {
			return nil, fmt.Errorf("one key made the jobs %s and %s", job.Job, again.Job)
		}
	}
	for _, id := range ids {
		var job json.RawMessage
		if err := d.ask(token, "GET", "/v1/jobs/"+id+"/events", nil, nil); err != nil {
			return nil, err
		}
		if err := d.ask(token, "GET", "/v1/jobs/"+id, nil, &job); err != nil || !bytes.Contains(job, []byte(`"authorizes":true`)) {
			return nil, fmt.Errorf("job %s did not authorize (%w): %s", id, err, job)
		}
	}
	return ids, nil
}

func (d *daemon) proc(pattern string) []string {
	paths, err := filepath.Glob(fmt.Sprintf("/proc/%d/%s", d.cmd.Process.Pid, pattern))
	mustPass(d.b, err)
	return paths
}

// descriptors counts those that are not Pebble's files, whose number follows the data.
// It gives the daemon a second to notice closed connections and get down to a number.
func (d *daemon) descriptors(hoped int) (open int) {
	d.client.CloseIdleConnections()
	for range 20 {
		time.Sleep(50 * time.Millisecond)
		open = 0
		for _, path := range d.proc("fd/*") {
			if target, _ := os.Readlink(path); filepath.Ext(target) != ".sst" && filepath.Ext(target) != ".log" {
				open++
			}
		}
		if open <= hoped {
			break
		}
	}
	return open
}

// childrenByParent has all of the machine's processes, zombies too.
func childrenByParent(b *testing.B) map[int][]int {
	statuses, err := filepath.Glob("/proc/[0-9]*/status")
	mustPass(b, err)
	children := map[int][]int{}
	for _, path := range statuses {
		status, _ := os.ReadFile(path) // The process may have gone.
		_, rest, _ := strings.Cut(string(status), "\nPPid:")
		var parent int
		if _, err := fmt.Sscan(rest, &parent); err == nil {
			child, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			children[parent] = append(children[parent], child)
		}
	}
	return children
}

func (d *daemon) peakMB() float64 { return peakMBOf(d.b, d.cmd.Process.Pid) }

func mustPass(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
