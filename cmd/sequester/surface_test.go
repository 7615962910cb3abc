package main

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sequester/sequester/internal/testkit/frozen"
)

// allCommands returns the root and everything under it.
func allCommands() []*cobra.Command {
	commands := []*cobra.Command{rootCommand()}
	for i := 0; i < len(commands); i++ {
		commands = append(commands, commands[i].Commands()...)
	}
	return commands
}

func flagsOf(cmd *cobra.Command) (flags []*pflag.Flag) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag) })
	return flags
}

func (*formatFlag[T]) document() reflect.Type { return reflect.TypeFor[T]() }

// jsonFields has none for a command without --json, or whose answer renders itself.
func jsonFields(t *testing.T, cmd *cobra.Command) []frozen.Field {
	flag := cmd.Flags().Lookup("json")
	if flag == nil {
		return nil
	}
	format, ours := flag.Value.(interface{ document() reflect.Type })
	switch {
	case !ours:
		t.Errorf("%s has a --json of its own; use answers or addFormatFlag", cmd.CommandPath())
	case format.document().Kind() == reflect.Struct:
		return frozen.Fields(format.document())
	case format.document() != reflect.TypeFor[rendered]():
		t.Errorf("the JSON of %s is no object", cmd.CommandPath())
	}
	return nil
}

func TestSurfaceIsAsReleased(t *testing.T) {
	var lines []string
	for _, cmd := range allCommands()[1:] {
		name := strings.TrimPrefix(cmd.CommandPath(), "sequester ") + ": "
		for n := range 4 {
			if cmd.ValidateArgs(slices.Repeat([]string{optional(cmd.ValidArgs, 0)}, n)) == nil {
				lines = append(lines, name+"takes "+counted(uint64(n), "argument"))
			}
		}
		lines = append(lines, prefixed(name+"takes the word ", cmd.ValidArgs)...)
		for _, flag := range flagsOf(cmd) {
			line := fmt.Sprintf("%s--%s %s", name, flag.Name, flag.Value.Type())
			if flag.Shorthand != "" {
				line += ", or -" + flag.Shorthand
			}
			if !slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) {
				line += ", by default " + flag.DefValue
			}
			if flag.Annotations[cobra.BashCompOneRequiredFlag] != nil {
				line += ", required"
			}
			lines = append(lines, line)
		}
		for _, field := range jsonFields(t, cmd) {
			lines = append(lines, name+"json "+field.String())
		}
	}
	frozen.Hold(t, "testdata/surface.golden", lines)
}

func TestFlagsAgreeAcrossCommands(t *testing.T) {
	synonyms := map[string]string{
		"repo": "repository", "as": "name", "replace": "force", "overwrite": "force", "output": "out", "dir": "directory",
		"for": "expires", "ttl": "expires", "expires-in": "expires", "dry-run": "check", "key-file": "identity",
	}
	// What is read or written differs by command, though the meaning does not.
	anyValue := []string{"out", "from", "commit", "identity"}
	first := map[string]string{}
	for _, cmd := range allCommands() {
		for _, flag := range flagsOf(cmd) {
			where := cmd.CommandPath() + " --" + flag.Name
			placeholder, usage := pflag.UnquoteUsage(flag)
			kind := strings.TrimSuffix(flag.Value.Type(), "Array")
			_, repeats := flag.Value.(pflag.SliceValue)
			_, isDuration := flag.Value.(durationValue)
			switch {
			case synonyms[flag.Name] != "":
				t.Errorf("%s is called --%s elsewhere", where, synonyms[flag.Name])
			case usage == "" || placeholder != strings.ToUpper(placeholder):
				t.Errorf("%s needs a help text with its value in `CAPITALS`", where)
			case repeats != strings.Contains(usage, "may be repeated"):
				t.Errorf(`%s must say "may be repeated" exactly if it may`, where)
			case isDuration != (kind == "duration") || isDuration != (placeholder == "DURATION"):
				t.Errorf("%s: a DURATION comes from addDurationFlag, which takes days", where)
			case !repeats && strings.Contains(kind, "int") || (kind == "number") != (placeholder == "NUMBER"):
				t.Errorf("%s: a NUMBER comes from addNumberFlag, which is decimal", where)
			}
			if slices.Contains(anyValue, flag.Name) {
				placeholder = ""
			}
			form := fmt.Sprintf("%s %s -%s", kind, placeholder, flag.Shorthand)
			if other, seen := first[flag.Name]; !seen {
				first[flag.Name] = form
			} else if other != form {
				t.Errorf("%s is %q, and elsewhere %q", where, form, other)
			}
		}
	}
}

func TestEachCommandThatAnswersHasJSON(t *testing.T) {
	exempt := []string{
		// These print a file that has a format of its own.
		"assignment draft", "policy show", "policy rules", "ledger prove", "ledger consistency", "receipt attest", "device header",
		"completion", "worker permissions",
		// These serve, or speak to a program or a person.
		"serve", "worker", "ledger serve", "bot up", "bot service", "mcp", "hook", "bearer", "demo", "help",
	}
	for _, cmd := range allCommands()[1:] {
		name := strings.TrimPrefix(cmd.CommandPath(), "sequester ")
		onlyHolds := cmd.HasSubCommands() && !cmd.HasFlags()
		if want := !onlyHolds && !slices.Contains(exempt, name); want != (cmd.Flags().Lookup("json") != nil) {
			t.Errorf("%s: should it have --json? %v", name, want)
		}
		for _, field := range jsonFields(t, cmd) {
			if name == "ledger audit" && field.Path == ".job" { // An event of --follow, not an id.
				continue
			}
			if fault := field.Fault(); fault != "" {
				t.Errorf("%s: %v: %s", name, field, fault)
			}
		}
	}
}

func TestJSONHasNoNullListAndTellsTimeInUTC(t *testing.T) {
	type deep struct {
		List []int     `json:"list"`
		Time time.Time `json:"time"`
	}
	answer := struct {
		*deep
		Items []deep         `json:"items"`
		Map   map[string]int `json:"map"`
		Left  []int          `json:"left,omitempty"`
		Never time.Time      `json:"never,omitzero"`
	}{deep: &deep{Time: time.Unix(0, 0).In(time.FixedZone("", 3600))}, Items: []deep{{Time: time.Unix(1<<50, 0)}}}
	const want = `{"list":[],"time":"1970-01-01T00:00:00Z","items":[{"list":[],"time":"9999-12-31T23:59:59Z"}],"map":{}}` + "\n"
	var got strings.Builder
	if err := writeJSONLine(&got, &answer); err != nil || got.String() != want {
		t.Errorf("%s, %v", got.String(), err)
	}
}
