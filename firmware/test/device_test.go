//go:build firmware

package firmware_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sequester/sequester/internal/testkit/cverifier"
	"github.com/sequester/sequester/internal/testkit/forge"
)

type (
	request = cverifier.Request
	state   = cverifier.State
)

var (
	oldLog  = forge.LogKey("log.example/old")
	thisLog = forge.LogKey("log.example/this")
	nextLog = forge.LogKey("log.example/next")
	witness = forge.WitnessKey("witness.example")

	// Both histories release the same image at several indexes, and differ in entry 0.
	history = forge.Tree{4: forge.Statement(), 5: forge.Statement(), 6: forge.Statement(), 1 << 32: forge.Statement()}
	forked  = forge.Tree{0: "another entry", 4: forge.Statement(), 6: forge.Statement()}
)

// The tables have one group, which holds the witness.
var deviceTrust = fmt.Sprintf("retired %s 100\nlog %s\nlog %s\nwitness w %s\ngroup g all w\nquorum g", oldLog, thisLog, nextLog, witness)

func devicePins(t testing.TB) cverifier.Pins {
	_, trust := cverifier.ParseTrust(t, deviceTrust)
	return cverifier.Pins{Trust: trust, Repo: forge.Digest("repo"), Policies: [][32]byte{forge.Digest("older policy"), forge.Digest("policy")}}
}

func installed(s state, log forge.Key, index uint64) state {
	s.HasInstalled, s.InstalledLog, s.InstalledIndex = 1, log.Public(), index
	return s
}

func followed(s state, log forge.Key, size uint64) state {
	s.HasFollowed, s.FollowedLog, s.FollowedSize, s.FollowedRoot = 1, log.Public(), size, history.Root(size)
	return s
}

type deviceCase struct {
	name, want string
	request
	after state // if the result is ok
}

