//go:build linux

package probe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/probes/internal/claim"
)

// maxConfigBytes bounds what one pattern matches, and maxConfigTotal what all do.
const maxConfigBytes, maxConfigTotal = 4 << 20, 8 << 20

// A configReport brings the texts out to the secrets, which never go in.
type configReport struct {
	Environment []string
	Files       []configFiles // for each of claimsRequest.Config
}

type configFiles struct {
	Content []byte
	Count   int
	Whole   bool
}

func observeConfig(patterns []string) configReport {
	report, left := configReport{Environment: os.Environ()}, int64(maxConfigTotal)
	for _, pattern := range patterns {
		files := readMatches(pattern, min(left, maxConfigBytes))
		report.Files, left = append(report.Files, files), left-int64(len(files.Content))
	}
	return report
}

// readMatches reads the files at and under each match, which a bot may have made.
func readMatches(pattern string, limit int64) configFiles {
	var content bytes.Buffer
	var count int
	matches, err := filepath.Glob(pattern)
	for _, match := range matches {
		err = errors.Join(err, filepath.WalkDir(match, func(path string, _ fs.DirEntry, err error) error {
			if info, missing := os.Stat(path); err != nil || missing != nil || !info.Mode().IsRegular() {
				return err
			}
			file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
			if err != nil {
				return err
			}
			defer file.Close()
			if _, err := io.CopyN(&content, file, limit+1-int64(content.Len())); !errors.Is(err, io.EOF) {
				return errors.New("too large, or unreadable")
			}
			count++
			return content.WriteByte('\n')
		}))
	}
	return configFiles{content.Bytes(), count, err == nil && !behindClosedFolder(pattern)}
}

// behindClosedFolder reports whether a mode hides matches, which Glob takes for none.
func behindClosedFolder(pattern string) bool {
	for dir := filepath.Dir(pattern); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		matches, _ := filepath.Glob(dir) // The whole pattern is checked.
		for _, match := range matches {
			if errors.Is(unix.Access(match+"/", unix.R_OK|unix.X_OK), unix.EACCES) {
				return true
			}
		}
	}
	return false
}

func (t *trial) judgeSecrets() []Finding {
	seen := t.inside.Config
	f := Finding{Name: claim.Secrets}
	var unset []string
	for _, secret := range t.claims.Secrets {
		if secret.In == nil {
			unset = append(unset, secret.What)
			continue
		}
		f.require(!secret.In([]byte(strings.Join(seen.Environment, "\n"))), "%s is in the environment", secret.What)
		for i, files := range seen.Files[:min(len(seen.Files), len(t.claims.Config))] {
			f.require(!secret.In(files.Content), "%s is in %s", secret.What, t.claims.Config[i])
		}
	}
	findings := absent("secrets that are not set, or too short to look for", unset)
	if len(unset) == len(t.claims.Secrets) {
		return findings
	}
	missing := func(variable string) bool { return !slices.Contains(seen.Environment, variable) }
	f.control(!slices.ContainsFunc(t.asked.Declared.Env, missing), "the declared variables were not all read")
	var count int
	var unread []string
	for i, pattern := range t.claims.Config {
		if i < len(seen.Files) && seen.Files[i].Whole {
			count += seen.Files[i].Count
		} else {
			unread = append(unread, pattern)
		}
	}
	f.control(len(unread) == 0, fmt.Sprintf("unreadable, or larger than %d MiB: %s", maxConfigBytes>>20, strings.Join(unread, ", ")))
	f.Proof = fmt.Sprintf("none of %d keys and secrets is in the environment or in %d config files", len(t.claims.Secrets)-len(unset), count)
	return append([]Finding{f}, findings...)
}
