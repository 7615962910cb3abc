package orchestrator

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/packets"
	"github.com/sequester/sequester/packets/artifact"
)

// RuntimeInfo describes a stored runtime. Host is the name of its Task Host or of
// the toolchain, and empty for a damaged one.
type RuntimeInfo struct {
	Host    string    `json:"host"`
	Version string    `json:"version"`
	Digest  string    `json:"digest"`
	Size    int64     `json:"bytes"`
	Used    time.Time `json:"used"` // to the hour
	Pinned  bool      `json:"pinned"`
}

func describeRuntimes(list []*runtimes.Runtime, pins []string) []RuntimeInfo {
	infos := []RuntimeInfo{}
	for _, r := range list {
		infos = append(infos, RuntimeInfo{r.Name, r.Version, r.Digest, r.Size, r.Used.UTC().Truncate(time.Second), slices.Contains(pins, r.Digest)})
	}
	return infos
}

func runtimeStore() (*runtimes.Store, error) {
	state, err := home.FindState()
	if err == nil {
		err = state.Make()
	}
	if err != nil {
		return nil, err
	}
	return runtimes.Open(runtimes.Options{Dir: state.Runtimes()})
}

// AddRuntime stores a runtime of the Task Host options.Name and returns its
// digest. Without options.From, it is collected from the installed program.
func AddRuntime(ctx context.Context, options runtimes.ImportOptions) (string, error) {
	outside := adapters.Lookup(options.Name)
	if outside == nil {
		hosts := slices.DeleteFunc(adapters.Hosts(), func(name string) bool { return adapters.Lookup(name) == nil })
		return "", problem.Input("%q is no Task Host that has a runtime", options.Name).Hint("those are %s; for a toolchain, write --toolchain NAME", strings.Join(hosts, ", "))
	}
	if options.From == "" && options != (runtimes.ImportOptions{Name: options.Name}) {
		return "", problem.Input("these options are for an image, and none is named").Hint("add --from IMAGE, or leave them out")
	}
	if err := outside.CheckVersion(options.Version); err != nil {
		return "", err
	}
	store, err := runtimeStore()
	if err != nil {
		return "", err
	}
	runtime, err := obtainRuntime(ctx, store, options)
	if err != nil {
		return "", err
	}
	defer runtime.Close()
	return runtime.Digest, outside.CheckVersion(runtime.Version)
}

func obtainRuntime(ctx context.Context, store *runtimes.Store, options runtimes.ImportOptions) (*runtimes.Runtime, error) {
	if options.From != "" {
		return store.Import(ctx, options)
	}
	source, err := adapters.Find(ctx, options.Name)
	if err != nil {
		return nil, err
	}
	return store.Collect(ctx, source)
}

// pinnedRuntimes returns the digests that the config pins, and those that bots run on.
func pinnedRuntimes(choices Choices) ([]string, error) {
	pins, err := config.LoadPins(choices.Config)
	if err != nil {
		return nil, err
	}
	ofBots, err := bot.Runtimes()
	return append(pins, ofBots...), err
}

// ListRuntimes describes the stored runtimes.
func ListRuntimes(choices Choices) ([]RuntimeInfo, error) {
	pins, err := pinnedRuntimes(choices)
	if err != nil {
		return nil, err
	}
	store, err := runtimeStore()
	if err != nil {
		return nil, err
	}
	list, err := store.List()
	return describeRuntimes(list, pins), err
}

// ExportRuntime writes a runtime as an image, and returns that image's name.
func ExportRuntime(ctx context.Context, digest string, options runtimes.ExportOptions) (string, error) {
	store, err := runtimeStore()
	if err != nil {
		return "", err
	}
	return store.Export(ctx, digest, options)
}

// PruneRuntimes removes runtimes. One that the config or a bot pins goes only if it is named.
func PruneRuntimes(choices Choices, options runtimes.PruneOptions) (removed, inUse []RuntimeInfo, err error) {
	pins, err := pinnedRuntimes(choices)
	if err != nil {
		return nil, nil, err
	}
	store, err := runtimeStore()
	if err != nil {
		return nil, nil, err
	}
	options.Keep = slices.Concat(options.Keep, pins)
	pruned, err := store.Prune(options)
	return describeRuntimes(pruned.Removed, pins), describeRuntimes(pruned.InUse, pins), err
}

// PullPacket fetches a packet, with the care for its folder that ExportPacket takes.
func PullPacket(ctx context.Context, options artifact.Options) (*packets.Manifest, error) {
	if err := home.CheckOut(options.Dir); err != nil {
		return nil, err
	}
	return artifact.Pull(ctx, options)
}
