package access

import (
	"maps"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Users are the callers that a Unix socket knows by their user id.
type Users map[uint32]wire.Caller

// NewUsers gives each user, by name or number, its role. This process's own user
// is the owner, whatever roles says: it can read the signing key.
func NewUsers(roles map[string]wire.Role) (Users, error) {
	users := Users{}
	for _, name := range slices.Sorted(maps.Keys(roles)) {
		uid, err := lookUp(name)
		if err != nil {
			return nil, problem.Input("serve.users: %w", err).Hint("check the name; for a user who is not in /etc/passwd, write the number that `id -u NAME` prints")
		}
		if other, taken := users[uid]; taken {
			return nil, problem.Input("serve.users: %s and user:%s are one user", other.Name, name).Hint("keep one of them")
		}
		users[uid] = wire.Caller{Name: "user:" + name, Role: roles[name]}
	}
	users[uint32(os.Geteuid())] = wire.Caller{Name: wire.OwnerName, Role: wire.Owner}
	return users, nil
}

func lookUp(name string) (uint32, error) {
	if uid, err := strconv.ParseUint(name, 10, 32); err == nil {
		return uint32(uid), nil
	}
	found, err := user.Lookup(name)
	if err != nil {
		return 0, err
	}
	uid, err := strconv.ParseUint(found.Uid, 10, 32)
	return uint32(uid), err
}

// Credential stands for the user whose id PeerUID gave.
func (u Users) Credential(uid uint32) Credential {
	return func() (wire.Caller, error) {
		if standsForMany(uid) {
			return wire.Caller{}, unauthenticated("the daemon's user namespace does not show who you are").Hint("send a token")
		}
		caller, known := u[uid]
		if !known {
			return wire.Caller{}, unauthenticated("the Unix user %d has no role", uid).
				Hint("the daemon's owner can give you one under serve.users in the config, or make you a token")
		}
		return caller, nil
	}
}

// PeerUID returns the user at the other end of a socket, as the kernel recorded
// it when the connection was made.
func PeerUID(conn *net.UnixConn) (uid uint32, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	if closed := raw.Control(func(fd uintptr) { uid, err = peerUID(int(fd)) }); closed != nil {
		return 0, closed
	}
	return uid, err
}