func deviceCases(t testing.TB) (cases []deviceCase) {
	type edit = func(*request)
	// Each case is a device that runs entry 5, and is offered entry 6 of 13, but for its edits.
	fresh := state{Version: 1}
	running := installed(fresh, thisLog, 5)
	add := func(name, want string, after state, edits ...edit) {
		r := request{
			Operation: cverifier.AcceptImage, Pins: devicePins(t), State: new(running), Image: forge.Digest("artifact"),
			File: []byte(history.Receipt(6, 13, thisLog, witness).String()),
		}
		for _, change := range edits {
			change(&r)
		}
		cases = append(cases, deviceCase{name, want, r, after})
	}
	refuses := func(name, want string, edits ...edit) { add(name, want, state{}, edits...) }
	in := func(s state) edit { return func(r *request) { r.State = &s } }
	file := func(f fmt.Stringer) edit { return func(r *request) { r.File = []byte(f.String()) } }
	entry := func(log forge.Key, index, size uint64) edit { return file(history.Receipt(index, size, log, witness)) }
	saying := func(lines ...string) edit {
		return file(forge.Prove(forge.Statement(lines...), 6, 13, thisLog, witness))
	}
	misuse := func(m cverifier.Misuse) edit { return func(r *request) { r.Misuse = m } }
	updated := installed(fresh, thisLog, 6)

	add("the next entry", "ok", updated)
	add("a new device", "ok", updated, func(r *request) { r.State = nil })
	add("entry 0 on a new device", "ok", installed(fresh, thisLog, 0), in(fresh), file(forge.Prove(forge.Statement(), 0, 1, thisLog, witness)))
	add("the other pinned policy", "ok", updated, saying(fmt.Sprintf("policy %x", forge.Digest("older policy"))))
	add("a panel", "ok", updated, saying("basis panel"))
	add("an override that is allowed", "ok", updated, saying("basis owner", "verdict reject"), func(r *request) { r.Pins.AllowOwner = true })
	refuses("an override", "owner-override", saying("basis owner", "verdict reject"))
	refuses("an override of an approve", "owner-override", saying("basis owner"))
	refuses("another repository", "wrong-repo", func(r *request) { r.Pins.Repo[31] ^= 1 })
	refuses("another policy", "wrong-policy", func(r *request) { r.Pins.Policies[1][31] ^= 1 })
	refuses("an approve that does not authorize", "not-authorized", saying("authorizes no", "artifact none"))
	refuses("another image", "wrong-image", func(r *request) { r.Image[31] ^= 1 })
	refuses("no artifact, and a digest of zeros", "wrong-image", saying("artifact none"), func(r *request) { r.Image = [32]byte{} })
	refuses("a digest that lies in the output", "wrong-image", misuse(cverifier.ImageInOutput))
	refuses("no cosignature", "no-quorum", file(history.Receipt(6, 13, thisLog)))

	add("an index above 32 bits", "ok", installed(fresh, thisLog, 1<<32), entry(thisLog, 1<<32, 1<<33))
	add("a lower index in a later log", "ok", installed(fresh, nextLog, 4), entry(nextLog, 4, 13))
	add("away from a distrusted log", "ok", updated, in(installed(fresh, oldLog, 1<<63)), func(r *request) { r.Pins.Logs[0].Status = 3 })
	add("after the oldest log was dropped", "ok", updated, func(r *request) { r.Pins.Logs = r.Pins.Logs[1:] })
	refuses("the installed entry", "rollback", entry(thisLog, 5, 13))
	refuses("an earlier entry", "rollback", entry(thisLog, 4, 13))
	refuses("below an index above 32 bits", "rollback", in(installed(fresh, thisLog, 1<<32)))
	refuses("a higher index in an earlier log", "rollback", entry(oldLog, 6, 13))
	refuses("the installed log is not pinned", "unpinned-state", in(installed(fresh, witness, 5)))

	follows := func(r *request) { r.Pins.Follow = true }
	at13 := followed(running, thisLog, 13)
	add("the first checkpoint", "ok", followed(updated, thisLog, 13), follows)
	add("the followed checkpoint", "ok", followed(updated, thisLog, 13), follows, in(at13))
	add("the first checkpoint of a later log", "ok", followed(installed(fresh, nextLog, 4), nextLog, 7), follows, in(at13), entry(nextLog, 4, 7))
	add("a device that does not follow", "ok", followed(updated, thisLog, 13), in(at13), entry(thisLog, 6, 14))
	refuses("a later checkpoint", "needs-consistency", follows, in(at13), entry(thisLog, 6, 14))
	refuses("an earlier checkpoint", "stale", follows, in(at13), entry(thisLog, 6, 12))
	refuses("a log that was left", "stale", follows, in(followed(running, nextLog, 13)))
	refuses("another root", "fork", follows, in(at13), file(forked.Receipt(6, 13, thisLog, witness)))
	refuses("a fork that is also a rollback", "fork", follows, in(at13), file(forked.Receipt(4, 13, thisLog, witness)))
	refuses("a rollback under a later checkpoint", "rollback", follows, in(at13), entry(thisLog, 4, 14))
	refuses("the followed log is not pinned", "unpinned-state", follows, in(followed(running, witness, 13)))

	extend := func(tree forge.Tree, old, size uint64, signers ...forge.Key) edit {
		return func(r *request) {
			r.Operation, r.File = cverifier.Follow, []byte(tree.Extend(old, size, signers...).String())
		}
	}
	add("follow: first", "ok", at13, extend(history, 0, 13, thisLog, witness))
	add("follow: onward", "ok", followed(running, thisLog, 20), in(at13), extend(history, 13, 20, thisLog, witness))
	add("follow: no change", "ok", at13, in(at13), extend(history, 13, 13, thisLog, witness))
	add("follow: a later log", "ok", followed(running, nextLog, 2), in(at13), extend(history, 0, 2, nextLog, witness))
	refuses("follow: a later log, not from 0", "needs-consistency", in(at13), extend(history, 13, 20, nextLog, witness))
	refuses("follow: from 0 again", "needs-consistency", in(at13), extend(forked, 0, 20, thisLog, witness))
	refuses("follow: an earlier log", "stale", in(at13), extend(history, 0, 20, oldLog, witness))
	refuses("follow: backward", "stale", in(at13), extend(history, 0, 12, thisLog, witness))
	refuses("follow: another root", "fork", in(at13), extend(forked, 0, 13, thisLog, witness))
	refuses("follow: another past", "bad-proof", in(at13), extend(forked, 13, 20, thisLog, witness))
	refuses("follow: no cosignature", "no-quorum", in(at13), extend(history, 13, 20, thisLog))
	refuses("follow: the followed log is not pinned", "unpinned-state", in(followed(running, witness, 13)), extend(history, 0, 20, thisLog, witness))

	onward := extend(history, 0, 13, thisLog, witness)
	for name, damage := range map[string]func(*state){
		"erased":                     func(s *state) { *s = state{} },
		"of version 2":               func(s *state) { s.Version = 2 },
		"without its installed flag": func(s *state) { s.HasInstalled = 0 },
		"without its followed flag":  func(s *state) { s.HasFollowed = 0 },
		"flagged with 2":             func(s *state) { s.HasInstalled = 2 },
	} {
		damaged := at13
		damage(&damaged)
		refuses("a state that is "+name, "bad-state", in(damaged))
		refuses("follow: a state that is "+name, "bad-state", in(damaged), onward)
	}

	as := func(operation cverifier.Operation) edit { return func(r *request) { r.Operation = operation } }
	operations := []cverifier.Operation{cverifier.Verify, cverifier.VerifyConsistency, cverifier.AcceptImage, cverifier.Follow}
	for name, damage := range unsoundTables() {
		for _, operation := range operations {
			refuses(fmt.Sprint(name, ", operation ", operation), "bad-pins", as(operation), func(r *request) { damage(&r.Pins.Trust) })
		}
	}
	refuses("no policy", "bad-pins", func(r *request) { r.Pins.Policies = nil })
	for _, null := range []cverifier.Misuse{cverifier.NullLogs, cverifier.NullWitnesses, cverifier.NullGroups, cverifier.NullPolicies} {
		refuses(fmt.Sprint("null table ", null), "bad-pins", misuse(null))
	}
	add("null for an empty table", "ok", updated, misuse(cverifier.NullGroups), func(r *request) {
		r.Pins.Groups, r.Pins.Quorum = nil, cverifier.Group{Threshold: 1, Witnesses: 1}
	})
	for operation, pointers := range [][]cverifier.Misuse{
		cverifier.Verify:            {cverifier.NullOutput},
		cverifier.VerifyConsistency: {cverifier.NullOutput},
		cverifier.AcceptImage:       {cverifier.NullOutput, cverifier.NullState, cverifier.NullImage},
		cverifier.Follow:            {cverifier.NullState},
	} {
		for _, null := range append(pointers, cverifier.NullPins, cverifier.NullFile) {
			refuses(fmt.Sprint("null pointer ", null, ", operation ", operation), "bad-argument", as(operations[operation]), misuse(null))
		}
	}
	return cases
}

