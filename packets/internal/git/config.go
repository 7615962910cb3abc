package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/internal/problem"
)

// A config is a git configuration read as data, in file order.
type config []setting

type setting struct{ key, value string }

// parseConfig reads the output of "git config --null --list".
func parseConfig(list string) config {
	var c config
	for entry := range strings.SplitSeq(list, "\x00") {
		if key, value, _ := strings.Cut(entry, "\n"); key != "" {
			c = append(c, setting{key, value})
		}
	}
	return c
}

func (c config) all(key string) []string {
	var values []string
	for _, s := range c {
		if s.key == key {
			values = append(values, s.value)
		}
	}
	return values
}

func (c config) last(key string) string {
	if values := c.all(key); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// upstreamEnv passes on the settings that give "@{upstream}" its meaning. They
// only map one ref name to another.
func (c config) upstreamEnv() []string {
	var env []string
	for _, s := range c {
		section, _, _ := strings.Cut(s.key, ".")
		switch section + path.Ext(s.key) {
		case "branch.remote", "branch.merge", "remote.fetch":
			n := len(env) / 2
			env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, s.value))
		}
	}
	return append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(env)/2))
}

// readConfig reads the repository's config file from outside the repository,
// and none of the files that it includes.
func (r *Repo) readConfig(ctx context.Context) (config, error) {
	file := filepath.Join(r.CommonDir, "config")
	switch info, err := os.Stat(file); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil // git needs none either
	case err == nil && !info.Mode().IsRegular():
		return nil, problem.Input("%s is not a regular file", file).Hint("remove it, then run: git init")
	case err == nil && info.Size() <= maxSmallFile:
		text, err := readSmall(file)
		if c, plain := parsePlainConfig(text); err == nil && plain {
			return c, nil
		}
	}
	list, err := r.run(ctx, []string{"GIT_DIR=" + os.DevNull}, "config", "--file", file, "--no-includes", "--null", "--list")
	if err != nil {
		return nil, failed("read %s: %w", file, err)
	}
	return parseConfig(list), nil
}

// userConfig reads the system's and the user's own settings.
func (r *Repo) userConfig(ctx context.Context) (config, error) {
	env := []string{"GIT_DIR=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=0", "GIT_CONFIG_COUNT=0"}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if name == "HOME" || name == "XDG_CONFIG_HOME" || strings.HasPrefix(name, "GIT_CONFIG_") {
			env = append(env, variable)
		}
	}
	list, err := r.run(ctx, env, "config", "--null", "--list")
	if err != nil {
		return nil, failed("read your git settings: %w", err)
	}
	return parseConfig(list), nil
}

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return os.Getenv("HOME") + "/" + rest
	}
	return path
}

// Name returns the origin's URL in a form that is the same over SSH and HTTPS
// and holds no credential, or without an origin the name of the folder.
func (r *Repo) Name() string {
	if urls := r.config.all("remote.origin.url"); len(urls) > 0 {
		if name := NormalURL(urls[0]); name != "" {
			return name
		}
	}
	return strings.TrimSuffix(filepath.Base(r.Root()), ".git")
}

// NormalURL returns "" for a URL so odd that its credential cannot be told from the rest.
func NormalURL(raw string) string {
	host, location, colon := strings.Cut(raw, ":")
	switch {
	case strings.HasPrefix(location, "//"):
		u, err := url.Parse(raw)
		if err != nil || strings.Contains(u.RawQuery+u.Fragment, "@") {
			return ""
		}
		host, location = u.Host, u.Path
		if port := u.Port(); port == "22" || port == "80" || port == "443" {
			host = strings.TrimSuffix(host, ":"+port)
		}
	case colon && !strings.Contains(host, "/"): // user@host:path
		host = host[strings.LastIndexByte(host, '@')+1:]
	default: // a local path
		host, location = "", raw
	}
	if host != "" {
		if strings.Contains(location, "@") {
			return ""
		}
		location = strings.ToLower(host) + "/" + location
	}
	return strings.TrimRight(strings.TrimSuffix(path.Clean(location), ".git"), "/")
}
