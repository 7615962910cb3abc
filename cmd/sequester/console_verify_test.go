//go:build interop

package main

import (
	"encoding/base64"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/sequester/sequester/ledger/receipt"
)

const receiptVectors = "../../ledger/receipt/testdata/vectors"

func (b *tab) paste(trust string) {
	b.Helper()
	b.run(`const area = document.querySelector("[name=trust]"); area.value = %s; area.dispatchEvent(new Event("input"))`, trust)
}

// judges gives the page's file chooser these bytes, and returns all that the page then says.
func (b *tab) judges(content string) string {
	b.Helper()
	return evaluate[string](b, `new Promise(resolve => {
		const [chooser, outcome, chosen] = [document.querySelector("[type=file]"), document.querySelector(".outcome"), new DataTransfer()];
		chosen.items.add(new File([Uint8Array.from(atob(%s), char => char.charCodeAt(0))], "a receipt"));
		chooser.files = chosen.files;
		chooser.dispatchEvent(new Event("change"));
		new MutationObserver((_, observer) => { observer.disconnect(); resolve(outcome.textContent) }).observe(outcome, {childList: true});
	})`, base64.StdEncoding.EncodeToString([]byte(content)))
}

func TestConsoleGivesThePublishedAnswers(t *testing.T) {
	w := newWorld(t)
	var index struct {
		Vectors []struct {
			Kind, File, Trust, Result, Reason string
			Proves                            struct{ Origin, Root string }
		}
	}
	w.must(json.Unmarshal([]byte(w.read(receiptVectors, "index.json")), &index))
	b := w.serveConsole("").ownerTab()
	b.goTo("#/verify", "only as trustworthy as the daemon")

	answers, pasted := map[bool]int{}, ""
	for _, v := range index.Vectors {
		if v.Kind != "receipt" {
			continue
		}
		if v.Trust != pasted {
			b.paste(w.read(receiptVectors, v.Trust))
			pasted = v.Trust
		}
		said, good := b.judges(w.read(receiptVectors, v.File)), v.Result == "ok"
		answers[good]++
		if good && (!strings.HasPrefix(said, "Verified: ") || !strings.Contains(said, v.Proves.Root) || !strings.Contains(said, v.Proves.Origin)) ||
			!good && !strings.HasPrefix(said, "Not verified") {
			t.Errorf("%s is %s (%s), but the page says\n%s", v.File, v.Result, v.Reason, said)
		}
	}
	if answers[true] == 0 || answers[false] == 0 {
		t.Errorf("good and bad vectors: %v", answers)
	}
}

func TestConsoleReadsTrustFilesAsTheCommandDoes(t *testing.T) {
	w := newWorld(t)
	b := w.serveConsole("").ownerTab()
	b.goTo("#/verify")
	file, err := filepath.Abs(filepath.Join(receiptVectors, "receipts", "cosigned.tlog-proof"))
	w.must(err)
	b.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{file}))
	b.sees(".outcome", "A key is needed")

	lines := strings.Split(w.read(receiptVectors, "trust", "two-of-three.txt"), "\n")
	plain := strings.Split(w.read(receiptVectors, "trust", "plain-witness-key.txt"), "\n")[1]
	keys := strings.NewReplacer("KEY", strings.Fields(lines[0])[1], "W0", lines[1], "W1", lines[2], "AGAIN", strings.Replace(plain, "w0", "again", 1))
	for _, text := range []string{
		"KEY", "\ufeffLOG\tKEY https://log.example\r\n# a comment\r\n\r\n", "log KEY more", "KEYA", "x" + "KEY", "KEY\nKEY", "KEY\x01",
		"retired KEY 6", "retired KEY 05", "retired KEY", "retired KEY -1", "distrusted KEY", "PRIVATE+KEY",
		"W0\nquorum w0", "KEY\nW0", "KEY\nW0\nQuorum NONE", "KEY\nW1\nquorum w1", "KEY\nquorum w0\nW0", "KEY\nW0\nquorum w0\nquorum none",
		"KEY\nW0\nAGAIN\ngroup g 2 w0 again\nquorum g", "KEY\nW0\ngroup g 2 w0 w0\nquorum g", "KEY\nW0\ngroup a any w0\ngroup b any w0\nquorum b",
		"KEY\nW0\nW1\ngroup g ANY w0 w1\nquorum g", "KEY\nW0\nW1\ngroup g all w0 w1\nquorum g", "KEY\nW1\ngroup g 0 w1\nquorum g",
		"KEY\nW0\ngroup g 2 w0\nquorum g", "KEY\nW0\ngroup none 1 w0\nquorum none", "KEY\nW0\ngroup w0 1 w0\nquorum w0", "KEY\nW0\ngroup g 1 g\nquorum g",
	} {
		trust := keys.Replace(text)
		want := "Verified"
		if parsed, err := receipt.ParseTrust(trust); err != nil || len(parsed.Logs()) == 0 {
			want = "The key is unusable"
		} else if _, err := parsed.Verify([]byte(w.read(file))); err != nil {
			want = "Not verified"
		}
		b.paste(trust)
		b.until(`document.querySelector(".outcome .notice")`)
		if said := b.text(".outcome"); !strings.HasPrefix(said, want) {
			t.Errorf("under %q the page says %.100q, want %q", text, said, want)
		}
	}
}

func TestConsoleVerifiesADroppedReceiptByItself(t *testing.T) {
	w := newWorld(t)
	d := w.serveConsole("")
	id := d.finish(consoleJob{})
	file := filepath.Join(w.state, "jobs", id, "receipt.tlog-proof")
	b := d.ownerTab()
	b.goTo("#/jobs/" + id)
	b.click("Verify the receipt in this browser")
	b.sees(".outcome", "A key is needed")
	b.click("Use this daemon's key")
	b.sees(".outcome", "Verified: approve, authorizes", "this daemon's own", strings.TrimSpace(w.repo.Git("rev-parse", "HEAD")))

	d.stop()
	drop := func(path string) {
		for _, step := range []input.DispatchDragEventType{"dragEnter", "dragOver", "drop"} {
			data := &input.DragData{Items: []*input.DragDataItem{}, Files: []string{path}, DragOperationsMask: 1}
			_, err := chromedp.Call(b.ctx, input.DispatchDragEvent, input.DispatchDragEventParams{Type: step, X: 300, Y: 250, Data: data})
			w.must(err)
		}
	}
	drop(w.newFile(strings.ReplaceAll(w.read(file), "\n", "\r\n")))
	b.sees(".outcome", "Not verified", "CRLF")
	drop(file)
	b.sees(".outcome", "Verified: approve, authorizes")
}
