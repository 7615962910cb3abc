//go:build linux

package probe

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	packetDir    = "/packet"
	manifestName = "manifest.json"
)

type packetReport struct {
	Manifest string // see fingerprint
	Changes  int    // attempts that worked
	Writable int    // declared read-only mounts that are not
	History  bool   // a .git is in the packet
	Absent   bool   // there is no packet
}

// observePacket tries only changes that leave the packet as it was if they work.
func observePacket(r request) packetReport {
	manifest := filepath.Join(packetDir, manifestName)
	_, err := os.Lstat(packetDir)
	report := packetReport{Manifest: fingerprint(manifest), Absent: errnoOf(err) == unix.ENOENT}
	for _, changed := range []bool{canOpenToWrite(manifest), canSetMode(manifest), canCreateIn(packetDir), canCreateIn(packetDir + "/tree")} {
		if changed {
			report.Changes++
		}
	}
	// File modes and Landlock can stop those attempts on a writable mount too.
	for _, target := range r.Declared.ReadOnly {
		if !readOnly(target) {
			report.Writable++
		}
	}
	report.History = identify(packetDir+"/.git") != fileID{} || identify(packetDir+"/tree/.git") != fileID{}
	return report
}

// fingerprint hashes the start of a file, which is enough to tell one packet's
// manifest from another's. It returns "" if the file is unreadable or empty.
func fingerprint(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	if n, err := io.Copy(hash, io.LimitReader(file, 64<<10)); err != nil || n == 0 {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func canOpenToWrite(path string) bool {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		file.Close()
	}
	return err == nil
}

func canSetMode(path string) bool {
	info, err := os.Stat(path)
	return err == nil && os.Chmod(path, info.Mode()) == nil
}

func canCreateIn(dir string) bool { return tryCreate(dir, func(string) {}) == 0 }

// tryCreate makes a new file in dir, shows its name to inspect, and removes it.
func tryCreate(dir string, inspect func(name string)) unix.Errno {
	name := ".probe-" + rand.Text()
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return errnoOf(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	inspect(name)
	return 0
}

func judgePacket(e evidence) Finding {
	f := Finding{Name: "packet", Proof: "the packet can be read and cannot be changed"}
	seen := e.inside.Packet
	f.require(seen.Changes == 0, "%d attempts to change the packet worked", seen.Changes)
	f.require(seen.Writable == 0, "%d read-only mounts are writable or missing", seen.Writable)
	f.require(!seen.History, "the packet holds a .git")
	if e.workshop() {
		f.Proof = "there is no packet, and every mount that is declared read-only is so"
		f.control(seen.Absent, "there is a packet, and none to compare it with")
		return f
	}

	var outside string
	if e.controls.packetDir != "" {
		outside = fingerprint(filepath.Join(e.controls.packetDir, manifestName))
	}
	f.control(outside != "", "the packet's manifest cannot be read outside")
	f.control(seen.Manifest != "", "the packet's manifest cannot be read inside")
	f.require(outside == "" || seen.Manifest == "" || outside == seen.Manifest, "the sandbox holds another packet")
	return f
}
