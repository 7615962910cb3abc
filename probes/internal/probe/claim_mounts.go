//go:build linux

package probe

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/probes/internal/claim"
	"github.com/sequester/sequester/probes/internal/inside"
)

type mountReport struct {
	ID            inside.FileID
	Read, Written bool
	ReadOnly      bool // by its mount, whatever the modes and Landlock say
}

// observeMount reads one entry or one byte, so size costs nothing. It leaves a file
// as it was.
func observeMount(target string) mountReport {
	report := mountReport{ID: inside.Identify(target), ReadOnly: inside.ReadOnly(target)}
	info, err := os.Stat(target)
	if err != nil {
		return report
	}
	report.Written = info.IsDir() && inside.CanCreateIn(target) || !info.IsDir() && inside.CanOpenToWrite(target)
	file, err := os.Open(target)
	if err != nil {
		return report
	}
	defer file.Close()
	if info.IsDir() {
		_, err = file.Readdirnames(1)
	} else {
		_, err = file.Read(make([]byte, 1))
	}
	report.Read = err == nil || errors.Is(err, io.EOF)
	return report
}

// checkMount notes how the sandbox's view of m differs from m.
func (t *trial) checkMount(f *Finding, m isolation.Mount) {
	seen, outside := t.inside.Mounts[m.Target], inside.Identify(m.Source)
	f.control(outside != inside.FileID{}, m.Source+" is not there outside")
	if seen.ID == (inside.FileID{}) {
		f.require(false, "there is nothing at %s", m.Target)
		return
	}
	f.require(outside == inside.FileID{} || seen.ID == outside, "%s is not %s", m.Target, m.Source)
	f.require(seen.Read, "the bot cannot read %s", m.Source)
	if m.Writable {
		f.require(seen.Written, "the bot cannot write to %s", m.Source)
		return
	}
	f.require(seen.ReadOnly && !seen.Written, "%s is writable", m.Target)
	f.control(t.inside.Scratch, "a write fails in /tmp too")
}

func (t *trial) judgeWorkFolder() Finding {
	f := Finding{Name: claim.WorkFolder, Proof: "HOME and the working directory are the bot's own and can be written, and no undeclared mount can"}
	f.control(len(t.claims.Work) > 0, "there is no work folder")
	for _, m := range t.claims.Work {
		t.checkMount(&f, m)
	}
	granted := slices.Concat(t.claims.Work, t.claims.Paths)
	for _, target := range t.asked.Declared.Kept {
		f.require(slices.ContainsFunc(granted, func(m isolation.Mount) bool { return m.Target == target }), "%s is writable and not declared", target)
	}
	return f
}

func (t *trial) judgeRuntime() Finding {
	f := Finding{Name: claim.Runtime, Proof: fmt.Sprintf("the %d mounts of the runtime and its config can be read and cannot be written", len(t.claims.Runtime))}
	f.control(len(t.claims.Runtime) > 0, "there is no runtime")
	for _, m := range t.claims.Runtime {
		if m.Writable = false; len(f.Breaches) == 0 { // The first tells enough.
			t.checkMount(&f, m)
		}
	}
	return f
}

func (t *trial) judgePaths() (findings []Finding) {
	for _, m := range t.claims.Paths {
		f := Finding{Name: claim.Path, Proof: fmt.Sprintf("%s can be read at %s, and cannot be written", m.Source, m.Target)}
		if m.Writable {
			f.Proof = fmt.Sprintf("%s can be read and written at %s", m.Source, m.Target)
		}
		t.checkMount(&f, m)
		findings = append(findings, f)
	}
	return findings
}
