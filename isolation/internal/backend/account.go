//go:build linux

package backend

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation/internal/layout"
)

// An account is who the sandbox is on the host.
type account struct {
	UID, GID int
	Borrowed bool // it is not the launcher's own
}

// Root's sandboxes borrow an id from a range that neither distributions nor
// systemd hand out. A shared id such as nobody would let every daemon that has it
// read the packet through /proc, and trace the sandbox.
const (
	firstSpareID = 0x7000_0000
	spareIDs     = 0x0ff0_0000
	nobody       = 65534
)

// idMap lists the ids that exist in this process's user namespace.
type idMap []syscall.SysProcIDMap

// chooseAccount returns the account for spec. Root's sandbox must be the same
// one each time if it keeps files, so it is then the owner of those.
func chooseAccount(spec *specs.Spec) (account, error) {
	who, err := newAccount()
	i := slices.IndexFunc(spec.Mounts, layout.IsKept)
	if err != nil || !who.Borrowed || i < 0 {
		return who, err
	}
	var stat unix.Stat_t
	if err := unix.Stat(spec.Mounts[i].Source, &stat); err != nil {
		return account{}, fmt.Errorf("find the owner of %s: %w", spec.Mounts[i].Source, err)
	}
	owner, lent := who.ownerOf(stat)
	if !lent {
		return account{}, problem.Refused("root's sandbox cannot write to %s, which belongs to user %d", spec.Mounts[i].Source, stat.Uid).
			Hint("for a bot, run `sequester bot provision` as root; or run sequester as that user")
	}
	return owner, nil
}

// ownerOf returns the owner of a file, if that is an id like the borrowed a.
func (a account) ownerOf(file unix.Stat_t) (account, bool) {
	id := int(file.Uid)
	spare := firstSpareID <= id && id < firstSpareID+spareIDs
	return account{UID: id, GID: id, Borrowed: true}, spare || id == a.UID
}

func newAccount() (account, error) {
	own := account{UID: os.Geteuid(), GID: os.Getegid()}
	if own.UID != 0 {
		return own, nil
	}
	users, groups, err := ownIDMaps()
	if err != nil {
		return account{}, err
	}
	return accountForRoot(own, users, groups)
}

func accountForRoot(own account, users, groups idMap) (account, error) {
	// A container often has only the first 65,536 ids.
	for _, id := range []int{firstSpareID + rand.IntN(spareIDs), nobody} {
		if users.has(id) && groups.has(id) {
			return account{UID: id, GID: id, Borrowed: true}, nil
		}
	}
	// Root in name only, as under unshare --map-root-user.
	if !slices.ContainsFunc(users, func(r syscall.SysProcIDMap) bool { return r.HostID == 0 }) {
		return own, nil
	}
	return account{}, problem.Refused("this user namespace has no id for the sandbox but root's").
		Hint("run sequester as a normal user, or map id %d into the container", nobody)
}

func ownIDMaps() (users, groups idMap, err error) {
	if users, err = readIDMap("/proc/self/uid_map"); err != nil {
		return nil, nil, err
	}
	groups, err = readIDMap("/proc/self/gid_map")
	return users, groups, err
}

func readIDMap(path string) (idMap, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseIDMap(string(text))
}

func parseIDMap(text string) (idMap, error) {
	var ids idMap
	for line := range strings.Lines(text) {
		var inside, outside, size uint32
		if _, err := fmt.Sscan(line, &inside, &outside, &size); err != nil {
			return nil, fmt.Errorf("read the id map line %q: %w", line, err)
		}
		ids = append(ids, syscall.SysProcIDMap{ContainerID: int(inside), HostID: int(outside), Size: int(size)})
	}
	return ids, nil
}

func (m idMap) has(id int) bool {
	return slices.ContainsFunc(m, func(r syscall.SysProcIDMap) bool { return r.ContainerID <= id && id-r.ContainerID < r.Size })
}

// identity returns the map under which a child namespace has the same ids.
func (m idMap) identity() idMap {
	same := slices.Clone(m)
	for i := range same {
		same[i].HostID = same[i].ContainerID
	}
	return same
}
