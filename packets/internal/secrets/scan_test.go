package secrets

import (
	"strings"
	"testing"

	"github.com/sequester/sequester/packets/internal/fake"
)

func mask(t *testing.T, path, text string) string {
	t.Helper()
	matches, finished := Default().Scan(path, []byte(text))
	if !finished {
		t.Fatal("the scan gave up")
	}
	return string(Mask([]byte(text), matches))
}

func TestPrivateKeys(t *testing.T) {
	t.Parallel()
	key := fake.PEM("EC PRIVATE "+"KEY", 1)
	lines := strings.Split(strings.TrimSpace(key), "\n")
	begin, body, end := lines[0], lines[1:len(lines)-1], lines[len(lines)-1]
	var narrow string
	for rest := strings.Join(body, ""); rest != ""; rest = rest[min(20, len(rest)):] {
		narrow += rest[:min(20, len(rest))] + "\n"
	}
	for name, text := range map[string]string{
		"plain":        key,
		"crlf":         strings.ReplaceAll(key, "\n", "\r\n"),
		"json":         `{"k": "` + strings.ReplaceAll(key, "\n", `\n`) + `"}`,
		"json in json": strings.ReplaceAll(key, "\n", `\\n`),
		"one line":     strings.ReplaceAll(key, "\n", " "),
		"concatenated": `"` + strings.ReplaceAll(key, "\n", "\\n\" +\n\t\"") + `"`,
		"comment":      strings.ReplaceAll(key, "\n", "\n// "),
		"appended":     strings.ReplaceAll(key, "\n", "\");\nb.append(\""),
		"xml":          strings.ReplaceAll(key, "\n", "&#10;"),
		"headers":      begin + "\nProc-Type: 4,ENCRYPTED\n\n" + strings.Join(body, "\n") + "\n=sum1\n" + end,
		"narrow":       begin + "\n" + narrow + end,
		"stray marker": begin + "\n" + strings.Repeat("call();\n", 12) + key,
	} {
		masked := mask(t, "a", text)
		for _, line := range body {
			if strings.Contains(masked, line[:8]) || strings.Contains(masked, line[len(line)-8:]) {
				t.Errorf("%s: key material is left:\n%s", name, masked)
				break
			}
		}
		if strings.Count(masked, "\n") != strings.Count(text, "\n") || strings.Count(masked, "call();") != strings.Count(text, "call();") {
			t.Errorf("%s: lines or code are lost:\n%s", name, masked)
		}
	}
	if placeholder := begin + "\n" + strings.Repeat("paste your key here ...\n", 4) + end; mask(t, "a", placeholder) != placeholder {
		t.Error("a placeholder is masked")
	}
}

func TestMasksCoverTheValueAlone(t *testing.T) {
	t.Parallel()
	value, commit := fake.Text(1, fake.Alphanumeric, 24), fake.Text(1, "0123456789abcdef", 40)
	manifest := "kind: Sec" + "ret\ndata:\n  pin: |\n    "
	vendor := "source" + "graph"
	for text, want := range map[string]string{
		manifest + value + "\n":              manifest + "[masked:kubernetes-secret-yaml]\n",
		fake.Token(1) + fake.Token(2) + ".":  "[masked:github-pat][masked:github-pat].",
		vendor + "_token: " + commit + "\n":  vendor + "_token: [masked:" + vendor + "-access-token]\n",
		vendor + "\ncommit " + commit + "\n": vendor + "\ncommit " + commit + "\n",
	} {
		if got := mask(t, "a.yaml", text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestScanGivesUpRatherThanMissASecret(t *testing.T) {
	t.Parallel()
	if _, finished := Default().Scan("a", []byte(strings.Repeat(fake.Token(1)+"\n", maxMatches+1))); finished {
		t.Error("too many matches, and the scan claims to be whole")
	}
	if _, finished := Default().Scan("a", []byte("cu"+"rl -u "+strings.Repeat(":", maxWindowBytes))); finished {
		t.Error("too much to search, and the scan claims to be whole")
	}
}

func TestKeysAreMaskedWhateverSurroundsThem(t *testing.T) {
	t.Parallel()
	for _, key := range []string{
		"sk-ant-" + "api03-" + fake.Text(1, fake.Alphanumeric, 93) + "AA",
		"AI" + "za" + fake.Text(2, fake.Alphanumeric, 35),
		"sk_" + "live_" + fake.Text(3, fake.Alphanumeric, 24),
	} {
		for _, around := range []string{"<k>K</k>", "f(K)", "?key=K&x=1", "[K,1]", "{a: K}", "K.", "K。", "/K/", `"a\nK\t"`, "k%3DK%26"} {
			if got := mask(t, "a", strings.Replace(around, "K", key, 1)); strings.Contains(got, key[len(key)-12:]) {
				t.Errorf("%.7s is readable in %s", key, around)
			}
		}
	}
	if named := "f(ada" + "fruit_key=" + fake.Text(4, "0123456789abcdef", 32) + ")"; mask(t, "a", named) == named {
		t.Error("a key after its vendor's name is readable before a bracket")
	}
	for _, code := range []string{
		"s.handleHTTP2UpgradeStream(w)", "f(s.handleHTTP2UpgradeStream)", "{linked" + "in: linkedinHandle, x: 1}",
		"AA/EA" + "AA" + fake.Text(5, fake.Alphanumeric, 30) + "+AA",
	} {
		if got := mask(t, "a", code); got != code {
			t.Errorf("%q is masked as %q", code, got)
		}
	}
}

func TestEveryOccurrenceIsMasked(t *testing.T) {
	t.Parallel()
	value := fake.Text(1, "0123456789abcdef", 32)
	text := value + "\nada" + "fruit_key = '" + value + "'\nx" + value + "y"
	if got, want := mask(t, "a", text), strings.ReplaceAll(text, value, "[masked:adafruit-api-key]"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPrivateKeyWithoutItsEnd(t *testing.T) {
	t.Parallel()
	lines := strings.Split(strings.TrimSpace(fake.PEM("RSA PRIVATE "+"KEY", 1)), "\n")
	for _, kept := range []int{2, 4, len(lines) - 1} {
		for _, joint := range []string{"\n", `\n`, "\\n\" +\n\t\""} {
			got := mask(t, "a", strings.Join(lines[:kept], joint)+joint+"call(x);\n")
			if want := lines[0] + joint + strings.Repeat("[masked:private-key]"+joint, kept-1) + "call(x);\n"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
	if code := "begin = \"" + lines[0] + "\"\nparsePKCS8PrivateKeyWithoutItsEncryptionHeaders()\n"; mask(t, "a", code) != code {
		t.Error("code after a marker is masked")
	}
}
