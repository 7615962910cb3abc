package orchestrator

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/device"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/packets"
)

// DeviceHeaderOptions say what a device is to demand of a receipt.
type DeviceHeaderOptions struct {
	// Choices matter only for the config that may name the repository at Dir.
	Choices
	// Key is the ledger's public key, or the path of a trust file.
	Key string
	// Repo is the repository's name, or its SHA-256. Dir is a folder of the
	// repository. Exactly one is needed.
	Repo, Dir string
	// Policies are the digests of the policies that will do, at least one.
	Policies []string
	// Follow makes the device follow the log by consistency proofs.
	Follow bool
	// Permits makes the device take permits. Without a repository and policies it
	// takes nothing else.
	Permits bool
	// UnwitnessedPermits exempts permits from the trust file's quorum.
	UnwitnessedPermits bool
	// Out is a file to write the header to, or "".
	Out string
}

// DeviceHeader returns the C header of a device's pins, and the name of the
// repository that it pins, unless only its digest was given.
func DeviceHeader(ctx context.Context, options DeviceHeaderOptions) (header []byte, repository string, err error) {
	pins := device.Pins{Follow: options.Follow, Permits: options.Permits, WaiveQuorum: options.UnwitnessedPermits}
	if options.UnwitnessedPermits && !options.Permits {
		return nil, "", problem.Input("--unwitnessed-permits is for a device that takes permits").Hint("pass --permits too")
	}
	if pins.Trust, err = loadTrust(options.Key); err != nil {
		return nil, "", err
	}
	if options.takesUpdates() {
		if pins.Policies, err = options.policyDigests(); err != nil {
			return nil, "", err
		}
		if repository, pins.Repo, err = options.repository(ctx); err != nil {
			return nil, "", err
		}
	}
	if header, err = pins.Header(); err != nil {
		return nil, "", err
	}
	if options.Out == "" {
		return header, repository, nil
	}
	if err := checkReplaceable(options.Out, options.Key); err != nil {
		return nil, "", err
	}
	return header, repository, home.Replace(options.Out, header)
}

func (o DeviceHeaderOptions) takesUpdates() bool {
	return !o.Permits || o.Repo != "" || o.Dir != "" || len(o.Policies) > 0 || o.Follow
}

func (o DeviceHeaderOptions) policyDigests() (digests [][32]byte, err error) {
	const hint = "`sequester policy digest` prints one, given the review's --host, --provider and --model"
	for _, policy := range o.Policies {
		digest, ok := pinnedDigest(policy)
		if !ok {
			return nil, problem.Input("--policy %q is not a SHA-256 digest", policy).Hint(hint)
		}
		if !slices.Contains(digests, digest) {
			digests = append(digests, digest)
		}
	}
	if len(digests) == 0 {
		return nil, problem.Input("no policy was given").Hint(hint)
	}
	return digests, nil
}

// repository refuses what is likely a slip, since a device with a wrong pin
// cannot be sent the image that would mend it.
func (o DeviceHeaderOptions) repository(ctx context.Context) (name string, digest [32]byte, err error) {
	const hint = "`sequester verify --json` prints a receipt's repo, and -C DIR finds a checkout's"
	if (o.Repo == "") == (o.Dir == "") {
		return "", digest, problem.Input("the repository must be given once").Hint("pass either --repository or -C")
	}
	if digest, ok := pinnedDigest(o.Repo); ok {
		return "", digest, nil
	}
	switch name = o.Repo; {
	case name == "":
		name, err = o.nameAtDir(ctx)
	case len(name) >= 32 && strings.Trim(strings.ToLower(strings.TrimPrefix(name, "sha256:")), "0123456789abcdef") == "":
		err = problem.Input("--repository %q looks like a digest, but has not 64 digits", name).Hint(hint)
	case !isNormalName(name):
		err = problem.Input("--repository %q is not a repository's name, such as example.com/acme/lamp", name).Hint(hint)
	}
	return name, sha256.Sum256([]byte(name)), err
}

// isNormalName reports whether name could have come from an origin's URL or a folder.
func isNormalName(name string) bool {
	host, _, hasPath := strings.Cut(name, "/")
	if before, port, found := strings.Cut(host, ":"); found && port != "" && strings.Trim(port, "0123456789") == "" {
		name = before + name[len(host):] // the normal form keeps an unusual port
	}
	upperCaseHost := hasPath && strings.Contains(host, ".") && host != strings.ToLower(host)
	return !upperCaseHost && name == packets.RepositoryName(strings.TrimSpace(name))
}

func (o DeviceHeaderOptions) nameAtDir(ctx context.Context) (string, error) {
	settings, err := o.load()
	if err != nil {
		return "", err
	}
	candidate, err := packets.Resolve(ctx, packets.ResolveOptions{Dir: o.Dir, Range: "HEAD"})
	if err != nil {
		return "", err
	}
	defer candidate.Close()
	return settings.RepositoryName(candidate), nil
}

func pinnedDigest(text string) (digest [32]byte, ok bool) {
	data, err := hex.DecodeString(strings.TrimPrefix(strings.TrimSpace(text), "sha256:"))
	if err != nil || len(data) != len(digest) {
		return digest, false
	}
	return [32]byte(data), true
}
