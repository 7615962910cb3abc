package bot

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sequester/sequester/internal/lazy"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/internal/reach"
	"github.com/sequester/sequester/orchestrator/internal/yamlfile"
	"github.com/sequester/sequester/packets"
)

// placeholder is the value for a variable that only seems to hold a secret.
const placeholder = "placeholder"

var (
	// bareSecret is what a packet's rules find only near a telling word, or not at all: a
	// Telegram token, an actor's token or capability, and a password in a URL.
	bareSecret     = lazy.Regexp(`[0-9]{5,16}:[\w-]{35}|\bsq[ac]1\.[\w.-]{30}|://[^\s/:@]*:[^\s/@]+@`)
	secretVariable = lazy.Regexp(`(?i)(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|API_?KEY|ACCESS_KEY)$`)
)

func holdsSecret(variable, value string) bool {
	return value != placeholder && secretVariable().MatchString(variable)
}

// refuseSecretValues looks at comments too, and quotes nothing.
func (r *reading) refuseSecretValues(data []byte) error {
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // The decoder refuses what is no text.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	masked, err := packets.Filter{}.Mask([]byte(text))
	if err != nil {
		return problem.Input("%s: %w", r.file.Path, err).Hint("remove the secrets")
	}
	maskedLines := strings.Split(string(masked), "\n")
	for i, line := range strings.Split(text, "\n") {
		if line != maskedLines[i] || bareSecret().MatchString(line) {
			r.refuseLine(i+1, problem.Input("this looks like a secret's value, and a declaration holds only names").
				Hint("write a name here, and give the value to `sequester secret add NAME --bot %s`", r.Name))
		}
	}
	_, err = r.result()
	return err
}

func (r *reading) readSecrets(names []string) {
	listed := map[string]int{}
	for i, text := range names {
		at := yamlfile.Item("secrets", i)
		switch name, err := reach.ParseSecretName(text); {
		case err != nil:
			r.refuse(at, err)
		case listed[name] != 0:
			r.refuse(at, problem.Input("the secret %s is listed twice", name).Hint("keep one"))
		default:
			listed[name] = r.line(at)
		}
	}
	r.Secrets = slices.Sorted(maps.Keys(listed))

	used := map[string]bool{}
	use := func(line int, name string) {
		if used[name] = true; listed[name] == 0 {
			r.refuseLine(line, problem.Input("the secret %s is used but not listed", name).Hint("add it to `secrets`"))
		}
	}
	for _, service := range r.Egress.Services {
		if service.Telegram != nil {
			use(r.egressLine("telegram", "secret"), service.Secret)
		} else {
			use(r.egressLine("services", service.Name, "secret"), service.Secret)
		}
	}
	for _, server := range r.MCP {
		for _, variable := range slices.Sorted(maps.Keys(server.Secrets)) {
			at := "mcp." + server.Name + ".secrets." + variable
			name, err := reach.ParseSecretName(server.Secrets[variable])
			if r.refuse(at, err); err == nil {
				server.Secrets[variable] = name
				use(r.line(at), name)
			}
		}
	}
	for _, name := range r.Secrets {
		if !used[name] && !r.egressUnread {
			r.refuseLine(listed[name], problem.Input("no service or MCP server uses the secret %s", name).Hint("remove it; a secret never enters the sandbox"))
		}
	}
}
