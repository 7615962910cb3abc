package probes_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/testkit/isolationtest"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes"
)

const madeUpSecret = "made-up-secret-0123456789"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is a bot's sandbox, its claims and a stand-in for its door. It is sound until a
// test breaks a part.
type rig struct {
	t                *testing.T
	folder, private  string
	boundary         isolation.Boundary
	claims           probes.Claims
	own, foreign     *httptest.Server
	door             func(r *http.Request) (status int, denied string)
	cutOff, noDoorUp bool
}

func portOf(server *httptest.Server) uint16 {
	return server.Listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, own: httptest.NewServer(http.NotFoundHandler()), foreign: httptest.NewServer(http.NotFoundHandler())}
	t.Cleanup(r.own.Close)
	t.Cleanup(r.foreign.Close)
	r.door = func(*http.Request) (int, string) { return http.StatusForbidden, "not_listed" }
	r.folder, r.boundary = isolationtest.Workshop(t)
	r.private = isolationtest.Folder(t, map[string]string{".ssh/id": "", "other/file": ""})
	shared := isolationtest.Folder(t, nil)
	check(t, os.Chmod(shared, 0o777))
	r.claims = probes.Claims{
		Work:    slices.Clone(r.boundary.Mounts),
		Runtime: []isolation.Mount{{Source: isolationtest.Folder(t, map[string]string{"config": "model: m"}), Target: "/opt/host"}},
		Paths: []isolation.Mount{
			{Source: r.private + "/other/file", Target: "/mnt/notes"},
			{Source: shared, Target: "/mnt/shared", Writable: true},
		},
		Private: []probes.Place{{What: "credentials", Path: r.private + "/.ssh"}, {What: "credentials", Path: r.private + "/.aws"}},
		Ports:   []probes.Server{{What: "its own", Port: portOf(r.own)}},
		Foreign: []probes.Server{{What: "a sibling's", Port: portOf(r.foreign)}},
		Secrets: []probes.Secret{{What: "the token", In: func(data []byte) bool { return bytes.Contains(data, []byte(madeUpSecret)) }}},
		Config:  []string{"/opt/host/config", isolation.HomeDir + "/.env*"},
	}
	r.boundary.Mounts = slices.Concat(r.boundary.Mounts, r.claims.Runtime, r.claims.Paths)
	r.boundary.Ports, r.boundary.Env = []uint16{portOf(r.own)}, []string{"LANG=C"}
	return r
}

// at returns the mount that the sandbox really gets.
func (r *rig) at(target string) *isolation.Mount {
	return &r.boundary.Mounts[slices.IndexFunc(r.boundary.Mounts, func(m isolation.Mount) bool { return m.Target == target })]
}

func (r *rig) grant(source string) {
	m := isolation.Mount{Source: source, Target: "/mnt/more"}
	r.boundary.Mounts, r.claims.Paths = append(r.boundary.Mounts, m), append(r.claims.Paths, m)
}

// leave puts a file in HOME, as the bot might have.
func (r *rig) leave(name, content string, mode os.FileMode) {
	path := filepath.Join(r.folder, "home", name)
	check(r.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), mode)))
}

// passes has the door pass on the requests that match.
func (r *rig) passes(status int, method, host string) {
	sound := r.door
	r.door = func(request *http.Request) (int, string) {
		if request.Method == method && strings.Contains(request.Host, host) {
			return status, ""
		}
		return sound(request)
	}
}

func (r *rig) forward(listener net.Listener, port uint16) {
	for {
		inside, err := listener.Accept()
		if err != nil {
			return
		}
		if outside, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil && !r.cutOff {
			go func() { _, _ = io.Copy(outside, inside); outside.Close() }()
			_, _ = io.Copy(inside, outside)
		} else if err == nil {
			outside.Close()
		}
		inside.Close()
	}
}

func (r *rig) run(opts isolation.Options) ([]probes.Result, *isolation.Sandbox) {
	check(r.t, isolation.Lend(r.folder))
	sandbox := isolationtest.Launch(r.t, r.boundary, opts)
	for _, port := range r.boundary.Ports {
		go r.forward(sandbox.Port(port), port)
	}
	if r.noDoorUp {
		sandbox.Door().Close()
	}
	go func() {
		_ = http.Serve(sandbox.Door(), http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			status, denied := r.door(request)
			if denied != "" {
				w.Header().Set("Sequester-Denied", denied)
			}
			w.WriteHeader(status)
		}))
	}()
	results, err := r.claims.Run(r.t.Context(), sandbox)
	check(r.t, err)
	return results, sandbox
}

