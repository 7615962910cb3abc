//go:build interop

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestHostOnThePythonSDKCallsAllSevenTools(t *testing.T) {
	const calls = `
audit_append cap_mint cap_revoke identity_whoami memory_get memory_put permission_check
identity_whoami allowed own_tool pi
identity_whoami error bad_request
memory_put allowed granted
memory_get allowed granted 靠窗 <seat>
memory_get denied scope_not_granted
permission_check allowed within_daily_cap 39.90 USD
permission_check denied daily_spend_cap_exceeded 39.90 USD
cap_mint allowed granted
cap_revoke allowed granted
audit_append allowed granted
`
	t.Parallel()
	for mode, version := range map[string]string{"auto": "2026-07-28", "legacy": "2025-11-25"} {
		for _, transport := range []string{"stdio", "http"} {
			t.Run(mode+"/"+transport, func(t *testing.T) {
				w := newWorld(t)
				d := w.serve(paysWithPay)
				a := d.payingAgent("100 USD", "memory:travel")
				client := exec.CommandContext(t.Context(), filepath.Join(hostsDir(t), "mcp-python/bin/python"), "-X", "utf8", "testdata/mcp_client.py", mode, transport, a.file)
				var complaints output
				client.Env, client.Stderr = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, &complaints
				if transport == "http" {
					client.Args[len(client.Args)-1], client.Env = d.doorURL()+"/mcp", append(client.Env, "TOKEN="+a.token)
				}
				if printed, err := client.Output(); err != nil || string(printed) != version+calls {
					t.Fatalf("%v\n%s%s", err, printed, complaints.String())
				}
				w.wantIn(w.run(0, "actors", "log"), "from Python")
			})
		}
	}
}
