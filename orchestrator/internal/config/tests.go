package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/toolchain"
)

const maxCommandBytes = 4 << 10

// test is an entry under `tests`.
type test struct {
	Command   string            `key:"command"`
	Runtime   keyword           `key:"runtime"`
	Copy      keyword           `key:"copy"`
	Caches    map[string]string `key:"caches"`
	Env       map[string]string `key:"env"`
	Time      duration          `key:"time"`
	Memory    size              `key:"memory"`
	Disk      size              `key:"disk"`
	Processes count             `key:"processes"`
}

// Test is how the candidate's tests are run.
type Test struct {
	// Name is empty for a command that the config does not name.
	Name    string
	Command string
	// Runtime is a toolchain's digest. For the built-in one it is empty until WithShell.
	Runtime string
	Copy    evidence.TestCopy
	// Caches gives each one's folder by its name.
	Caches map[string]string
	Env    []string
	// Limits.Time is the command's own.
	Limits isolation.Limits
}

// Policy returns nil for no test.
func (t *Test) Policy() *evidence.TestPolicy {
	if t == nil {
		return nil
	}
	return &evidence.TestPolicy{
		Command: t.Command, Runtime: t.Runtime, Copy: t.Copy, Caches: slices.Sorted(maps.Keys(t.Caches)), Env: t.Env,
		Milliseconds: t.Limits.Time.Milliseconds(), Memory: t.Limits.Memory, Disk: t.Limits.Disk, Processes: t.Limits.Processes,
	}
}

func (t *Test) time() time.Duration {
	if t == nil {
		return 0
	}
	return t.Limits.Time
}

// CheckToolchainName refuses a name that the config could not pin.
func CheckToolchainName(name string) error {
	switch {
	case name == toolchain.Shell || slices.Contains(adapters.Hosts(), name):
		return problem.Input("the name %q is built in", name).Hint("give the toolchain another")
	case !isName(name) || name != strings.ToLower(name):
		return problem.Input("a toolchain's name is up to %d small letters, digits, dots, dashes and underscores", maxNameBytes)
	}
	return nil
}

func isName(name string) bool {
	return strings.Trim(name, ".") != "" && len(name) <= maxNameBytes && !strings.ContainsFunc(name, notInReviewerName)
}

func checkCommand(command string) error {
	if strings.TrimSpace(command) == "" || len(command) > maxCommandBytes || !utf8.ValidString(command) || strings.ContainsRune(command, 0) {
		return problem.Input("a test needs a command, which is text of at most %d bytes", maxCommandBytes).Hint("as in: sh test.sh")
	}
	return nil
}

func (f *file) validateTests() error {
	for _, name := range slices.Sorted(maps.Keys(f.Toolchains)) {
		err := CheckToolchainName(string(name))
		if err == nil && !runtimes.IsDigest(f.Toolchains[name]) {
			err = problem.Input("toolchain %q is not pinned by a digest", name).Hint("`sequester runtime add --toolchain %s` prints one", name)
		}
		if err != nil {
			return f.at("toolchains."+string(name), err)
		}
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(f.Tests)) {
		if err := f.validateTest(name); err != nil {
			return err
		}
		names = append(names, string(name))
	}
	if f.Test != "" && !slices.Contains(names, string(f.Test)) {
		return f.at("test", problem.Input("%q is no name under `tests`", safetext.Clip(string(f.Test), 60)).
			Hint("define it, as in tests: {unit: {command: sh test.sh}}, and write test: unit"))
	}
	return nil
}

func (f *file) validateTest(name keyword) error {
	t, at := f.Tests[name], "tests."+string(name)
	if !isName(string(name)) {
		return f.at(at, problem.Input("a test's name is up to %d letters, digits, dots, dashes and underscores", maxNameBytes))
	}
	if err := cmp.Or(checkCommand(t.Command), f.test(name, t).Limits.Validate()); err != nil {
		return f.at(at, err)
	}
	if err := f.checkToolchain(t.Runtime); err != nil {
		return f.at(at+".runtime", err)
	}
	if err := oneOf("copy", t.Copy, []string{string(evidence.CopyPacket), string(evidence.CopyCommit)}); err != nil && t.Copy != "" {
		return f.at(at+".copy", err)
	}
	return f.validateSurroundings(at, t.Caches, t.Env)
}

func (f *file) checkToolchain(name keyword) error {
	if _, pinned := f.Toolchains[name]; pinned || name == "" || name == toolchain.Shell {
		return nil
	}
	return problem.Input("%q is no name under `toolchains`", safetext.Clip(string(name), 80)).
		Hint("make one with `sequester runtime add --toolchain NAME`, and pin it: toolchains: {NAME: DIGEST}")
}

// validateSurroundings checks the `caches` and `env` of the section at.
func (f *file) validateSurroundings(at string, caches, env map[string]string) error {
	for _, cache := range slices.Sorted(maps.Keys(caches)) {
		if !isName(cache) {
			return f.at(at+".caches."+cache, problem.Input("a cache's name is up to %d letters, digits, dots, dashes and underscores", maxNameBytes).
				Hint("write NAME: FOLDER; the sandbox sees it at %s/NAME", toolchain.CacheDir))
		}
	}
	for _, variable := range slices.Sorted(maps.Keys(env)) {
		if variable == "" || variable == "HOME" || strings.ContainsFunc(variable, notInVariableName) || strings.ContainsRune(env[variable], 0) {
			return f.at(at+".env."+variable, problem.Input("%s cannot set the variable %q", at, variable))
		}
	}
	return nil
}

