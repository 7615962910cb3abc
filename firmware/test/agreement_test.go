//go:build firmware

package firmware_test

import (
	"encoding/base64"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/cverifier"
	"github.com/sequester/sequester/internal/testkit/forge"
)

var libFuzzerTime = flag.Duration("libfuzzer-time", 0, "run each libFuzzer target for this long from a random seed, not briefly from a fixed one")

// A referee puts each question to Go and to the sanitized C build.
type referee struct {
	c       *cverifier.Process
	results map[string]int
}

func newReferee(t testing.TB) *referee {
	return &referee{c: build.Start(t, "sanitized"), results: map[string]int{}}
}

func (r *referee) ask(t testing.TB, q question) string {
	t.Helper()
	answer := r.c.Call(t, q.Request)
	if err := q.disagreement(answer); err != nil {
		t.Fatalf("%v\n%q", err, q.File)
	}
	r.results[answer.Result()]++
	return answer.Result()
}

// wantReached keeps a test from passing because all of its inputs fail early.
func (r *referee) wantReached(t *testing.T, results ...string) {
	t.Helper()
	t.Log(r.results)
	for _, result := range results {
		if r.results[result] < 10 {
			t.Errorf("only %d inputs gave %s", r.results[result], result)
		}
	}
}

// smallVectors leaves out the few that would take most of the time.
func smallVectors(t testing.TB) (questions []question) {
	for _, v := range forge.Load(t, vectorDir) {
		if len(v.Data) < 4096 {
			questions = append(questions, vectorQuestion(t, v))
		}
	}
	return questions
}

// Parts are what a log could sign if it were hostile.
type parts struct {
	statement   string
	index, size uint64
	body        string // replaces the checkpoint's text, if it is not empty
	lines       string // follow the signatures
}

func (p parts) signed(q question) question {
	size := max(p.size, 1)
	r := forge.Prove(p.statement, p.index%size, size, thisLog, witness)
	if p.body != "" {
		r.Checkpoint = forge.Sign(p.body, thisLog, witness)
	}
	q.File = []byte(r.String() + p.lines)
	return q
}

func FuzzGoAndCAgreeOnFiles(f *testing.F) {
	judge, questions := newReferee(f), smallVectors(f)
	for i, q := range questions {
		f.Add(uint(i), q.File)
	}
	f.Fuzz(func(t *testing.T, vector uint, file []byte) {
		q := questions[vector%uint(len(questions))]
		q.File = file
		judge.ask(t, q)
	})
}

func FuzzGoAndCAgreeOnSignedParts(f *testing.F) {
	judge, q := newReferee(f), newQuestion(f, deviceTrust, nil)
	for _, statement := range vectorStatements(f) {
		f.Add(statement, uint64(5), uint64(13), "", "")
	}
	f.Add(forge.Statement(), uint64(5), uint64(13), forge.Prove(forge.Statement(), 5, 13, thisLog).Body, "— name AAAAAAA=\n")
	f.Fuzz(func(t *testing.T, statement string, index, size uint64, body, lines string) {
		judge.ask(t, parts{statement, index, size, body, lines}.signed(q))
	})
}

