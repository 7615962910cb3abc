package manpage

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
)

// page is roff source, for the man macros.
type page struct{ bytes.Buffer }

// request writes a line of roff. The caller escapes any text in it.
func (p *page) request(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// text writes a line that roff reads as no request, whatever it begins with.
func (p *page) text(line string) { p.request(`\&%s`, escape(line)) }

// prose fills paragraphs, and keeps indented lines as they are.
func (p *page) prose(help string) {
	for i, paragraph := range strings.Split(strings.Trim(help, "\n"), "\n\n") {
		if i > 0 {
			p.request(".PP")
		}
		var indented []string
		for line := range strings.SplitSeq(paragraph, "\n") {
			if strings.IndexFunc(line, unicode.IsSpace) == 0 {
				indented = append(indented, line)
				continue
			}
			p.verbatim(indented)
			indented = nil
			p.text(line)
		}
		p.verbatim(indented)
	}
}

func (p *page) verbatim(lines []string) {
	if len(lines) == 0 {
		return
	}
	p.request(".nf")
	for _, line := range lines {
		p.text(line)
	}
	p.request(".fi")
}

// glyphs has what roff would obey, or would set as another character than a shell needs.
var glyphs = map[rune]string{
	'\\': `\(rs`, '-': `\-`, '\'': `\(aq`, '"': `\(dq`, '`': `\(ga`, '^': `\(ha`, '~': `\(ti`, '\t': "  ", '\n': " ",
}

func escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		switch glyph, special := glyphs[r]; {
		case special:
			escaped.WriteString(glyph)
		case r > unicode.MaxASCII:
			fmt.Fprintf(&escaped, `\[u%04X]`, r)
		default:
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