func unsoundTables() map[string]func(*cverifier.Trust) {
	type trust = cverifier.Trust
	return map[string]func(*trust){
		"all zero":               func(t *trust) { *t = trust{} },
		"a log without a status": func(t *trust) { t.Logs[0].Status = 0 },
		"an unknown status":      func(t *trust) { t.Logs[0].Status = 4 },
		"an empty origin":        func(t *trust) { t.Logs[0].Origin = "" },
		"an origin of 256 bytes": func(t *trust) { t.Logs[0].Origin = strings.Repeat("o", 256) },
		"an origin twice":        func(t *trust) { t.Logs[2].Origin = t.Logs[0].Origin },
		"a log's key twice":      func(t *trust) { t.Logs[2].Key = t.Logs[0].Key },
		"a witness's key twice": func(t *trust) {
			t.Witnesses = append(t.Witnesses, cverifier.Witness{Name: "w2", Key: witness.Public()})
		},
		"a space in a witness's name": func(t *trust) { t.Witnesses[0].Name = "a b" },
		"a threshold of 0":            func(t *trust) { t.Groups[0].Threshold = 0 },
		"a threshold out of reach":    func(t *trust) { t.Groups[0].Threshold = 2 },
		"an undefined witness":        func(t *trust) { t.Groups[0].Witnesses = 3 },
		"a group within itself":       func(t *trust) { t.Groups[0].Groups = 1 },
		"a quorum of 0 among some":    func(t *trust) { t.Quorum.Threshold = 0 },
		"an undefined quorum":         func(t *trust) { t.Quorum.Groups = 2 },
		"33 groups":                   func(t *trust) { t.Groups = slices.Repeat(t.Groups, 33) },
		"33 witnesses": func(t *trust) {
			for i := range byte(32) {
				t.Witnesses = append(t.Witnesses, cverifier.Witness{Name: "w", Key: [32]byte{i}})
			}
		},
	}
}

// The runner also checks that a refusal leaves the state alone and the output zero.
func TestDeviceDecisions(t *testing.T) {
	cases := deviceCases(t)
	var requests []request
	for _, c := range cases {
		requests = append(requests, c.request)
	}
	for i, answer := range everywhere(t, requests...) {
		if c := cases[i]; answer.Result() != c.want {
			t.Errorf("%s: got %s, want %s", c.name, answer.Result(), c.want)
		} else if c.want == "ok" && answer.State != c.after {
			t.Errorf("%s: the state is\n%+v, want\n%+v", c.name, answer.State, c.after)
		}
	}
}
