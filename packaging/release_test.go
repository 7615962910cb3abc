//go:build dist

package packaging_test

import (
	"debug/buildinfo"
	"debug/elf"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/gitrepo"
)

const (
	module = "github.com/sequester/sequester"
	tag    = "v1.2.3"
)

// tagged returns a checkout of the same source, committed, whose only tag is at its head.
func tagged(t *testing.T) *gitrepo.Repo {
	t.Helper()
	repo := gitrepo.At(t, snapshot(t))
	repo.Git(append([]string{"tag", "--delete"}, strings.Fields(repo.Git("tag"))...)...)
	repo.Git("checkout", "-q", "-B", "main")
	repo.Commit("Release")
	// As a build before tagging does, this leaves another version of the commit in Go's cache.
	inFolder(t, repo.Dir, `go list -buildvcs=true -json ./cmd/sequester`)
	repo.Git("tag", tag)
	return repo
}

// pastTheTag adds a commit, and returns it and the version that Go gives it.
func pastTheTag(repo *gitrepo.Repo) (version, commit string) {
	commit = repo.Commit("Go on")
	return "v1.2.4-0.20231114221320-" + commit[:12], commit
}

func TestChecksumsCoverEveryFile(t *testing.T) {
	wantEqual(t, "checked files", inFolder(t, "../dist", `LC_ALL=C sha256sum --check --strict SHA256SUMS | sed 's/: OK$//'`),
		inFolder(t, "../dist", `LC_ALL=C ls -A | grep -vx SHA256SUMS`))
}

func TestEachBinaryIsOfThisCommitAndForItsPlatform(t *testing.T) {
	t.Parallel()
	binaries, _ := filepath.Glob("../dist/sequester-*")
	if len(binaries) == 0 {
		t.Fatal("dist/ has no binary")
	}
	commit, notices := inFolder(t, "..", "git rev-parse HEAD"), read(t, "../dist/THIRD-PARTY-NOTICES")
	for _, binary := range binaries {
		info, err := buildinfo.ReadFile(binary)
		if err != nil {
			t.Fatal(err)
		}
		system, arch, _ := strings.Cut(strings.TrimPrefix(binary, "../dist/sequester-"), "-")
		for key, value := range map[string]string{"GOOS": system, "GOARCH": arch, "CGO_ENABLED": "0", "vcs.revision": commit} {
			if !slices.Contains(info.Settings, debug.BuildSetting{Key: key, Value: value}) {
				t.Errorf("%s was not built with %s=%s: %v", binary, key, value, info.Settings)
			}
		}
		for _, linked := range info.Deps {
			if !strings.Contains(notices, "\n======== "+linked.Path+"@"+linked.Version+"/") {
				t.Errorf("%s links %s, which has no notice", binary, linked.Path)
			}
		}
		if system != "linux" {
			continue
		}
		file, err := elf.Open(binary)
		if err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
			t.Errorf("%s is not static", binary)
		}
		file.Close()
		inFolder(t, ".", `
			deb=$(echo ../dist/sequester_*_"$2".deb)
			[ "$(dpkg-deb --field "$deb" Architecture)" = "$2" ]
			dpkg-deb --fsys-tarfile "$deb" | tar -xO ./usr/bin/sequester | cmp - "$1"`, binary, arch)
	}
}

func TestAnotherUserInAnotherPlaceBuildsTheSameBytes(t *testing.T) {
	t.Parallel()
	// A user namespace gives another id, and still the caches.
	sums := inFolder(t, snapshot(t), `
		export GOCACHE=$(go env GOCACHE) GOMODCACHE=$(go env GOMODCACHE) HOME=$1 TMPDIR=$1
		chmod g+s "$TMPDIR"
		git config --global core.autocrlf true
		git config --global core.excludesFile ~/ignored
		echo ignored.go >~/ignored
		echo 'not Go' >cmd/sequester/ignored.go
		export GOENV=~/goenv
		echo GOAMD64=v3 >"$GOENV"
		umask 077
		TZ=Pacific/Kiritimati LC_ALL=C.UTF-8 SOURCE_DATE_EPOCH=1 USER=another XZ_OPT=-9 GZIP=-1 TAR_OPTIONS=--format=pax \
			DPKG_DEB_COMPRESSOR_TYPE=gzip DPKG_DEB_THREADS_MAX=1 \
			CGO_ENABLED=1 GOFLAGS='-buildvcs=false -tags=netgo -gcflags=-N' GOOS=windows GOEXPERIMENT=fieldtrack GOFIPS140=latest \
			unshare --map-user=1234 --map-group=1234 packaging/dist "$2" >&2
		grep -v NOTICES dist/SHA256SUMS`, t.TempDir(), native)
	if strings.Count(sums, "\n") != 1 {
		t.Fatalf("want a binary and a package, got\n%s", sums)
	}
	first := read(t, "../dist/SHA256SUMS")
	for line := range strings.Lines(sums) {
		if !strings.Contains(first, line) {
			t.Errorf("%s is not among\n%s", line, first)
		}
	}
}

func TestGoBuildKnowsItsVersion(t *testing.T) {
	t.Parallel()
	repo := tagged(t)
	version, commit := pastTheTag(repo)
	run := func(script string, args ...string) string { return inFolder(t, repo.Dir, script, args...) }
	run(`make build`)
	wantVersion(t, run, "bin/sequester", version, commit)
}

func TestGoInstallFromAGitURLServesANormalUser(t *testing.T) {
	t.Parallel()
	repo := tagged(t)
	caches := strings.Split(inFolder(t, "..", "go env GOROOT GOCACHE GOMODCACHE"), "\n")
	m := newMachine(t, caches[2]) // This made-up release must not stay among the modules.
	// Other modules come from the cache, which go.sum has vouched for.
	m.asRoot(`
		export HOME=$(mktemp -d -p /run) GOCACHE=$2 GOMODCACHE=$3 GOPRIVATE=$4 GOBIN=/usr/local/bin
		export GOPROXY=off GOSUMDB=off GIT_ALLOW_PROTOCOL=file GOTOOLCHAIN=local CGO_ENABLED=0 GOFLAGS=-trimpath
		export GODEBUG=goindex=0 # Its index would remember the files of an earlier run under the same version.
		rm -rf "$GOMODCACHE/cache/download/$4" "$GOMODCACHE/$4"@*
		cd && git clone -q --bare "$5" origin
		git config --global "url.file://$PWD/origin.insteadOf" "https://$4"
		"$1/bin/go" install "$4/cmd/sequester@latest"`, append(caches, module, repo.Dir)...)
	if err := os.RemoveAll(repo.Dir); err != nil {
		t.Fatal(err)
	}
	wantVersion(t, m.asNobody, "sequester", tag, "")
	m.doesTheMainJob()
}
