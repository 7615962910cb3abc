package entry_test

import (
	"bytes"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/sequester/sequester/orchestrator/internal/entry"
)

// samples are entries as a released ledger holds them, with digests written as D
// and object ids as O.
var samples = []string{
	"sequester/probes/v1\njob J\nidentity 0a1b\nbackend userns\nprobe files PASS\nprobe cgroups GAP\ntime 1\n",
	"sequester/attempt/v1\njob J\nidentity 0a1b\nhost builtin\nrepo D\ncommit O\ntree O\nbase none\ncontent D\npacket D\npolicy D\nlineage D\nattempt 1\nround 20\ntime 1\n",
	"sequester/call/v1\njob J\ncall 1\nstage sent\noutcome none\noutput no\ndetail D\ntime 1\n",
	"sequester/decision/v1\njob J\ndecision 1\nallowed yes\ndetail D\ntime 1\n",
	"sequester/result/v1\njob J\ndecision 1\ndetail D\ntime 1\n",
	"sequester/hook/v1\njob J\nhook 1\nmoment before\nallowed no\ndetail D\ntime 1\n",
	"sequester/submission/v1\njob J\ncontent D\nverdict none\nblocker yes\ndetail D\ntime 1\n",
	"sequester/end/v1\njob J\nending spent\nrestates none\nreason not_approved\nreason worktree\ntime 1\n",
	"sequester/repeat/v1\njob J\ncommit O\nlineage D\ntime 1\n",
	"sequester/grant/v1\njob J\ncontent D\nlineage D\nattempts 2\ntime 1\n",
	"sequester/ruling/v1\njob J\nof 7\ncontent D\nchoice keep\nrole owner\ndetail D\nlift no_model\ntime 1\n",
	"sequester/release/v1\njob J\nof 7\nartifact D\nrole owner\ntime 1\n",
	"sequester/panel/v1\njob J\nquorum 2\nseats 3\ntime 1\n",
	"sequester/seat/v1\njob J\npanel J\nseat 1\nidentity 0a1b\nhost codex\ncontent D\npolicy D\ntime 1\n",
	"sequester/vote/v1\njob J\nvote none\nreason provider_fault\ntime 1\n",
	"sequester/test/v1\njob J\nidentity 0a1b\nruntime D\ntime 1\n",
	"sequester/test-outcome/v1\njob J\noutcome failed\ndetail D\ntime 1\n",
	"sequester/terminal/v1\njob J\nidentity 0a1b\ngrant D\nrequester D\nowner D\ntime 1\n",
	"sequester/terminal-end/v1\ngrant D\nreason revoked\nin 3\nout 4096\ntime 1\n",
	"sequester/run/v1\njob J\nidentity 0a1b\nactor D\nhost claude\nmodel D\nrepo D\nbase O\ntime 1\n",
	"sequester/run-end/v1\njob J\noutcome budget_spent\ntree O\ncontent D\ntrace D\ntrace D\ntime 1\n",
	"sequester/authorship/v1\njob J\nindependent yes\nrun J\nmodel D\ntime 1\n",
	"sequester/succession/v1\nkey a+b+c=\ncheckpoint YQ==\ntime 1\n",
	"sequester/origin/v1\njob J\nlineage D\nearlier unknown\ntime 1\n",
	"sequester/assignment/v1\nassignment D\nlineage D\ngeneration 3\ntime 1\n",
	"sequester/admission/v1\njob J\nassignment none\nuploaded yes\nqualification J\nqualification J\ntime 1\n",
	"sequester/qualification/v1\njob J\nidentity 0a1b\nhost claude\nroute D\ntime 1\n",
	"sequester/transport/v1\njob J\nroute D\nkey none\ncall 0\nreason provider_fault\ntime 1\n",
	"sequester/job-custody/v1\njob J\nworker UDXU4RCSJNZOIQHZNWXHXORDPRTGNJAHAHFRGZNEEJCPQTT2M7NLCNF4\ngeneration 2\ntime 1\n",
	"sequester/actor/v1\nactor D\nchange paired\nkind agent\nkey D\ndetail D\ntime 1\n",
	"sequester/scope/v1\nactor D\nscope D\nchange revoked\ndetail D\ntime 1\n",
	"sequester/permission/v1\nactor D\nvia hook\ncapability none\nallowed yes\nreason within_daily_cap\ngrant D\ngrant D\nact J\ncharged yes\nheld none\npolicy D\ndetail D\ntime 1\n",
	"sequester/approval/v1\nactor D\nheld J\napproved no\ndetail D\ntime 1\n",
	"sequester/capability/v1\nactor D\ncapability J\nchange minted\nparent none\nexpires 301\ndetail D\ntime 1\n",
	"sequester/claim/v1\nactor D\ndetail D\ntime 1\n",
	"sequester/custody/v1\naction key-added\ndetail D\ntime 1\n",
	"sequester/usage/v1\nactor D\nof 7\noutcome answered\ndetail D\ntime 1\n",
	"sequester/sandbox/v1\nactor D\nidentity 0f\nbackend userns\npurpose bot\nstage proven\nprobe files PASS\nprobe cgroups GAP\ndetail D\ntime 1\n",
	"sequester/connection/v1\nactor D\nidentity 0f\nroute host\nallowed no\nreason not_listed\ndetail D\ntime 1\n",
	"sequester/permit/v1\nkey D\nrequest D\nnonce D\nallowed yes\nreason granted\nexpires 31\ntime 1\n",
}