func (f *file) test(name keyword, t test) *Test {
	return &Test{
		Name: string(name), Command: strings.TrimSpace(t.Command), Runtime: f.Toolchains[t.Runtime],
		Copy: cmp.Or(evidence.TestCopy(t.Copy), evidence.CopyPacket), Caches: f.cacheFolders(t.Caches), Env: variables(t.Env),
		Limits: isolation.Limits{
			Time: cmp.Or(time.Duration(t.Time), 10*time.Minute), Memory: cmp.Or(int64(t.Memory), 4<<30),
			Disk: cmp.Or(int64(t.Disk), 1<<30), Processes: cmp.Or(int(t.Processes), 1024),
		},
	}
}

func (f *file) cacheFolders(written map[string]string) map[string]string {
	folders := map[string]string{}
	for cache, folder := range written {
		folders[cache] = f.localPath(folder)
	}
	return folders
}

func variables(env map[string]string) (sorted []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		sorted = append(sorted, name+"="+env[name])
	}
	return sorted
}

// tested is choose, with the test that the flags or else the config name.
func (f *file) tested(flags Flags) (*Settings, error) {
	s, err := f.choose(flags)
	if err != nil {
		return nil, err
	}
	s.file = f
	return s.WithTest(cmp.Or(flags.Test, string(f.Test)), false)
}

// TestNames returns the names under `tests`, sorted.
func (s *Settings) TestNames() []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(s.file.Tests)) {
		names = append(names, string(name))
	}
	return names
}

// WithTest returns settings with the test that has this name or this very command, in
// place of the default one. Unless onlyConfigured, any other command runs in the
// built-in toolchain. "" changes nothing.
func (s *Settings) WithTest(nameOrCommand string, onlyConfigured bool) (*Settings, error) {
	if nameOrCommand == "" {
		return s, nil
	}
	name, command := toKeyword(nameOrCommand), strings.TrimSpace(nameOrCommand)
	if named, ok := s.file.Tests[name]; ok {
		return s.withTest(s.file.test(name, named)), nil
	}
	fitting := slices.DeleteFunc(s.TestNames(), func(name string) bool { return strings.TrimSpace(s.file.Tests[keyword(name)].Command) != command })
	switch {
	case len(fitting) == 1:
		return s.WithTest(fitting[0], true)
	case len(fitting) > 1:
		return nil, problem.Input("more than one test has that command").Hint("choose by name: %s", strings.Join(fitting, ", "))
	case onlyConfigured:
		return nil, problem.Input("the daemon's config has no test with the name or the command %q", safetext.Clip(command, 60)).
			Hint("its owner can add one under `tests`; it has %s", cmp.Or(strings.Join(s.TestNames(), ", "), "none"))
	}
	return s.withTest(s.file.test("", test{Command: command})), checkCommand(command)
}

// withTest lengthens the life of each reviewer's sandbox, which waits while the tests run.
func (s *Settings) withTest(t *Test) *Settings {
	if t.Runtime == "" {
		t.Runtime = s.shell
	}
	longer := func(s Settings, by time.Duration) *Settings {
		s.Limits.Time += by
		return &s
	}
	by := t.time() - s.Test.time()
	tested := longer(*s, by)
	if tested.Test = t; s.Panel != nil {
		tested.Panel = &Panel{Quorum: s.Panel.Quorum}
		for _, member := range s.Panel.Members {
			tested.Panel.Members = append(tested.Panel.Members, longer(*member, by))
		}
	}
	return tested
}

// WithShell returns settings in which the built-in toolchain has this digest.
func (s *Settings) WithShell(digest string) *Settings {
	pinned := *s
	if pinned.shell = digest; s.Test == nil {
		return &pinned
	}
	t := *s.Test
	return pinned.withTest(&t)
}

// PinShell is WithShell for every reviewer. Call it before the catalog is shared.
func (c *Catalog) PinShell(digest string) {
	for i, s := range c.reviewers {
		c.reviewers[i] = s.WithShell(digest)
	}
}

// Private lists the config and the keys that it names.
func (s *Settings) Private() toolchain.Private { return s.file.private() }

// LoadPrivate is Settings.Private, whichever reviewer the config names.
func LoadPrivate(path string) (toolchain.Private, error) {
	f, err := read(path)
	if err != nil {
		return nil, err
	}
	return f.private(), nil
}

func (f *file) private() toolchain.Private {
	private := toolchain.Private{{What: "the config", Path: f.path}}
	keys := []string{f.Serve.TLSKey}
	for _, name := range slices.Sorted(maps.Keys(f.Providers)) {
		keys = append(keys, f.Providers[name].KeyFile)
	}
	for _, key := range keys {
		if key != "" {
			private = append(private, toolchain.Place{What: "a key file", Path: f.localPath(key)})
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(f.Repositories)) {
		private = append(private, toolchain.Place{What: "a repository under review", Path: f.localPath(folder), Whole: true})
	}
	return private
}
