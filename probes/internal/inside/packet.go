//go:build linux

package inside

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"math/rand/v2"
	"os"
	"path"
	"strconv"

	"golang.org/x/sys/unix"
)

const packetDir = "/packet"

// ManifestName is the file by which a packet is recognised.
const ManifestName = "manifest.json"

type packetReport struct {
	Manifest string // see Fingerprint
	Changes  int    // attempts that worked
	Writable int    // declared read-only mounts that are not
	History  bool   // a .git is in the packet
	Absent   bool   // there is no packet
}

// observePacket tries only changes that leave the packet as it was if they work.
func observePacket(r Request) packetReport {
	manifest := path.Join(packetDir, ManifestName)
	_, err := os.Lstat(packetDir)
	report := packetReport{Manifest: Fingerprint(manifest), Absent: errnoOf(err) == unix.ENOENT}
	for _, changed := range []bool{CanOpenToWrite(manifest), canSetMode(manifest), CanCreateIn(packetDir), CanCreateIn(packetDir + "/tree")} {
		if changed {
			report.Changes++
		}
	}
	// File modes and Landlock can stop those attempts on a writable mount too.
	for _, target := range r.Declared.ReadOnly {
		if !ReadOnly(target) {
			report.Writable++
		}
	}
	report.History = Identify(packetDir+"/.git") != FileID{} || Identify(packetDir+"/tree/.git") != FileID{}
	return report
}

// Fingerprint hashes the start of a file, which is enough to tell one packet's
// manifest from another's. It returns "" if the file is unreadable or empty.
func Fingerprint(name string) string {
	file, err := os.Open(name)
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

// CanOpenToWrite tries it, and writes nothing.
func CanOpenToWrite(name string) bool {
	file, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err == nil {
		file.Close()
	}
	return err == nil
}

func canSetMode(name string) bool {
	info, err := os.Stat(name)
	return err == nil && os.Chmod(name, info.Mode()) == nil
}

// CanCreateIn tries it, and leaves nothing behind.
func CanCreateIn(dir string) bool { return tryCreate(dir, func(string) {}) == 0 }

// tryCreate makes a new file in dir, shows its name to inspect, and removes it.
func tryCreate(dir string, inspect func(name string)) unix.Errno {
	name := ".probe-" + strconv.FormatUint(rand.Uint64(), 36)
	file, err := os.OpenFile(path.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return errnoOf(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	inspect(name)
	return 0
}
