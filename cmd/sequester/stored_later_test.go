package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// firstVersion finds the version of each stored format that has one of its own.
var firstVersion = regexp.MustCompile(`(sequester/[a-z-]+/v|"?version"?: ?)1\b`)

func TestALaterFormatIsRefusedAndLeftAsItIs(t *testing.T) {
	const bot = "state/bots/helper/"
	for name, cases := range map[string][]struct{ file, command string }{
		"ledger": {
			{"state/ledger/head", "review"},
			{"state/config.yaml", "review"},
			{"kept/assignment.json", "assignment add FILE"},
			{"kept/payment.story.json", "actors verify ROOT/kept/payment.tlog-proof --key ROOT/kept/ledger.vkey --story FILE"},
			{"kept/packet/manifest.json", "review --packet ROOT/kept/packet"},
			{"state/runtimes/sha256-*/runtime.json", "runtime export " + storedRuntime + " ROOT/image"},
			{"state/access/tokens.json", "token create new --role auditor"},
		},
		"authority": {
			{"state/authority/vault", "memory put helper coffee"},
			{"state/wired/claude/choices.json", "unwire claude"},
			{"state/wired/claude/record.json", "unwire claude"},
			{"state/wired/claude/identity.json", "unwire claude"},
			{"state/bots/helper.yaml", "bot render helper"},
			{bot + "provision.json", "bot provision helper"},
			{bot + "installed.json", "bot uninstall helper"},
		},
		"serving": {
			{"kept/owner.key.*.roster", "terminal members remove " + storedGateway + " --identity ROOT/kept/owner.key"},
		},
		"starting": {
			{"state/actors.address", "serve --actors-only"},
			{"state/terminals/seen-*", "serve"},
			{"state/terminals/relay-*", "serve"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newStoredWorld(t)
			w.pathWith("sequester", "git")
			if name == "serving" {
				w.serve("")
			}
			for _, c := range cases {
				paths, _ := filepath.Glob(w.path(c.file))
				if len(paths) != 1 {
					t.Fatalf("%s is %q", c.file, paths)
				}
				present := w.read(paths[0])
				end := firstVersion.FindStringIndex(present)[1]
				later := present[:end-1] + "2" + present[end:]
				w.must(os.WriteFile(paths[0], []byte(later), 0o600))

				args := strings.Fields(c.command)
				for i := range args {
					args[i] = strings.NewReplacer("ROOT", w.root, "FILE", paths[0]).Replace(args[i])
				}
				p := w.start(args...)
				failed := p.Wait() != nil
				if said := p.stdout.String() + p.stderr.String(); !failed || !strings.Contains(strings.ToLower(said), "upgrade") || strings.Contains(said, "damaged") || w.read(paths[0]) != later {
					t.Errorf("with a later %s, `%s` ends with %v and says\n%s", c.file, c.command, p.ProcessState, said)
				}
				w.must(os.WriteFile(paths[0], []byte(present), 0o600))
			}
		})
	}
}
