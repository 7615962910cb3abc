package manpage_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/sequester/sequester/internal/manpage"
)

func TestHelpTextStaysText(t *testing.T) {
	if _, err := exec.LookPath("groff"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("it needs groff")
	}
	texts := []string{".SH NO HEADING", "'br", `a\fBb \" no comment`, "*stars* _lines_ <angles> `ticks`", `--flag="~^" 100%s`, "naïve"}
	for _, text := range texts {
		run := func(*cobra.Command, []string) {}
		root := &cobra.Command{Use: "tool", Short: "Do it", Version: "v1"}
		cmd := &cobra.Command{Use: "sub [ARG]", Short: text, Long: text + "\n\n  " + text, Example: text, Run: run}
		cmd.Flags().StringP("out", "o", "there", "to `DIR`\n"+text)
		root.AddGroup(&cobra.Group{ID: "g", Title: text})
		cmd.GroupID = "g"
		root.AddCommand(cmd, &cobra.Command{Use: "secret", Hidden: true, Run: run})
		dir := t.TempDir()
		if err := manpage.Write(dir, root, "2026-01-02"); err != nil {
			t.Fatal(err)
		}

		shown := show(t, filepath.Join(dir, "tool-sub.1"))
		if strings.Count(shown, text) != 5 {
			t.Errorf("want %s five times in\n%s", text, shown)
		}
		for _, part := range []string{"tool sub [ARG] [flags]", "-o, --out DIR", `(default "there")`, "tool(1)", "2026-01-02"} {
			if !strings.Contains(shown, part) {
				t.Errorf("%s is missing from\n%s", part, shown)
			}
		}
		shown = show(t, filepath.Join(dir, "tool.1"))
		if strings.Count(shown, text) != 2 || !strings.Contains(shown, "tool-sub(1)") || strings.Contains(shown, "secret") {
			t.Errorf("want %s twice, and only the visible command, in\n%s", text, shown)
		}
	}
}

// show returns a page as a terminal has it, with any warnings and without runs of spaces.
func show(t *testing.T, path string) string {
	t.Helper()
	shown, err := exec.Command("groff", "-man", "-Tutf8", "-ww", "-P-cbou", path).CombinedOutput()
	if err != nil || strings.Contains(string(shown), "warning") {
		t.Fatalf("%v\n%s", err, shown)
	}
	return regexp.MustCompile(" +").ReplaceAllString(string(shown), " ")
}
