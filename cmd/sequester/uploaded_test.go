package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sequester/sequester/packets/artifact"
)

func (w *world) exportPacket() string {
	dir := filepath.Join(w.TempDir(), "packet")
	w.run(0, "packet", "--out", dir)
	return dir
}

func TestUploadedPacketAuthorizesOnlyUnderAnAssignment(t *testing.T) {
	bothWays(t, "", func(w *world) {
		packet, a := w.exportPacket(), w.draft()
		unassigned := w.startReview("--packet", packet).concludes(3, "approve", "packet_origin")
		if unassigned.Commit == a["commit"] || strings.Contains(w.read(unassigned.Evidence), a["content"].(string)) {
			w.Errorf("an upload has the ids of a commit: %s", w.read(unassigned.Evidence))
		}
		w.commit("add.py", "def add(a, b):\n    return 0\n")
		digest := w.assign(a)
		w.startReview("--packet", w.exportPacket(), "--assignment", digest).concludes(3, "incomplete", "assignment_mismatch", "packet_origin")

		o := w.authorizes("--packet", packet, "--assignment", digest)
		w.wantAttempt(o, 1, 1)
		w.run(0, "verify", o.Receipt, "--key", o.Key, "--authorizing", "--commit", a["commit"].(string), "--base", a["base"].(string))

		w.start("review", "--packet", packet, "main..work").refuses(2, "no range")
		w.must(os.WriteFile(filepath.Join(packet, "tree", "extra"), nil, 0o600))
		w.start("review", "--packet", packet).refuses(2, "not in the manifest")
	})
}

func TestUploaderCannotTouchAnothersChange(t *testing.T) {
	w := newWorld(t)
	d := w.serve("host: builtin\nattempts: {per_content: 1, per_lineage: 1}")
	token := d.token("ann", "operator")
	ann, bob, packet := d.remote(token), d.remote(d.token("bob", "operator")), w.exportPacket()
	upload := func(by *world) *process {
		return by.start("submit", "--packet", packet, "--lineage", "work", "--wait", "--json")
	}

	// Her rejected upload neither bars the commit, nor spends its attempts, nor reaches its reviewer.
	w.model(submits(submission("reject", finding("major", 2, "return a - b"))))
	upload(ann).concludes(1, "reject", "not_approved", "packet_origin")
	w.model(approves)
	honest := ann.authorizes()
	w.wantAttempt(honest, 1, 1)
	if strings.Contains(string(w.provider.Requests()[1].Body), "it subtracts") {
		t.Error("an upload's findings were given to the commit's review")
	}

	// Nor does an upload learn what was found in the commit, or in another's upload.
	w.model(submits(submission("reject", finding("major", 2, "return a - b"))))
	w.startReview("--again").concludes(1, "reject", "not_approved")
	w.model(approves)
	if o := upload(bob).concludes(3, "approve", "packet_origin"); strings.Contains(w.read(o.Evidence), "it subtracts") {
		t.Error("an upload was told another's findings")
	}

	var archive strings.Builder
	_, err := artifact.WriteArchive(t.Context(), &archive, packet)
	w.must(err)
	submit := func(body, claim string) apiAnswer {
		var sent struct{ ID string }
		answer := d.as(token).request("POST", "/v1/uploads?kind=packet", body, "Content-Type", "application/octet-stream")
		w.must(json.Unmarshal([]byte(answer.body), &sent))
		return d.as(token).request("POST", "/v1/jobs", fmt.Sprintf(`{"repository":"shop","upload":%q%s}`, sent.ID, claim))
	}
	w.wantIn(submit(archive.String(), fmt.Sprintf(`,"commit":%q`, honest.Commit)).wants(http.StatusBadRequest), "no commit")
	w.wantIn(submit(archive.String()[:2000], "").wants(http.StatusBadRequest), "no packet")
}

func TestOwnerCannotLiftAPacketsOrigin(t *testing.T) {
	w := newWorld(t)
	packet := w.exportPacket()
	w.model(submits(submission("reject")))
	first := w.startReview("--packet", packet).concludes(1, "reject", "not_approved", "packet_origin")
	w.start("decide", first.Job, "keep", "--reason", "it looks right").refuses(3, "packet_origin")

	w.must(os.Remove(first.Evidence))
	restated := w.startReview("--packet", packet).concludes(1, "reject", "not_approved", "packet_origin")
	w.start("decide", restated.Job, "keep", "--reason", "it looks right").refuses(3, "packet_origin")
}

func TestMaskedSecretInAnUploadedPacketStillBars(t *testing.T) {
	w := newWorld(t)
	w.commit("settings.py", "token = \"ghp_"+"x7Kq2mVb9RtLw4ZpN8cYd3HsJ6fGa1UeB5oT\"\n")
	w.startReview("--packet", w.exportPacket(), "--assignment", w.fileOf(w.draft())).concludes(1, "revise", "secret_masked", "blocker_stands")
}
