export CGO_ENABLED := 0
# With one set of flags, the binary and the tests share what is compiled.
export GOFLAGS += -trimpath

LINT_VERSION := v2.15.0
LINT := .tools/golangci-lint-$(LINT_VERSION)
# The libraries that could share state between goroutines.
CONCURRENT = $(shell go list -f '{{$$p := .ImportPath}}{{range .Imports}}{{if eq . "sync" "sync/atomic" "context"}}{{$$p}} {{break}}{{end}}{{end}}' \
	./authority/... ./broker/... ./ledger/... ./packets/... ./isolation/... ./probes/... ./orchestrator/... ./terminal/...)
# Naming only these spares linking the tests of the others.
CLUSTERED = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func TestCluster' ./cmd ./orchestrator)))
FUZZ_TIME := 10s
PLATFORMS := linux-amd64 linux-arm64 darwin-arm64
HOSTS := $(CURDIR)/.tools/hosts
PEERS := $(CURDIR)/.tools/peers

.PHONY: build dist test-dist test test-interop test-console test-firmware test-peers test-ci-examples peers hosts test-unprivileged test-race test-faults test-workers lint compile cross fuzz bench

build:
	go build -o bin/sequester ./cmd/sequester

# A release, in dist/. docs/install.md tells what it holds.
dist:
	packaging/dist $(PLATFORMS)

test:
	go test -count=1 -timeout 20m ./...

# For root: the same tests as the user nobody.
test-unprivileged:
	go test -count=1 -timeout 20m -exec $(CURDIR)/.ci/as-nobody $$(go list ./... | grep -v /internal/layout)

# The real Claude Code, Codex, Hermes and OpenClaw, against a scripted provider.
test-interop: test-peers hosts
	go build -o $(HOSTS)/brokenhook ./cmd/sequester/testdata/brokenhook
	SEQUESTER_TEST_PEERS=$(PEERS) SEQUESTER_TEST_HOSTS=$(HOSTS) go test -count=1 -tags interop -timeout 20m -run 'TestHost|TestBrokenHook' ./cmd/sequester
	SEQUESTER_TEST_HOSTS=$(HOSTS) go test -count=1 -tags interop -run '^TestHost' ./terminal/...

hosts:
	set -e; for install in .ci/hosts/*; do $$install $(HOSTS); done

# The ledger's writer is killed 1,000 times, and each write of a recovery fails in turn.
test-faults:
	go test -count=1 -parallel 8 -run 'TestKills|TestAFailureAtAnyPoint' ./ledger -kills 1000 -fault-stride 1

# Tessera and torchwood read and cosign our log.
test-peers: peers
	SEQUESTER_TEST_PEERS=$(PEERS) go test -count=1 -tags interop -run '^TestPeer' ./cmd/sequester

# Workers and a daemon on a cluster of real NATS servers, through kills, freezes and restarts.
test-workers: peers
	SEQUESTER_TEST_PEERS=$(PEERS) go test -count=1 -tags interop -timeout 20m -run '^TestCluster' $(CLUSTERED)

# actionlint and shellcheck read contrib/, and a validator and reviewdog read our SARIF.
# The slower tests of the gate's scripts run here too.
test-ci-examples:
	.ci/ci-tools .tools/ci
	SEQUESTER_TEST_CI_TOOLS=$(CURDIR)/.tools/ci go test -count=1 -tags interop -run '^Test(Tools|CIGate|GitLab)' ./cmd/sequester

peers:
	go build -C internal/testkit/peers -o $(PEERS)/ ./... tool

# The C verifier and the device programs, on the host and under QEMU.
test-firmware:
	$(MAKE) -C firmware test
	.ci/esptool .tools
	SEQUESTER_TEST_ESPTOOL=$(CURDIR)/.tools/esptool go test -count=1 -tags firmware -run TestFirmware ./cmd/sequester ./orchestrator/internal/device

# The web console in headless Chromium, against the real daemon.
test-console:
	go test -count=1 -tags interop -run '^TestConsole' ./cmd/sequester

# For root: the package and `go install`, each installed behind overlays and used by nobody.
test-dist: dist
	go test -count=1 -tags dist -timeout 20m ./packaging

test-race:
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -count=1 -timeout 20m -race $(CONCURRENT)

lint: $(LINT)
	go vet -tags interop,firmware,dist,manpages ./...
	$(LINT) run
	cd internal/testkit/peers && go mod tidy -diff && $(CURDIR)/$(LINT) run

# Fills Go's cache and links nothing, so that targets run side by side do not each compile the same.
compile:
	go list -export -deps -test ./... >/dev/null

# After dist, only the packages that the program does not link are left to compile.
cross:
	GOOS=linux GOARCH=arm64 go build ./...
	GOOS=darwin GOARCH=arm64 go build ./...

fuzz:
	@set -e; for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZ_TIME) $$package; \
		done; \
	done
	$(MAKE) -C firmware fuzz FUZZ_TIME=$(FUZZ_TIME)

# A part that cannot be installed fails its own rows of the table, and no others.
bench: build peers
	-$(MAKE) -C firmware rv32
	-.ci/hosts/claude $(HOSTS)
	-.ci/hosts/codex $(HOSTS)
	-.ci/hosts/hermes $(HOSTS)
	-.ci/srt $(PEERS)
	SEQUESTER_TEST_HOSTS=$(HOSTS) SEQUESTER_TEST_PEERS=$(PEERS) go test -count=1 -tags interop,firmware -run '^$$' -bench . -benchtime 1x -timeout 60m ./bench -sequester $(CURDIR)/bin/sequester

$(LINT):
	GOBIN=$(CURDIR)/.tools go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv .tools/golangci-lint $@