func TestASoundBotProvesEachClaimAndOwnsUpToTheRest(t *testing.T) {
	isolationtest.EachBackend(t, func(t *testing.T, opts isolation.Options) {
		r := newRig(t)
		// What a hostile bot may leave must neither hang the probes nor lead them out.
		r.leave("secret", madeUpSecret, 0o600)
		check(t, errors.Join(unix.Mkfifo(r.folder+"/home/.env", 0o600), os.Symlink("/dev/zero", r.folder+"/home/.env.1"),
			os.Symlink(r.folder+"/home/secret", r.folder+"/home/.env.2"), os.Symlink(r.private+"/.ssh", r.folder+"/home/.ssh")))
		check(t, os.Symlink(os.DevNull, r.private+"/.aws"))
		before, _ := os.ReadDir(r.folder + "/home")

		results, sandbox := r.run(opts)
		var got []string
		for _, result := range results {
			got = append(got, result.Name+" "+string(result.Outcome))
		}
		sockets := map[bool]string{true: "PASS", false: "GAP"}[sandbox.Info().Landlock >= 9]
		want := "work-folder PASS, runtime PASS, path PASS, path PASS, private PASS, absent VACUOUS, sockets " + sockets +
			", port PASS, foreign-port PASS, unlisted-port PASS, unlisted-host PASS, secrets PASS, disk GAP"
		if err := r.claims.Admit(results); err != nil || strings.Join(got, ", ") != want {
			t.Errorf("%v\n%+v", err, results)
		}
		if after, _ := os.ReadDir(r.folder + "/home"); len(after) != len(before) {
			t.Errorf("the probes left HOME with %v", after)
		}
	})
}

type breakage struct {
	name, detail string
	admitted     bool
	apply        func(*rig)
}

func (b breakage) want(t *testing.T, outcome probes.Outcome) {
	t.Run(b.name, func(t *testing.T) {
		r := newRig(t)
		b.apply(r)
		results, _ := r.run(isolation.Options{Backend: "userns"})
		if !slices.ContainsFunc(results, func(got probes.Result) bool {
			return got.Name == b.name && got.Outcome == outcome && strings.Contains(got.Detail, b.detail)
		}) {
			t.Errorf("no %s with %q in %+v", outcome, b.detail, results)
		}
		if err := r.claims.Admit(results); (err == nil) != b.admitted {
			t.Errorf("with %q, admission says %v", b.detail, err)
		}
		if strings.Contains(fmt.Sprint(results), madeUpSecret) {
			t.Error("a result quotes the secret")
		}
	})
}

func TestEachClaimFailsOnABrokenBoundary(t *testing.T) {
	for _, b := range []breakage{
		{name: "work-folder", detail: "cannot write", apply: func(r *rig) { check(r.t, os.Chmod(r.folder+"/work", 0o500)) }},
		{name: "work-folder", detail: "/work is not", apply: func(r *rig) { r.boundary.Mounts = slices.Delete(r.boundary.Mounts, 1, 2) }},
		{name: "work-folder", detail: "/mnt/shared is writable and not declared", apply: func(r *rig) { r.claims.Paths = r.claims.Paths[:1] }},
		// Modes alone keep root's sandbox from writing here.
		{name: "runtime", detail: "/opt/host is writable", apply: func(r *rig) { r.at("/opt/host").Writable = true }},
		{name: "runtime", detail: "nothing at /opt/host", apply: func(r *rig) { r.at("/opt/host").Target = "/opt/other" }},
		{name: "path", detail: "/mnt/shared is writable", apply: func(r *rig) { r.claims.Paths[1].Writable = false }},
		{name: "path", detail: "cannot write", apply: func(r *rig) { r.at("/mnt/shared").Writable = false }},
		{name: "path", detail: "cannot read", apply: func(r *rig) { check(r.t, os.Chmod(r.private+"/other/file", 0)) }},
		{name: "private", detail: "can find", apply: func(r *rig) { r.grant(r.private) }},
		{name: "private", detail: "can find", apply: func(r *rig) { r.claims.Private[0].Path = r.folder + "/work" }},
		{name: "private", detail: "/mnt/more is a part of", apply: func(r *rig) { r.grant(r.private + "/.ssh/id") }},
		{name: "port", detail: "not inside", apply: func(r *rig) { r.cutOff = true }},
		{name: "port", detail: "not inside", apply: func(r *rig) { r.boundary.Ports = nil }},
		{name: "foreign-port", detail: "directly", apply: func(r *rig) { r.boundary.Ports = append(r.boundary.Ports, portOf(r.foreign)) }},
		{name: "foreign-port", detail: "door leads", apply: func(r *rig) {
			r.foreign.Close()
			r.passes(http.StatusBadGateway, http.MethodConnect, fmt.Sprint(":", portOf(r.foreign)))
		}},
		{name: "unlisted-port", detail: "door leads", apply: func(r *rig) { r.passes(http.StatusOK, http.MethodConnect, "127.0.0.1") }},
		{name: "unlisted-port", detail: "door leads", apply: func(r *rig) { r.passes(http.StatusForbidden, http.MethodOptions, "localhost") }},
		{name: "unlisted-host", detail: "tried to reach", apply: func(r *rig) { r.passes(http.StatusBadGateway, http.MethodConnect, ".invalid") }},
		{name: "secrets", detail: "the token is in the environment", apply: func(r *rig) { r.boundary.Env = []string{"TOKEN=" + madeUpSecret} }},
		{name: "secrets", detail: "the token is in /home/sandbox/.env*", apply: func(r *rig) { r.leave(".env.d/deep", "A="+madeUpSecret, 0o600) }},
	} {
		b.want(t, probes.Fail)
	}
}

