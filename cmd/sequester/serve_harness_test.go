package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sequester/sequester/internal/testkit/tlscert"
)

// daemonProcess is a real `sequester serve` on a world's state folder. The world's
// commands find it by themselves.
type daemonProcess struct {
	*process
	// apiCaller is the owner, on the socket.
	apiCaller
	socket string
	// url is empty without serve.listen, and caFile without TLS.
	url, caFile string

	tcp   *http.Client
	ended chan struct{}
}

// serve merges extraConfig into the world's config, starts a daemon and waits until
// it is ready. It is stopped when the test ends; to restart it, call serve("") again.
func (w *world) serve(extraConfig string) *daemonProcess {
	w.Helper()
	var config struct {
		Serve struct {
			Socket, Listen string
			TLSCert        string `yaml:"tls_cert"`
		}
	}
	w.must(w.mergeConfig(extraConfig).Decode(&config))
	d := &daemonProcess{
		process: &process{Cmd: exec.Command("sequester", "serve"), w: w},
		socket:  config.Serve.Socket, caFile: config.Serve.TLSCert, ended: make(chan struct{}),
	}
	if d.socket == "" {
		d.socket = filepath.Join(w.state, "daemon.sock")
	}
	d.apiCaller = apiCaller{world: w, base: "http://localhost", client: w.httpClient(&http.Transport{DialContext: d.dialSocket})}
	d.Dir, d.Env, d.Stdout, d.Stderr, d.WaitDelay = w.TempDir(), w.env, &d.stdout, &d.stderr, time.Second
	w.must(d.Start())
	go func() {
		_ = d.Wait()
		close(d.ended)
	}()
	w.Cleanup(d.cleanUp)

	w.eventually("the daemon is ready", func() bool {
		select {
		case <-d.ended:
			w.Fatalf("the daemon ended: %v\n%s", d.ProcessState, d.stderr.String())
		default:
		}
		response, err := d.client.Get(d.base + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	if config.Serve.Listen != "" {
		var link struct{ URL string }
		d.request("POST", "/v1/session/links", "").into(http.StatusOK, &link)
		d.url, _, _ = strings.Cut(link.URL, "/#")
		transport := &http.Transport{}
		if d.caFile != "" {
			transport.TLSClientConfig = tlscert.Trusting(w, d.caFile)
		}
		d.tcp = w.httpClient(transport)
	}
	return d
}

// serveTCP is serve, also on a port of loopback.
func (w *world) serveTCP(extraConfig string) *daemonProcess {
	w.Helper()
	w.mergeConfig(`serve: {listen: "127.0.0.1:0"}`)
	return w.serve(extraConfig)
}

// serveTLS is serveTCP with a new certificate.
func (w *world) serveTLS(extraConfig string) *daemonProcess {
	w.Helper()
	pair := tlscert.New(w)
	w.mergeConfig(fmt.Sprintf("serve: {tls_cert: %q, tls_key: %q}", pair.CertFile, pair.KeyFile))
	return w.serveTCP(extraConfig)
}

func (w *world) mergeConfig(extra string) *yaml.Node {
	w.Helper()
	merged := &yaml.Node{Kind: yaml.MappingNode}
	present, _ := os.ReadFile(filepath.Join(w.state, "config.yaml")) // There may be none yet.
	for _, text := range []string{string(present), extra} {
		var document yaml.Node
		w.must(yaml.Unmarshal([]byte(text), &document))
		for _, root := range document.Content {
			mergeYAML(merged, root)
		}
	}
	if extra != "" {
		text, err := yaml.Marshal(merged)
		w.must(err)
		w.configure(string(text))
	}
	return merged
}

func mergeYAML(into, from *yaml.Node) {
	if into.Kind != yaml.MappingNode || from.Kind != yaml.MappingNode {
		*into = *from
		return
	}
pairs:
	for pair := range slices.Chunk(from.Content, 2) {
		for present := range slices.Chunk(into.Content, 2) {
			if present[0].Value == pair[0].Value {
				mergeYAML(present[1], pair[1])
				continue pairs
			}
		}
		into.Content = append(into.Content, pair...)
	}
}

func (w *world) httpClient(transport *http.Transport) *http.Client {
	w.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// dialSocket goes through the folder's descriptor, since a test's paths are long.
func (d *daemonProcess) dialSocket(ctx context.Context, _, _ string) (net.Conn, error) {
	folder, err := os.Open(filepath.Dir(d.socket))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return new(net.Dialer).DialContext(ctx, "unix", fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), filepath.Base(d.socket)))
}

// exits waits for the daemon's end, demands the exit code and returns its log.
func (d *daemonProcess) exits(code int) string {
	d.w.Helper()
	<-d.ended
	if got := d.ProcessState.ExitCode(); got != code {
		d.w.Fatalf("the daemon exited %d, want %d\n%s", got, code, d.stderr.String())
	}
	return d.stderr.String()
}

// stop drains the daemon, and returns its log.
func (d *daemonProcess) stop() string {
	d.w.Helper()
	d.w.must(d.Process.Signal(syscall.SIGTERM))
	return d.exits(0)
}

// kill gives the daemon no chance to tidy up.
func (d *daemonProcess) kill() {
	_ = d.Process.Kill() // It may have ended already.
	<-d.ended
}

func (d *daemonProcess) cleanUp() {
	_ = d.Process.Signal(syscall.SIGTERM) // It may have ended already.
	select {
	case <-d.ended:
	case <-time.After(5 * time.Second): // The test has left a job hanging.
		d.kill()
	}
	log := d.stdout.String() + d.stderr.String()
	if strings.Contains(log, madeUpKey) || regexp.MustCompile(`sqtr_|sq[ac]1\.`).MatchString(log) || strings.Contains(log, "panic: ") {
		d.w.Error("the daemon logged a secret or a panic")
	}
	if d.w.Failed() {
		d.w.Logf("the daemon's log:\n%s", log)
	}
}

// token makes a token, whose holder is "token:NAME".
func (d *daemonProcess) token(name, role string, repositories ...string) string {
	d.w.Helper()
	body, err := json.Marshal(struct {
		Name         string   `json:"name"`
		Role         string   `json:"role"`
		Repositories []string `json:"repositories,omitempty"`
	}{name, role, repositories})
	d.w.must(err)
	var made struct{ Secret string }
	d.request("POST", "/v1/tokens", string(body)).into(http.StatusOK, &made)
	return made.Secret
}

// as returns the holder of a token: over TCP if the daemon listens there, where ""
// is nobody, else on the socket.
func (d *daemonProcess) as(token string) apiCaller {
	caller := d.apiCaller
	if caller.bearer = token; d.url != "" {
		caller.base, caller.client = d.url, d.tcp
	}
	return caller
}

// remote returns another machine with the same checkout, no ledger and no provider's
// key, whose commands go to this daemon with a token.
func (d *daemonProcess) remote(token string) *world {
	w := d.w
	state, address := filepath.Join(w.TempDir(), "state"), d.url
	if address == "" {
		address = d.socket
	}
	return &world{T: w.T, repo: w.repo, state: state, provider: w.provider, env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + w.TempDir(), "SEQUESTER_HOME=" + state,
		"SEQUESTER_DAEMON=" + address, "SEQUESTER_TOKEN=" + token, "SEQUESTER_CA=" + d.caFile,
	}}
}

// apiCaller makes raw requests.
type apiCaller struct {
	world        *world
	client       *http.Client
	base, bearer string
}

// open sends a request and leaves its answer unread, as for a stream. A body is JSON
// unless the header, in pairs of name and value, says otherwise.
func (c apiCaller) open(method, path, body string, header ...string) *http.Response {
	c.world.Helper()
	request, err := http.NewRequestWithContext(c.world.Context(), method, c.base+path, strings.NewReader(body))
	c.world.must(err)
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.bearer != "" {
		request.Header.Set("Authorization", "Bearer "+c.bearer)
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := c.client.Do(request)
	c.world.must(err)
	return response
}

// request is open, and reads the answer.
func (c apiCaller) request(method, path, body string, header ...string) apiAnswer {
	c.world.Helper()
	response := c.open(method, path, body, header...)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	c.world.must(err)
	return apiAnswer{w: c.world, asked: method + " " + path, status: response.StatusCode, header: response.Header, body: string(text)}
}

type apiAnswer struct {
	w           *world
	asked, body string
	status      int
	header      http.Header
}

// wants demands a status, and that a failure be a problem. It returns the body.
func (a apiAnswer) wants(status int) string {
	a.w.Helper()
	if a.status != status || status >= 400 && a.header.Get("Content-Type") != "application/problem+json" {
		a.w.Fatalf("%s: %d %s, want %d\n%s", a.asked, a.status, a.header.Get("Content-Type"), status, a.body)
	}
	return a.body
}

// into is wants, and decodes the body.
func (a apiAnswer) into(status int, v any) {
	a.w.Helper()
	a.w.must(json.Unmarshal([]byte(a.wants(status)), v))
}
