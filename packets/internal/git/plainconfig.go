package git

import "strings"

// parsePlainConfig reads a config file of the kind that git writes, which spares
// starting git. It reports false for all else that the syntax allows: quotes,
// escapes, comments after a value, keys without one, CRLF and so on.
func parsePlainConfig(text string) (c config, ok bool) {
	section := ""
	for line := range strings.SplitSeq(text, "\n") {
		line = strings.Trim(line, " \t")
		if strings.ContainsFunc(line, func(r rune) bool { return r < ' ' || r > '~' || r == '\\' }) {
			return nil, false
		}
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case line[0] == '[':
			if section, ok = parsePlainSection(line[1:]); !ok {
				return nil, false
			}
		default:
			name, value, assigns := strings.Cut(line, " = ")
			if !assigns || section == "" || !isConfigName(name) || strings.ContainsAny(value, `"#;`) {
				return nil, false
			}
			c = append(c, setting{section + "." + strings.ToLower(name), strings.TrimLeft(value, " ")})
		}
	}
	return c, true
}

// parsePlainSection reads `name]` or `name "subsection"]`.
func parsePlainSection(text string) (string, bool) {
	name, subsection, hasSubsection := strings.Cut(text, ` "`)
	if !hasSubsection {
		name, closed := strings.CutSuffix(name, "]")
		return strings.ToLower(name), closed && isConfigName(name)
	}
	subsection, rest, _ := strings.Cut(subsection, `"`)
	return strings.ToLower(name) + "." + subsection, rest == "]" && isConfigName(name)
}

func isConfigName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	name = strings.ToLower(name)
	return strings.IndexAny(name, letters) == 0 && strings.Trim(name, letters+"0123456789-") == ""
}