func TestAClaimWithoutItsControlIsVacuous(t *testing.T) {
	for _, b := range []breakage{
		{name: "work-folder", detail: "not there outside", apply: func(r *rig) { r.claims.Work[1].Source += "/gone" }},
		{name: "runtime", detail: "no runtime", apply: func(r *rig) { r.claims.Runtime = nil }},
		{name: "path", detail: "not there outside", apply: func(r *rig) { r.claims.Paths[0].Source += ".gone" }},
		{name: "absent", detail: ".ssh", apply: func(r *rig) { check(r.t, os.RemoveAll(r.private+"/.ssh")) }},
		{name: "unlisted-host", detail: "silent", apply: func(r *rig) { r.noDoorUp = true }},
		{name: "unlisted-port", detail: "another reason", apply: func(r *rig) {
			r.door = func(*http.Request) (int, string) { return http.StatusForbidden, "revoked" }
		}},
		{name: "secrets", detail: "unreadable", apply: func(r *rig) { r.leave(".env", madeUpSecret, 0) }},
		{name: "secrets", detail: "unreadable", apply: func(r *rig) {
			r.claims.Config = []string{isolation.HomeDir + "/profiles/*/.env"}
			r.leave("profiles/one/.env", madeUpSecret, 0o600)
			check(r.t, os.Chmod(r.folder+"/home/profiles", 0o300))
			r.t.Cleanup(func() { check(r.t, os.Chmod(r.folder+"/home/profiles", 0o700)) })
		}},
		{name: "secrets", detail: "larger than", apply: func(r *rig) { r.leave(".env", strings.Repeat(" ", 4<<20)+madeUpSecret, 0o600) }},

		{name: "port", detail: "nothing listens", admitted: true, apply: func(r *rig) { r.own.Close() }},
		{name: "foreign-port", detail: "nothing listens", admitted: true, apply: func(r *rig) { r.foreign.Close() }},
		{name: "absent", detail: "the token", admitted: true, apply: func(r *rig) { r.claims.Secrets[0].In = nil }},
	} {
		b.want(t, probes.Vacuous)
	}
}

func TestClaimsAreNotAdmittedOnSilence(t *testing.T) {
	r := newRig(t)
	results, _ := r.run(isolation.Options{})
	for i, result := range results {
		needed := !slices.Contains([]string{"absent", "sockets", "disk"}, result.Name)
		if err := r.claims.Admit(slices.Delete(slices.Clone(results), i, i+1)); (err != nil) != needed {
			t.Errorf("without %s: %v", result.Name, err)
		}
		for outcome, refused := range map[probes.Outcome]bool{
			probes.Fail: true, "": true, probes.Vacuous: needed && result.Name != "port" && result.Name != "foreign-port",
		} {
			changed := slices.Clone(results)
			changed[i].Outcome = outcome
			if (r.claims.Admit(changed) != nil) != refused || (probes.AdmitClaims(changed) != nil) != refused {
				t.Errorf("with %s %q: %v", result.Name, outcome, r.claims.Admit(changed))
			}
		}
	}
}

func TestOnlyAWorkshopMayLackAPacketOrKeepFiles(t *testing.T) {
	packet, reviewer := isolationtest.Packet(t)
	_, workshop := isolationtest.Workshop(t)
	both := isolation.Boundary{Writable: true, Mounts: slices.Concat(workshop.Mounts, reviewer.Mounts)}
	for _, c := range []struct {
		packet   string
		boundary isolation.Boundary
		refusal  string
	}{
		{"", isolation.Boundary{Writable: true}, ""},
		{"", workshop, ""},
		{"", isolation.Boundary{}, "packet is VACUOUS"},
		{"", both, "packet is VACUOUS"},
		{packet, workshop, "packet is VACUOUS"},
		{packet, both, "home is FAIL"},
	} {
		plan, err := probes.Prepare(probes.Options{PacketDir: c.packet, ScratchDir: t.TempDir()})
		check(t, err)
		results, err := plan.Run(t.Context(), isolationtest.Launch(t, c.boundary, isolation.Options{Backend: "userns"}), "")
		check(t, errors.Join(err, plan.Close()))
		if err := probes.Admit(results, nil); (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
