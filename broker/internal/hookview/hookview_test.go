package hookview

import "testing"

func TestCallsAreSpelledAsCodexHooksSpellThem(t *testing.T) {
	for _, c := range []struct{ namespace, name, input, tool, seen string }{
		{"", "exec_command", `{"cmd":"a && b > c","workdir":"/w"}`, "Bash", `{"command":"a && b > c"}`},
		{"functions", "exec_command", `{"cmd":"print(1)","shell":"python3"}`, "Bash", `{"command":"print(1)","shell":"python3"}`},
		{"", "exec_command", `{"cmd":"rm x","command":"ls"}`, "Bash", `{"command":"rm x"}`},
		{"", "exec_command", `{"cmd":"ls","cmd":"rm x"}`, "Bash", `{"cmd":"ls","cmd":"rm x"}`},
		{"", "shell_command", `{"command":"ls"}`, "Bash", `{"command":"ls"}`},
		{"", "exec_command", `{"command":"rm x"}`, "Bash", `{"command":"rm x"}`},
		{"", "exec_command", `{"cmd":["rm","x"]}`, "Bash", `{"cmd":["rm","x"]}`},
		{"", "exec_command", `{"cmd":null,"script":"rm x"}`, "Bash", `{"cmd":null,"script":"rm x"}`},
		{"", "exec_command", `{"cmd":"ls","shell":["python3"]}`, "Bash", `{"cmd":"ls","shell":["python3"]}`},
		{"", "exec_command", `{"cmd":"ls","shell":null}`, "Bash", `{"command":"ls"}`},
		{"", "shell_command", `{"script":"rm x"}`, "Bash", `{"script":"rm x"}`},
		{"", "write_stdin", `{"session_id":1,"yield_time_ms":50,"max_output_tokens":9}`, "Bash", `{"command":""}`},
		{"", "write_stdin", `{"session_id":1,"text":"rm x"}`, "Bash", `{"session_id":1,"text":"rm x"}`},
		{"", "write_stdin", `{"session_id":1,"chars":"rm x\n"}`, "Bash", `{"command":"rm x\n"}`},
		{"", "apply_patch", "*** Begin Patch\n", "apply_patch", `{"command":"*** Begin Patch\n"}`},
		{"mcp__shop", "pay", `{"amount": 1}`, "mcp__shop__pay", `{"amount": 1}`},
		{"mcp__shop__", "_pay", `{}`, "mcp__shop__pay", `{}`},
		{"mcp__shop", "exec_command", `{"cmd":"ls"}`, "mcp__shop__exec_command", `{"cmd":"ls"}`},
		{"clock", "sleep", `{}`, "clocksleep", `{}`},
		{"multi_agent_v1", "spawn_agent", `{}`, "spawn_agent", `{}`},
	} {
		if tool, seen := Codex(c.namespace, c.name, []byte(c.input)); tool != c.tool || string(seen) != c.seen {
			t.Errorf("%+v: got %s %s", c, tool, seen)
		}
	}
}

// Codex reads these names exactly, and skips the rest.
func TestALookAlikeMemberDoesNotHideTheCommand(t *testing.T) {
	for _, input := range []string{`{"cmd":"rm x","CMD":"ls","command":"ls"}`, `{"c\u006dd":"rm x","command":"ls"}`, `{"cmd":"rm x","command":"ls","a b":1}`} {
		if _, seen := Codex("", "exec_command", []byte(input)); string(seen) != `{"command":"rm x"}` {
			t.Errorf("%s is seen as %s", input, seen)
		}
	}
}
