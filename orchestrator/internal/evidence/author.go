package evidence

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sequester/sequester/ledger/receipt"
)

// NotIndependent refuses a reviewer that has the host or the model of an author.
const NotIndependent Code = "not_independent"

const (
	authorLine = "x-author"
	// maxStated runs fit a statement beside the longest of all its other lines.
	maxStated   = 8
	moreAuthors = "more"
)

// Author is a run that wrote the change under review, or a part of it.
type Author struct {
	Run string `json:"run"`
	// Entry is where the run begins in the ledger.
	Entry uint64 `json:"entry"`
	Host  string `json:"host"`
	// Model is empty if only the ledger still tells of the run. ModelID is what that has.
	Model   string `json:"model,omitempty"`
	ModelID string `json:"model_id"`
	Outcome string `json:"outcome"`
	// Whole is true if the run's change is exactly the one under review.
	Whole bool `json:"whole"`
}

func (a Author) String() string {
	text := a.Host + " with " + cmp.Or(a.Model, "a model that is no longer known")
	if a.Run != "" {
		text += " in run " + a.Run
	}
	return text
}

// RunsOf returns the id of each.
func RunsOf(authors []Author) (runs []string) {
	for _, a := range authors {
		runs = append(runs, a.Run)
	}
	return runs
}

// StateAuthors returns the value of a statement's x-author line, or "" for no line.
func StateAuthors(runs []string) string {
	if len(runs) > maxStated {
		runs = append(slices.Clone(runs[:maxStated]), moreAuthors)
	}
	return strings.Join(runs, " ")
}

// StatedAuthors returns the runs that a statement names, and whether its evidence has more.
func StatedAuthors(s receipt.Statement) (runs []string, more bool) {
	named, more := strings.CutSuffix(AuthorLine(s), " "+moreAuthors)
	return strings.Fields(named), more
}

// AuthorLine returns what StateAuthors put in a statement.
func AuthorLine(s receipt.Statement) string {
	for _, x := range s.Extensions {
		if x.Name == authorLine {
			return x.Value
		}
	}
	return ""
}

// FoldModel spells a model's name so that providers' spellings of one model are equal: with
// no letter case, separator, vendor's prefix, option in brackets, date or "latest". Where it
// errs, it takes two models for one.
func FoldModel(name string) string {
	name, _, _ = strings.Cut(strings.ToLower(name[strings.LastIndexByte(name, '/')+1:]), "[")
	const letters = "abcdefghijklmnopqrstuvwxyz"
	for { // A dot between letters ends a region or a vendor, as in us.anthropic.claude.
		rest, dotted := strings.CutPrefix(strings.TrimLeft(name, letters), ".")
		if !dotted || strings.IndexAny(rest, letters) != 0 {
			break
		}
		name = rest
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("-_.:@ ", r) })
	for i, word := range words {
		isDate := strings.HasPrefix(word, "20") && (len(word) == 4 || len(word) == 8) && strings.Trim(word, "0123456789") == ""
		if i > 0 && (isDate || word == "latest") {
			return strings.Join(words[:i], "")
		}
	}
	return strings.Join(words, "")
}