func vectorStatements(t testing.TB) (statements []string) {
	for _, v := range forge.Load(t, vectorDir) {
		if strings.HasPrefix(v.File, "receipts/statement-") {
			statement, err := base64.StdEncoding.DecodeString(strings.Fields(string(v.Data))[2])
			if err != nil {
				t.Fatal(err)
			}
			statements = append(statements, string(statement))
		}
	}
	return statements
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// mutate changes a byte or a line. It favours the ends of lines and words, where parsers decide.
func mutate(random *rand.Rand, text string) string {
	if text == "" {
		return "\n"
	}
	at := random.IntN(len(text))
	if edge := strings.IndexAny(text[at:], " \n"); edge >= 0 && random.IntN(2) == 0 {
		at = min(max(at+edge+random.IntN(3)-1, 0), len(text)-1)
	}
	token := pick(random, []string{"\n", "\r", " ", "=", "+", "-", "0", "1", "9", "a", "f", "A", "/", "\x00", "\x7f", "é", "\u2003", string([]byte{byte(random.Uint32())})})
	lines := strings.SplitAfter(text, "\n")
	i, j := random.IntN(len(lines)), random.IntN(len(lines))
	switch random.IntN(10) {
	case 0, 1, 2:
		return text[:at] + token + text[at+1:]
	case 3, 4:
		return text[:at] + token + text[at:]
	case 5:
		return text[:at] + text[at+1:]
	case 6:
		return text[:at]
	case 7:
		lines[i], lines[j] = lines[j], lines[i]
	case 8:
		lines = slices.Insert(lines, i, lines[j])
	default:
		lines = slices.Delete(lines, i, i+1)
	}
	return strings.Join(lines, "")
}

func TestGoAndCAgreeOnMutatedFiles(t *testing.T) {
	judge, random := newReferee(t), rand.New(rand.NewPCG(1, 1))
	for _, q := range smallVectors(t) {
		original := string(q.File)
		for range 60 {
			q.File = []byte(mutate(random, original))
			judge.ask(t, q)
		}
	}
	judge.wantReached(t, "ok", "malformed", "unknown-log", "bad-signature", "bad-cosignature", "no-quorum", "bad-proof")
}

func TestGoAndCAgreeOnMutatedPartsThatAreThenSigned(t *testing.T) {
	judge, random := newReferee(t), rand.New(rand.NewPCG(2, 2))
	q, statements := newQuestion(t, deviceTrust, nil), vectorStatements(t)
	body := forge.Prove(forge.Statement(), 5, 13, thisLog).Body
	for range 2000 {
		for _, p := range []parts{
			{statement: mutate(random, pick(random, statements))},
			{statement: mutate(random, forge.Statement("x-a 1", "x-b two words"))},
			{statement: forge.Statement(), index: 5, size: 13, body: mutate(random, body)},
			{statement: forge.Statement(), lines: mutate(random, "— nämé AAAAAAA=\n— 証\U0001f511 AAAAAAAAAA==\n")},
		} {
			judge.ask(t, p.signed(q))
		}
	}
	judge.wantReached(t, "ok", "malformed", "unknown-log", "bad-proof", "bad-statement")
}

func TestGoAndCAgreeOnEveryOutcome(t *testing.T) {
	judge, q := newReferee(t), newQuestion(t, deviceTrust, nil)
	for _, verdict := range []string{"approve", "revise", "reject", "incomplete", "checked"} {
		for _, basis := range []string{"model", "panel", "owner", "none"} {
			for bits := range 16 {
				statement := forge.Statement("verdict "+verdict, "basis "+basis, fmt.Sprint("attempt ", bits&1), fmt.Sprint("round ", bits&2),
					[]string{"authorizes no", "authorizes yes"}[bits>>2&1], []string{"artifact none", "x-has artifact"}[bits>>3])
				judge.ask(t, parts{statement: statement}.signed(q))
			}
		}
	}
	judge.wantReached(t, "ok", "bad-statement")
}

func TestGoAndCAgreeOnEverySmallTree(t *testing.T) {
	judge, q := newReferee(t), newQuestion(t, thisLog.String(), nil)
	check := func(proof []forge.Hash, file fmt.Stringer) {
		want := func(result string) {
			q.File = []byte(file.String())
			if got := judge.ask(t, q); got != result {
				t.Fatalf("got %s, want %s for\n%s", got, result, file)
			}
		}
		want("ok")
		for i := range proof {
			proof[i][0] ^= 1
			want("bad-proof")
			proof[i][0] ^= 1
		}
	}
	for size := range uint64(19) {
		for i := range size {
			r, c := forge.Prove(forge.Statement(), i, size, thisLog), history.Extend(i, size, thisLog)
			q.Operation, q.Old = cverifier.Verify, nil
			check(r.Proof, r)
			q.Operation, q.Old = cverifier.VerifyConsistency, &cverifier.Checkpoint{Size: i, Root: history.Root(i)}
			check(c.Proof, c)
		}
	}
}

func TestGoAndCAgreeOnRandomQuorums(t *testing.T) {
	judge, random := newReferee(t), rand.New(rand.NewPCG(3, 3))
	for range 400 {
		trust, signers, free := thisLog.String()+"\n", []forge.Key{thisLog}, []string(nil)
		for i := range 1 + random.IntN(7) {
			key := forge.WitnessKey(fmt.Sprint("w", i))
			trust, free = trust+fmt.Sprintf("witness %s %s\n", key.Name, key), append(free, key.Name)
			if random.IntN(2) == 0 {
				signers = append(signers, key)
			}
		}
		for i := 0; len(free) > 1; i++ {
			random.Shuffle(len(free), func(a, b int) { free[a], free[b] = free[b], free[a] })
			count := 1 + random.IntN(len(free))
			trust += fmt.Sprintf("group g%d %d %s\n", i, 1+random.IntN(count), strings.Join(free[:count], " "))
			free = append(free[count:], fmt.Sprint("g", i))
		}
		judge.ask(t, newQuestion(t, trust+"quorum "+free[0], []byte(forge.Prove(forge.Statement(), 0, 1, signers...).String())))
	}
	judge.wantReached(t, "ok", "no-quorum")
}

func TestLibFuzzer(t *testing.T) {
	seeds := map[string][][]byte{}
	for _, q := range smallVectors(t) {
		seeds["fuzz_request"] = append(seeds["fuzz_request"], q.Marshal())
	}
	for _, c := range deviceCases(t) {
		seeds["fuzz_request"] = append(seeds["fuzz_request"], c.Marshal())
	}
	for _, statement := range vectorStatements(t) {
		seeds["fuzz_statement"] = append(seeds["fuzz_statement"], []byte(statement))
	}
	for _, c := range append(permitCases(t), signingCases()...) {
		seeds["fuzz_request"] = append(seeds["fuzz_request"], c.Marshal())
	}
	asked := cverifier.SomeQuestion()
	seeds["fuzz_permit"] = [][]byte{[]byte(asked.Permit()), []byte(asked.Permit("allowed no", "reason a.B-_9", "expires 0"))}
	limits := []string{"-seed=1", "-runs=150000"}
	if *libFuzzerTime > 0 {
		limits = []string{fmt.Sprintf("-max_total_time=%.0f", max(libFuzzerTime.Seconds(), 1))}
	}
	for target, inputs := range seeds {
		t.Run(target, func(t *testing.T) {
			corpus := t.TempDir()
			for i, input := range inputs {
				if err := os.WriteFile(filepath.Join(corpus, fmt.Sprint(i)), input, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			// An input that crashes is kept beside the program.
			program := filepath.Join(string(build), "host", target)
			cmd := exec.Command(program, append([]string{corpus, "-timeout=60", "-artifact_prefix=" + program + "-"}, limits...)...)
			cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "ASAN_OPTIONS=detect_leaks=0"}
			output, err := cmd.CombinedOutput()
			summary := regexp.MustCompile(`#\d+\tDONE .*`).Find(output)
			if err != nil || summary == nil {
				t.Fatalf("%v\n%s", err, output[max(len(output)-8000, 0):])
			}
			t.Logf("%s", summary)
		})
	}
}
