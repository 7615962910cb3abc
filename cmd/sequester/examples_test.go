package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/syntax"
)

// anything stands for a word that the shell expands.
const anything = "ANYTHING"

// callsIn returns the arguments of each call of sequester in a script.
func callsIn(script string) (calls [][]string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			return true
		}
		var words []string
		for _, word := range call.Args {
			words = append(words, unquoted(word.Parts))
		}
		for wrapped := slices.Contains([]string{"sudo", "env", "runuser", "systemd-run"}, words[0]); wrapped && slices.Contains(words[1:], "sequester"); {
			words = words[1:]
		}
		if words[0] == "sequester" {
			calls = append(calls, words[1:])
		}
		return true
	})
	return calls, nil
}

func unquoted(parts []syntax.WordPart) (text string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text += part.Value
		case *syntax.SglQuoted:
			text += part.Value
		case *syntax.DblQuoted:
			text += unquoted(part.Parts)
		default:
			text += anything
		}
	}
	return text
}

func isPlaceholder(word string) bool { return strings.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_.") == "" }

// parseCall does all that comes before a command runs. Of a mere mention, it wants only the
// command and the flags to exist.
func parseCall(args []string, mention bool) (*cobra.Command, error) {
	root := rootCommand()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return nil, err
	}
	onlyHolds := cmd.HasSubCommands() && !cmd.HasFlags()
	cmd.InitDefaultHelpFlag()
	flags := cmd.Flags()
	if mention {
		rest = append(rest, anything) // Its last flag may lack a value.
	}
	err = flags.ParseAll(rest, func(flag *pflag.Flag, value string) error {
		if flag.Changed = true; isPlaceholder(value) {
			return nil
		}
		return flag.Value.Set(value)
	})
	words := slices.Clone(flags.Args())
	switch {
	case err != nil || flags.Changed("help"):
		return cmd, err
	case mention && (!cmd.HasSubCommands() || len(words) == 0 || isPlaceholder(words[0])):
		return cmd, nil
	case !mention && onlyHolds && cmd.HasParent():
		return cmd, errors.New("it names no subcommand")
	case mention:
		return cmd, cmd.ValidateArgs(words[:1])
	}
	return cmd, cmp.Or(cmd.ValidateArgs(words), cmd.ValidateRequiredFlags())
}

// commandsIn returns the path of each command that a script calls.
func commandsIn(script string, mention bool) (paths []string, err error) {
	calls, err := callsIn(script)
	for _, args := range calls {
		cmd, err := parseCall(args, mention)
		if err != nil {
			return nil, fmt.Errorf("sequester %s: %w", strings.Join(args, " "), err)
		}
		paths = append(paths, cmd.CommandPath())
	}
	return paths, err
}

func TestEachCommandHasAPlaceASummaryAndAnExample(t *testing.T) {
	for _, cmd := range allCommands() {
		path := cmd.CommandPath()
		if cmd.HasParent() && !cmd.Parent().HasParent() && !cmd.Parent().ContainsGroup(cmd.GroupID) {
			t.Errorf("%s is in no section of the help", path)
		}
		if !regexp.MustCompile(`^[A-Z].{8,88}[^.]$`).MatchString(cmd.Short) {
			t.Errorf("%s needs a summary of one line, with a capital and no full stop: %q", path, cmd.Short)
		}
		shown, err := commandsIn(cmd.Example, false)
		if err != nil || !slices.ContainsFunc(shown, func(p string) bool { return strings.HasPrefix(p+" ", path+" ") }) {
			t.Errorf("%s needs an example that calls it: %q, %v", path, cmd.Example, err)
		}
	}
}

// codeBlock is a fenced block of a page.
type codeBlock struct{ language, text string }

// readPage returns a page's blocks, and what stands between them.
func readPage(t *testing.T, path string) (blocks []codeBlock, prose string) {
	t.Helper()
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	fenced := regexp.MustCompile("(?ms)^ *```(\\w*)\r?\n(.*?)^ *```")
	for _, match := range fenced.FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, codeBlock{match[1], match[2]})
	}
	return blocks, fenced.ReplaceAllString(string(page), "")
}

// script returns what is typed of a block, with all the options of a synopsis chosen.
func (b codeBlock) script() string {
	text := b.text
	switch {
	case strings.Contains("\n"+text, "\n$ "):
		var typed []string
		for _, match := range regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)`).FindAllStringSubmatch(text, -1) {
			typed = append(typed, match[1])
		}
		return strings.Join(typed, "\n")
	case b.language == "sh":
	case b.language == "" && strings.HasPrefix(text, "sequester "):
		text = regexp.MustCompile(`\n +`).ReplaceAllString(text, " ")
		text = strings.NewReplacer(" | ", " ", "|", "_", "(", "", ")", "").Replace(text)
	default:
		return ""
	}
	return regexp.MustCompile(`(?m)^sequester .*`).ReplaceAllStringFunc(text, strings.NewReplacer("]...", "", "[", "", "]", "").Replace)
}

func TestEachCommandInTheManualParses(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	parsed := 0
	for _, page := range append(pages, readme) {
		check := func(script string, mention bool) {
			paths, err := commandsIn(script, mention)
			if parsed += len(paths); err != nil {
				t.Errorf("%s: %v, in\n%s", filepath.Base(page), err, script)
			}
		}
		blocks, prose := readPage(t, page)
		for _, block := range blocks {
			if script := block.script(); strings.Contains(script, "sequester ") {
				check(script, false)
			}
		}
		for _, span := range quotedIn(prose) {
			if strings.HasPrefix(span, "sequester ") {
				check(strings.NewReplacer("]...", "", "[", "", "]", "", `\|`, "_", "\n", " ").Replace(span), true)
			}
		}
	}
	if parsed < 200 {
		t.Errorf("only %d calls were found", parsed)
	}
}

func TestAWrongExampleIsCaught(t *testing.T) {
	for _, block := range []codeBlock{
		{"sh", "sequester reviews"},
		{"sh", "sequester ledger"},
		{"sh", `x="$(sequester ledger kye)"`},
		{"sh", "sudo sequester review a b"},
		{"sh", "sequester packet"},
		{"sh", "sequester verify r \\\n  --max-age soon"},
		{"console", "$ sequester jobs\nJOB\n$ sequester review --nothing\noutput\n"},
		{"", "sequester review [RANGE]\n   [--nothing X]\n"},
	} {
		if _, err := commandsIn(block.script(), false); err == nil || !strings.HasPrefix(err.Error(), "sequester ") {
			t.Errorf("%q: %v", block.text, err)
		}
	}
	for _, span := range []string{"sequester ledger kye", "sequester verify --nothing"} {
		if _, err := commandsIn(span, true); err == nil {
			t.Errorf("%q passed", span)
		}
	}
}
