package wiring

import (
	"slices"
	"strings"

	"github.com/sequester/sequester/internal/lazy"
	"github.com/sequester/sequester/internal/problem"
)

// TokenVariable has the actor's token in a host's .env file, so that its config, which
// people share, holds no secret.
const TokenVariable = "SEQUESTER_BROKER_KEY"

var reference = lazy.Regexp(`^\$\{(\w+)\}$`)

// KeyOf describes a key that a host sends to baseURL or, without one, to a vendor's usual
// address. It is the zero Key if that does not tell where the key may be sent.
func (b Broker) KeyOf(vendor, baseURL string) Key {
	switch upstream := b.Upstream(baseURL); {
	case upstream != "":
		return Key{Upstream: upstream}
	case b.StandsFor(vendor):
		return Key{Provider: b.Provider}
	case vendor == "anthropic", vendor == "openai":
		return Key{Provider: vendor}
	}
	return Key{}
}

// StandsFor reports whether the provider is one of the standard ones for a vendor.
func (b Broker) StandsFor(vendor string) bool {
	return (vendor == "anthropic" || vendor == "openai") && strings.TrimSuffix(b.Provider, "-chat") == vendor
}

// TakeKnownKey is TakeKey for a result of KeyOf, and for a host that expands ${NAME} from
// a .env file. A key of unknown purpose stays, or it might go to the wrong provider.
func (f *File) TakeKnownKey(key Key, env *File, at ...string) {
	switch name := reference().FindStringSubmatch(f.Text(at...)); {
	case f.Text(at...) == "":
	case key == Key{}:
		f.editor.Note("%s keeps %s, which the broker does not stand in for", f.Path, strings.Join(at, "."))
	case name != nil:
		env.TakeKey(key, name[1])
	default:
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
