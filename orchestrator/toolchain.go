package orchestrator

import (
	"context"
	"os"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/toolchain"
)

// ToolchainOptions describe a toolchain: an image, or else what to collect from this
// machine beside a shell and its utilities.
type ToolchainOptions struct {
	// Config is the path of the config, if not the usual one.
	Config string
	// Image has the toolchain's Name, and a From if it is imported.
	Image runtimes.ImportOptions
	// Programs are names on PATH, or paths. Folders are paths, or FOLDER=PLACE to move
	// one. Env is NAME=value.
	Programs, Folders, Env []string
}

// AddToolchain stores a runtime in which tests can run, and returns its digest.
func AddToolchain(ctx context.Context, options ToolchainOptions) (string, error) {
	image := options.Image
	switch err := config.CheckToolchainName(image.Name); {
	case err != nil:
		return "", err
	case image.From == "" && image != (runtimes.ImportOptions{Name: image.Name}):
		return "", problem.Input("these options are for an image, and none is named").Hint("add --from IMAGE, or leave them out")
	case image.From != "" && len(options.Programs)+len(options.Folders)+len(options.Env) > 0:
		return "", problem.Input("nothing can be added to an image").Hint("leave out --from, or --program, --folder and --env")
	}
	runtime, err := obtainToolchain(ctx, options)
	if err != nil {
		return "", err
	}
	runtime.Close()
	return runtime.Digest, nil
}

func obtainToolchain(ctx context.Context, options ToolchainOptions) (*runtimes.Runtime, error) {
	store, err := runtimeStore()
	if err != nil {
		return nil, err
	}
	if options.Image.From != "" {
		options.Image.Entry = toolchain.Entry
		return store.Import(ctx, options.Image)
	}
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	private, err := config.LoadPrivate(options.Config)
	if err != nil {
		return nil, err
	}
	recipe := toolchain.Recipe{Programs: options.Programs, Folders: options.Folders, Env: options.Env}
	source, err := recipe.Source(options.Image.Name, append(private, privateTo(state)...))
	if err != nil {
		return nil, err
	}
	return store.Collect(ctx, source)
}

func privateTo(state home.State) toolchain.Private {
	return toolchain.Private{{What: "the state folder", Path: string(state), Whole: true}, {What: "your home folder", Path: os.Getenv("HOME")}}
}

// collectShell opens the built-in toolchain.
func collectShell(ctx context.Context) (*runtimes.Runtime, error) {
	store, err := runtimeStore()
	if err != nil {
		return nil, err
	}
	source, err := toolchain.Recipe{}.Source(toolchain.Shell, nil)
	if err != nil {
		return nil, err
	}
	return store.Collect(ctx, source)
}

// loadPinned gives the built-in toolchain its digest, if the policy needs that.
func (c Choices) loadPinned(ctx context.Context) (*config.Settings, error) {
	settings, err := c.load()
	if err != nil || settings.Test == nil || settings.Test.Runtime != "" {
		return settings, err
	}
	shell, err := collectShell(ctx)
	if err != nil {
		return nil, err
	}
	shell.Close()
	return settings.WithShell(shell.Digest), nil
}

func openToolchain(state home.State, digest string) (*runtimes.Runtime, error) {
	store, err := runtimes.Open(runtimes.Options{Dir: state.Runtimes()})
	if err != nil {
		return nil, err
	}
	runtime, err := store.Get(digest)
	if err != nil {
		return nil, err
	}
	if err := toolchain.Check(runtime); err != nil {
		runtime.Close()
		return nil, err
	}
	return runtime, nil
}
