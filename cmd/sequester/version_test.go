package main

import (
	"runtime/debug"
	"testing"
)

func TestStampSaysWhatGoRecordedAndNoMore(t *testing.T) {
	const (
		commit = "956865cef40a5f43b75a39bc9647531bc9b1833a"
		past   = "v1.2.4-0.20261231140411-956865cef40a"
	)
	checkout := []debug.BuildSetting{{Key: "vcs", Value: "git"}, {Key: "vcs.revision", Value: commit}}
	for _, c := range []struct {
		recorded        string
		settings        []debug.BuildSetting
		version, commit string
	}{
		{"v1.2.3", checkout, "v1.2.3", commit},
		{past + "+dirty", checkout, past + "+dirty", commit},
		{"v1.2.3", nil, "v1.2.3", ""},
		{past, nil, past, commit[:12]},
		{"(devel)", nil, "devel", ""},
		{"", nil, "devel", ""},
	} {
		got := stampOf(&debug.BuildInfo{Main: debug.Module{Version: c.recorded}, Settings: c.settings}, true)
		if got.Version != c.version || got.Commit != c.commit {
			t.Errorf("%q gave %+v, want %s at %q", c.recorded, got, c.version, c.commit)
		}
	}
	if got := stampOf(nil, false); got.Version != "devel" {
		t.Errorf("no record gave %+v", got)
	}
}
