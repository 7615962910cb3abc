//go:build linux

package probe

import (
	"path/filepath"

	"github.com/sequester/sequester/probes/internal/inside"
)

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
		outside = inside.Fingerprint(filepath.Join(e.controls.packetDir, inside.ManifestName))
	}
	f.control(outside != "", "the packet's manifest cannot be read outside")
	f.control(seen.Manifest != "", "the packet's manifest cannot be read inside")
	f.require(outside == "" || seen.Manifest == "" || outside == seen.Manifest, "the sandbox holds another packet")
	return f
}
