package access

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

func TestUsers(t *testing.T) {
	users, err := NewUsers(map[string]wire.Role{"4242": wire.Operator, fmt.Sprint(os.Geteuid()): wire.Auditor})
	must(t, err)
	wantCaller(t, users.Credential(uint32(os.Geteuid())), wire.OwnerName)
	wantCaller(t, users.Credential(4242), "user:4242")
	wantNobody(t, users.Credential(4243), "no role")
	if os.Geteuid() != 0 {
		wantNobody(t, users.Credential(0), "no role")
	}
	for _, roles := range []map[string]wire.Role{{"no-such-user": wire.Owner}, {"-1": wire.Owner}, {"root": wire.Owner, "0": wire.Auditor}} {
		if _, err := NewUsers(roles); !problem.IsInput(err) {
			t.Errorf("%v: %v", roles, err)
		}
	}
}

// A daemon that is "nobody" in a user namespace sees every outsider as itself.
func TestUnmappedUsersAreNotTheOwner(t *testing.T) {
	const nobody, marker = 65534, "IN_USER_NAMESPACE=1"
	if strings.Join(os.Environ(), " ") == marker {
		users, err := NewUsers(nil)
		must(t, err)
		wantNobody(t, users.Credential(uint32(os.Geteuid())), "user namespace")
		return
	}
	child := exec.Command("/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = []string{marker}
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: os.Geteuid(), Size: 1}}}
	output, err := child.CombinedOutput()
	if child.ProcessState == nil && os.Getenv("CI") != "true" {
		t.Skipf("no user namespace: %v", err)
	}
	if err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Errorf("%v\n%s", err, output)
	}
}
