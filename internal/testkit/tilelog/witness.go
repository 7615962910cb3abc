package tilelog

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A Witness follows one log, whichever asks first, by the rules of tlog-witness.
type Witness struct {
	// Line is its line in a trust file.
	Line string

	signer   note.Signer
	mu       sync.Mutex
	tree     tlog.Tree
	requests int
	instead  http.HandlerFunc
}

// NewWitness starts a witness with a fresh key, for as long as the test runs.
func NewWitness(t testing.TB, name string) *Witness {
	private, public := newKey(name + ".example")
	w := &Witness{signer: must(cosignature.NewSignerForCosignatureV1(private))}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /prefix/add-checkpoint", w.serve)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	w.Line = fmt.Sprintf("witness %s %s %s/prefix/", name, must(cosignature.VKeyToCosignatureV1(public)), server.URL)
	return w
}

// Misbehave has a handler answer in the witness's place, until it is set to nil.
func (w *Witness) Misbehave(instead http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.instead = instead
}

// Down is a misbehaviour.
func Down(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "down for repairs", http.StatusServiceUnavailable)
}

// Hang is a misbehaviour that lasts until the client leaves.
func Hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// Size returns the size of the last tree that it cosigned.
func (w *Witness) Size() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return int(w.tree.N)
}

// Requests counts the requests that reached it.
func (w *Witness) Requests() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.requests
}

// Cosignature returns its line for a checkpoint, without any check.
func (w *Witness) Cosignature(checkpoint []byte) string {
	text, _, _ := strings.Cut(string(checkpoint), "\n\n")
	return string(must(note.Sign(&note.Note{Text: text + "\n"}, w.signer)))[len(text)+2:]
}

func (w *Witness) serve(out http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	w.mu.Lock()
	w.requests++
	if instead := w.instead; instead != nil {
		w.mu.Unlock()
		instead(out, r)
		return
	}
	defer w.mu.Unlock()

	head, checkpoint, _ := strings.Cut(string(body), "\n\n")
	lines, text := strings.Split(head, "\n"), strings.Split(checkpoint, "\n")
	old := must(strconv.ParseInt(strings.TrimPrefix(lines[0], "old "), 10, 64))
	tree := tlog.Tree{N: must(strconv.ParseInt(text[1], 10, 64)), Hash: must(tlog.ParseHash(text[2]))}
	var proof tlog.TreeProof
	for _, line := range lines[1:] {
		proof = append(proof, must(tlog.ParseHash(line)))
	}
	switch {
	case old > tree.N:
		out.WriteHeader(http.StatusBadRequest)
	case old != w.tree.N:
		out.Header().Set("Content-Type", "text/x.tlog.size")
		out.WriteHeader(http.StatusConflict)
		fmt.Fprintln(out, w.tree.N)
	case old == 0 && len(proof) > 0, old > 0 && tlog.CheckTree(proof, tree.N, tree.Hash, old, w.tree.Hash) != nil:
		out.WriteHeader(http.StatusUnprocessableEntity)
	default:
		w.tree = tree
		fmt.Fprint(out, w.Cosignature([]byte(checkpoint)))
	}
}
