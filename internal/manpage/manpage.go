// Package manpage writes the help of a tree of commands as man pages. Unlike
// cobra's own generator it reads no help text as Markdown.
package manpage

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Write puts in dir a page of section 1 for root, and for each command that its help leads to.
func Write(dir string, root *cobra.Command, date string) error {
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	return write(dir, root, date)
}

func write(dir string, cmd *cobra.Command, date string) error {
	if err := os.WriteFile(filepath.Join(dir, name(cmd)+".1"), render(cmd, date), 0o644); err != nil {
		return err
	}
	for _, member := range members(cmd) {
		if err := write(dir, member, date); err != nil {
			return err
		}
	}
	return nil
}

func name(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

func members(cmd *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(cmd.Commands()), func(member *cobra.Command) bool {
		return !member.IsAvailableCommand() && !member.IsAdditionalHelpTopicCommand()
	})
}

func render(cmd *cobra.Command, date string) []byte {
	var p page
	p.request(`.TH "%s" 1 %s "%s"`, escape(strings.ToUpper(name(cmd))), date, escape(cmd.Root().Name()))
	p.request(".nh\n.ad l") // A hyphen that roff adds would read as part of a flag or a path.
	p.request(".SH NAME")
	p.text(name(cmd) + " - " + cmd.Short)

	p.request(".SH SYNOPSIS")
	for _, arguments := range synopses(cmd) {
		p.request(`\fB%s\fR%s`+"\n.br", escape(cmd.CommandPath()), escape(arguments))
	}

	p.request(".SH DESCRIPTION")
	p.prose(cmp.Or(cmd.Long, cmd.Short+"."))
	p.commands(cmd)

	p.request(".SH OPTIONS")
	cmd.InitDefaultHelpFlag()
	cmd.LocalFlags().VisitAll(p.flag)
	cmd.InheritedFlags().VisitAll(p.flag)

	if cmd.Example != "" {
		p.request(".SH EXAMPLES")
		p.verbatim(strings.Split(strings.Trim(cmd.Example, "\n"), "\n"))
	}
	if cmd.HasParent() {
		p.request(".SH SEE ALSO")
		p.reference(cmd.Parent())
	}
	return p.Bytes()
}

// synopses returns what may follow the name of cmd. One that holds others, and takes no
// argument or flag, does nothing by itself.
func synopses(cmd *cobra.Command) []string {
	own := strings.TrimPrefix(cmd.UseLine(), cmd.CommandPath())
	switch {
	case !cmd.HasAvailableSubCommands():
		return []string{own}
	case own == "" || !cmd.Runnable():
		return []string{" COMMAND"}
	default:
		return []string{own, " COMMAND"}
	}
}

func (p *page) reference(cmd *cobra.Command) { p.request(`\fB%s\fR(1)`, escape(name(cmd))) }

// commands lists the members of cmd under the titles that its help has.
func (p *page) commands(cmd *cobra.Command) {
	if len(members(cmd)) == 0 {
		return
	}
	p.request(".SH COMMANDS")
	for _, group := range slices.Concat(cmd.Groups(), []*cobra.Group{{Title: "Others"}}) {
		listed := slices.DeleteFunc(members(cmd), func(member *cobra.Command) bool { return member.GroupID != group.ID })
		if len(listed) > 0 && len(cmd.Groups()) > 0 {
			p.request(`.SS "%s"`, escape(strings.TrimSuffix(group.Title, ":")))
		}
		for _, member := range listed {
			p.request(".TP")
			p.reference(member)
			p.text(member.Short)
		}
	}
}

func (p *page) flag(flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	tag := `\fB` + escape("--"+flag.Name) + `\fR`
	if flag.Shorthand != "" {
		tag = `\fB` + escape("-"+flag.Shorthand) + `\fR, ` + tag
	}
	value, usage := pflag.UnquoteUsage(flag)
	if value != "" {
		tag += ` \fI` + escape(value) + `\fR`
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		usage += fmt.Sprintf(" (default %q)", flag.DefValue)
	}
	p.request(".TP\n%s", tag)
	p.text(usage)
}
