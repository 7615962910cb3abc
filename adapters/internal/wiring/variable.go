package wiring

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/problem"
)

// TokenVariable has the actor's token in a host's .env file, so that its config, which
// people share, holds no secret.
const TokenVariable = "SEQUESTER_BROKER_KEY"

var reference = regexp.MustCompile(`^\$\{(\w+)\}$`)

// TakeKeyOrVariable is TakeKey for a host that expands ${NAME} from a .env file.
func (f *File) TakeKeyOrVariable(key Key, env *File, at ...string) {
	if name := reference.FindStringSubmatch(f.Text(at...)); name != nil {
		env.TakeKey(key, name[1])
	} else {
		f.TakeKey(key, at...)
	}
}

// CheckUnexpanded refuses words that such a host would change before it uses them.
func CheckUnexpanded(host string, words ...string) error {
	if i := slices.IndexFunc(words, func(word string) bool { return strings.Contains(word, "${") }); i >= 0 {
		return problem.Input("%s would take part of %q for a variable", host, words[i]).Hint("use a path without ${ in it")
	}
	return nil
}

// NoteOtherKeys tells of the variables in a .env file that look like other services' keys.
func (f *File) NoteOtherKeys() {
	var names []string
	variables, _ := f.Get().(map[string]any)
	for name, value := range variables {
		if strings.HasSuffix(name, "_API_KEY") && value != "" {
			names = append(names, name)
		}
	}
	if slices.Sort(names); names != nil {
		f.editor.Note("%s keeps %s, which the broker does not stand in for", f.Path, strings.Join(names, ", "))
	}
}
