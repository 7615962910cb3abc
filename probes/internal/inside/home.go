//go:build linux

package inside

import (
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

type homeReport struct {
	InPlace   bool // HOME and the working directory are the declared ones
	Entries   int  // in them and in the other writable places, but for the declared devices
	Unbounded int  // writable places that are not a tmpfs within the disk limit
	Listed    bool // each place could be listed, and a new file showed up in the first
	Guarded   int  // writable mounts that heed neither set-id bits nor devices
}

func observeHome(r Request) homeReport {
	d := r.Declared
	cwd, err := unix.Getwd()
	report := homeReport{InPlace: err == nil && cwd == d.WorkDir && os.Getenv("HOME") == d.Home, Listed: true}
	fresh := slices.Clone(d.Writable)
	if !slices.Contains(d.Kept, d.WorkDir) {
		fresh = append(fresh, ".")
	}
	for _, dir := range fresh {
		names, err := List(dir)
		report.Entries += len(slices.DeleteFunc(names, func(name string) bool { return slices.Contains(d.Devices, path.Join(dir, name)) }))
		report.Listed = report.Listed && err == nil
	}
	for _, dir := range d.Writable {
		// The kernel rounds the size up to whole pages, and takes zero for no limit.
		var stat unix.Statfs_t
		if unix.Statfs(dir, &stat) != nil || stat.Type != unix.TMPFS_MAGIC || stat.Blocks == 0 || int64(stat.Blocks-1)*stat.Bsize >= d.Disk {
			report.Unbounded++
		}
	}
	for _, target := range d.Kept {
		const guards = unix.ST_NOSUID | unix.ST_NODEV
		var stat unix.Statfs_t
		if unix.Statfs(target, &stat) == nil && stat.Flags&guards == guards {
			report.Guarded++
		}
	}
	var shown bool
	if report.Entries == 0 && report.Unbounded == 0 { // otherwise it may be someone's real home
		tryCreate(fresh[0], func(name string) { // HOME, or /tmp if HOME is kept
			names, _ := List(fresh[0])
			shown = slices.Contains(names, name)
		})
	}
	report.Listed = report.Listed && shown
	return report
}
