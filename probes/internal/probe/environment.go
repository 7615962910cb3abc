//go:build linux

package probe

import (
	"os"
	"slices"
)

func judgeEnvironment(e evidence) Finding {
	f := Finding{Name: "environment", Proof: "a variable planted outside is absent, and only declared ones are set"}
	seen := e.inside.Environment
	f.require(!seen.Planted, "the planted variable came through")
	f.require(seen.Undeclared == 0, "%d undeclared variables are set", seen.Undeclared)
	f.control(slices.Contains(os.Environ(), e.asked.Variable), "the planted variable is not set outside")
	f.control(seen.Declared == len(e.asked.Declared.Env), "declared variables are missing inside")
	f.control(seen.Searched > 0 || !e.asked.Declared.Proc, "no process's environment can be read in /proc")
	return f
}
