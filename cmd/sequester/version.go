package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/module"
)

// buildStamp is what Go recorded of this program's source when it built it.
type buildStamp struct {
	Version string `json:"version"`
	// Commit is abbreviated if only the version names it, and empty if nothing does.
	Commit   string `json:"commit"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "version", Short: "Print this program's version", Args: cobra.NoArgs,
		Long: `Version prints the tag that this program was built at or, between tags, a version
that ends in the commit. "+dirty" marks uncommitted changes, and "devel" a build
that Go made without asking git.`,
		Example: `  sequester version
  sequester version --json`,
	}
	return answers(cmd, func(context.Context, []string) (*buildStamp, error) {
		return new(stampOf(debug.ReadBuildInfo())), nil
	}, func(stamp *buildStamp) error { return printLine("sequester version " + stamp.Version) }) // as --version has it
}

func version() string { return stampOf(debug.ReadBuildInfo()).Version }

func stampOf(info *debug.BuildInfo, known bool) buildStamp {
	stamp := buildStamp{Version: "devel", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if !known {
		return stamp
	}
	if strings.HasPrefix(info.Main.Version, "v") {
		stamp.Version = info.Main.Version
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			stamp.Commit = setting.Value
			return stamp
		}
	}
	if commit, err := module.PseudoVersionRev(stamp.Version); err == nil {
		stamp.Commit = commit
	}
	return stamp
}