var spell = strings.NewReplacer(
	" J\n", " 0123456789abcdef\n", " D\n", " "+strings.Repeat("d", 64)+"\n", " O\n", " "+strings.Repeat("0a", 20)+"\n").Replace

func TestEachEntryHasOneEncoding(t *testing.T) {
	for _, sample := range samples {
		text := spell(sample)
		parsed, err := entry.Parse([]byte(text))
		if record, ok := parsed.(entry.Record); !ok || string(entry.Marshal(record)) != text {
			t.Fatalf("%q: got %+v, %v", sample, parsed, err)
		}
		lines := strings.SplitAfter(text, "\n")
		for i, line := range lines[1 : len(lines)-1] {
			name, _, _ := strings.Cut(line, " ")
			before, after := strings.Join(lines[:i+1], ""), strings.Join(lines[i+2:], "")
			for _, wrong := range []string{name + "\n", name + " \n", " " + line, "x" + line, line[:len(line)-1] + " \n", line[:len(line)-1] + "\r\n", line + "\n"} {
				if _, err := entry.Parse([]byte(before + wrong + after)); err == nil {
					t.Errorf("%q passed in %s", wrong, lines[0])
				}
			}
		}
		for _, wrong := range []string{text[:len(text)-1], text + "time 1\n", strings.Replace(text, "time 1", "time 01", 1), strings.Replace(text, "time 1", "time -1", 1)} {
			if _, err := entry.Parse([]byte(wrong)); err == nil {
				t.Errorf("%q passed", wrong)
			}
		}
	}
}

func TestValuesLandInTheirFields(t *testing.T) {
	got, err := entry.Parse([]byte(spell(samples[7])))
	want := &entry.End{Head: entry.Head{Job: "0123456789abcdef", Time: 1}, Ending: entry.Spent, Reasons: []string{"not_approved", "worktree"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestALaterTypeIsUnknownAndRubbishIsNot(t *testing.T) {
	for _, typeLine := range []string{"sequester/later/v1", "sequester/end/v2", "sequester/verdict/v2"} {
		parsed, err := entry.Parse([]byte(typeLine + "\ncontent abc\n"))
		if u, ok := parsed.(*entry.Unknown); !ok || u.Type() != typeLine {
			t.Errorf("got %+v, %v", parsed, err)
		}
	}
	for _, data := range []string{"", "sequester/end/v1", "sequester/end/v01\n", "sequester/end/v0\n", "sequester//v1\n", "other/end/v1\n", "sequester/verdict/v1\n"} {
		if _, err := entry.Parse([]byte(data)); err == nil {
			t.Errorf("%q passed", data)
		}
	}
}

func TestManualSpecifiesEveryEntry(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/ledger.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, sample := range samples {
		lines := strings.Split(sample, "\n")
		_, row, _ := strings.Cut(string(manual), "\n| `"+lines[0]+"` |")
		row, _, _ = strings.Cut(row, "\n")
		for _, line := range lines[1 : len(lines)-2] {
			if name, _, _ := strings.Cut(line, " "); name != "job" && !strings.Contains(row, "`"+name) {
				t.Errorf("the row of %s lacks %s", lines[0], name)
			}
		}
	}
}

// The value is from: printf '8:decision,1:1,0:,' | openssl dgst -sha256 -hmac salt
func TestCommitmentFormat(t *testing.T) {
	if got := entry.Commit("salt", "decision", "1", ""); got != "5e414ad220cd47e604dae498967df26a2980e1e47c3ae616103754efd55c0727" {
		t.Errorf("got %s", got)
	}
}

func FuzzEntryMalleability(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(spell(sample)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, _ := entry.Parse(data)
		if record, ok := parsed.(entry.Record); ok && !bytes.Equal(entry.Marshal(record), data) {
			t.Errorf("%q has a second encoding", data)
		}
	})
}
