package toolchain

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/review"
	"github.com/sequester/sequester/internal/userland"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/isolation/runtimes"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

// CacheDir holds each cache, under its name.
const CacheDir = "/cache"

// Check refuses the runtime of a Task Host.
func Check(runtime *runtimes.Runtime) error {
	if !slices.Equal(runtime.Entry, []string{Entry}) {
		return problem.Input("the runtime %s is one of %s, and no toolchain", runtime.Digest, runtime.Name).
			Hint("make one with `sequester runtime add --toolchain NAME`")
	}
	return nil
}

// Furnish returns a writable boundary with a toolchain in it. caches gives the folder
// of each by its name, as Private.CheckCache returned it. dir is an empty folder for
// the sandbox's own files.
func Furnish(runtime *runtimes.Runtime, caches map[string]string, env []string, dir string) (isolation.Boundary, error) {
	b := isolation.Boundary{
		Writable: true, Proc: true,
		Env: userland.WithDefaults(userland.WithDefaults(env, runtime.Env...), userland.Path, "CI=true"),
	}
	places := []string{CacheDir, review.ContextDir}
	for _, file := range userland.Etc(Entry) {
		mount := isolation.Mount{Source: filepath.Join(dir, filepath.Base(file.Path)), Target: file.Path}
		if err := home.WriteForSandbox(mount.Source, []byte(file.Content)); err != nil {
			return b, err
		}
		b.Mounts, places = append(b.Mounts, mount), append(places, mount.Target)
	}
	for _, name := range slices.Sorted(maps.Keys(caches)) {
		b.Mounts = append(b.Mounts, isolation.Mount{Source: caches[name], Target: CacheDir + "/" + name})
	}
	mounts, err := runtime.MountsAround(places...)
	b.Mounts = append(b.Mounts, mounts...)
	return b, err
}
