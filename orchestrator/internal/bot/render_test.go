package bot

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/testkit/isolationtest"
)

func (u user) render(text, program string) (*Declaration, []File) {
	u.Helper()
	d, err := Parse("a", []byte(text))
	u.must(err)
	files, err := d.Render(program)
	u.must(err)
	return d, files
}

func (u user) output(env []string, argv ...string) string {
	u.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.Fatalf("%v: %v\n%s", argv, err, out)
	}
	return string(out)
}

func TestTheBoundaryListsAllThatIsGiven(t *testing.T) {
	u := newUser(t)
	_, files := u.render(everything, "/bin/sequester")
	got := strings.ReplaceAll(string(files[slices.IndexFunc(files, func(f File) bool { return f.Path == "boundary.txt" })].Data), u.home, "~")
	if want, err := os.ReadFile("testdata/boundary.txt"); err != nil || got != string(want) {
		t.Errorf("%v\n%s", err, got)
	}
}

func TestSystemdLaunchdAndTheShellReadWhatWasMeant(t *testing.T) {
	isolationtest.Need(t, "systemd-analyze")
	isolationtest.Need(t, "python3")
	for _, odd := range []string{"a b%n;<&>é", "%h $X ${Y} \"'\\\t\n[Service]\nUser=x ]]>\\"} {
		u := newUser(t)
		program, state := u.path(odd+"/sequester"), u.path(odd)
		u.write(odd+"/sequester", "#!/bin/sh\nprintf '%s|' \"$SEQUESTER_HOME\" \"$@\"\n")
		u.must(os.Chmod(program, 0o700))
		t.Setenv("SEQUESTER_HOME", state)
		d, files := u.render(everything, program)
		_, err := d.WriteRendered(files)
		u.must(err)
		rendered := u.path("rendered") // systemd-analyze would split the odd path.
		u.must(os.Rename(d.Places().Rendered, rendered))

		if got := u.output(nil, rendered+"/bin/calendar"); got != state+"|bot|service|a|calendar|" {
			t.Errorf("the entry point passes %q", got)
		}

		var plist struct {
			Label                string
			Disabled             bool
			ProgramArguments     []string
			EnvironmentVariables map[string]string
		}
		for _, s := range d.Services() {
			const script = "import json, plistlib, sys; json.dump(plistlib.load(open(sys.argv[1], 'rb')), sys.stdout)"
			u.must(json.Unmarshal([]byte(u.output(nil, "python3", "-c", script, rendered+"/launchd/"+s.Label+".plist")), &plist))
			if plist.Label != s.Label || plist.Disabled != (s.Name == Gateway) || plist.EnvironmentVariables["SEQUESTER_HOME"] != state ||
				!slices.Equal(plist.ProgramArguments, []string{program, "bot", "service", "a", s.Name}) {
				t.Errorf("the plist is %+v", plist)
			}
		}

		units, err := filepath.Glob(rendered + "/systemd/*")
		u.must(err)
		env, verify := []string{"HOME=" + u.home, "XDG_RUNTIME_DIR=" + t.TempDir()}, append([]string{"systemd-analyze", "--user", "verify"}, units...)
		if said := u.output(env, verify...); len(units) != 3 || strings.Contains(said, "sequester") {
			t.Errorf("of %v systemd says: %s", units, said)
		}
		// At this level it prints each unit as it has understood it.
		_, gateway, _ := strings.Cut(u.output(append(env, "SYSTEMD_LOG_LEVEL=debug"), verify...), "-> Unit sequester-bot-a.gateway.service:")
		gateway, _, _ = strings.Cut(gateway, "-> Unit ")
		for _, want := range []string{
			"Environment: SEQUESTER_HOME=" + state + "\n", " bot service a gateway\n", "After: " + DaemonUnit,
			"Requires: sequester-bot-a.calendar.service", "After: sequester-bot-a.calendar.service", "WantedBy: sequester-bot-a.calendar.service",
		} {
			if !strings.Contains(gateway, want) {
				t.Errorf("%q is missing from\n%s", want, gateway)
			}
		}
	}
	u := newUser(t)
	d, _ := u.render(head, "/bin/sequester")
	for _, program := range []string{"/a\x1b", "/\xff", "/\uffff"} {
		if _, err := d.Render(program); !problem.IsInput(err) {
			t.Errorf("%q: %v", program, err)
		}
	}
}

func TestRenderTellsHandEditsFromStaleFilesAndKeepsThem(t *testing.T) {
	u := newUser(t)
	wantFound := func(found []Difference, err error, want string) {
		t.Helper()
		var got []string
		for _, d := range found {
			got = append(got, fmt.Sprint(d.How, " ", filepath.Base(d.Path)))
		}
		if u.must(err); strings.Join(got, ", ") != want {
			t.Errorf("got  %s\nwant %s", strings.Join(got, ", "), want)
		}
	}
	d, files := u.render(head+"mcp: {s: {command: /bin/x, port: 9000}}", "/bin/sequester")
	found, err := d.Compare(files)
	if left, _ := os.ReadDir(u.home); err != nil || len(found) != len(files) || len(left) > 0 {
		t.Fatalf("a check finds %v, %v, and leaves %v", found, err, left)
	}
	_, err = d.WriteRendered(files)
	u.must(err)
	found, err = d.Compare(files)
	wantFound(found, err, "")

	rendered := ".local/state/sequester/bots/a/rendered/"
	u.write(rendered+"env/s.env", "mine")
	u.write(rendered+"systemd/added.service", "added")
	u.write("precious", "precious")
	u.must(os.Chmod(u.path(rendered+"bin/gateway"), 0o600))
	u.must(os.RemoveAll(u.path(rendered + "launchd")))
	u.must(os.Remove(u.path(rendered + "env/gateway.env")))
	u.link(rendered+"env/gateway.env", u.path("precious"))
	d, files = u.render(head, "/bin/sequester")
	const want = "edited gateway, stale s, stale boundary.txt, edited gateway.env, edited s.env, missing sequester.bot.a.gateway.plist, " +
		"edited added.service, stale sequester-bot-a.gateway.service, stale sequester-bot-a.s.service"
	found, err = d.Compare(files)
	wantFound(found, err, want)
	found, err = d.WriteRendered(files)
	wantFound(found, err, want)
	for path, want := range map[string]string{found[4].Copy: "mine", found[6].Copy: "added", u.path("precious"): "precious"} {
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s has %q, want %q", path, got, want)
		}
	}
	found, err = d.Compare(files)
	wantFound(found, err, "")
}

// systemd expands variables only when it runs a command, which its verifier does not.
func TestACommandHasNoVariableForSystemdToExpand(t *testing.T) {
	const want = `/bin/sh -c "exec \"$$0\" \"$$@\"" /$${X}/sequester serve`
	if got := execLine([]string{"/${X}/sequester", "serve"}); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
