package splice

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"

	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/internal/lazy"
)

// json5Reader holds one token of a JavaScript lexer. JSON5 is a subset of that language.
type json5Reader struct {
	text       string
	lexer      *js.Lexer
	kind       js.TokenType
	start, end int
}

func (json5Syntax) read(text string) (map[string]any, *node, error) {
	r := &json5Reader{text: text, lexer: js.NewLexer(parse.NewInputString(text))}
	if r.next(); r.atEnd() {
		return map[string]any{}, &node{shape: absent}, nil
	}
	if r.kind != js.OpenBraceToken {
		return nil, nil, r.expected("{")
	}
	value, root, err := r.value(0)
	if err != nil {
		return nil, nil, err
	}
	if !r.atEnd() {
		return nil, nil, r.expected("the end")
	}
	return value.(map[string]any), root, nil
}

func (r *json5Reader) next() {
	for {
		kind, token := r.lexer.Next()
		r.kind, r.start, r.end = kind, r.end, min(r.end+len(token), len(r.text))
		comment := (kind == js.CommentToken || kind == js.CommentLineTerminatorToken) && token[0] == '/'
		if !comment && kind != js.WhitespaceToken && kind != js.LineTerminatorToken {
			return
		}
	}
}

func (r *json5Reader) token() string { return r.text[r.start:r.end] }

func (r *json5Reader) atEnd() bool {
	return r.kind == js.ErrorToken && r.start == len(r.text) && errors.Is(r.lexer.Err(), io.EOF)
}

// expected does not quote the text, which may hold a secret.
func (r *json5Reader) expected(what string) error {
	return fmt.Errorf("line %d: expected %s", 1+strings.Count(r.text[:r.start], newline(r.text)), what)
}

func (r *json5Reader) value(depth int) (any, *node, error) {
	switch {
	case depth > maxDepth:
		return nil, nil, r.expected("less nesting")
	case r.kind == js.OpenBraceToken:
		return r.object(depth)
	case r.kind == js.OpenBracketToken:
		list := []any{}
		n, err := r.collection(js.CloseBracketToken, func(it *item) (err error) {
			var value any
			value, it.value, err = r.value(depth + 1)
			list = append(list, value)
			return err
		})
		return list, n, err
	}
	n := &node{start: r.start}
	if r.kind == js.AddToken || r.kind == js.SubToken {
		r.next()
	}
	n.end = r.end
	value, ok := json5Scalar(r.text[n.start:n.end])
	if !ok || r.kind == js.ErrorToken {
		return nil, nil, r.expected("a value")
	}
	r.next()
	return value, n, nil
}

func (r *json5Reader) object(depth int) (any, *node, error) {
	members := map[string]any{}
	n, err := r.collection(js.CloseBraceToken, func(it *item) (err error) {
		spelled, ok := r.token(), js.IsIdentifierName(r.kind)
		if r.kind == js.StringToken {
			spelled, ok = spelled[1:len(spelled)-1], true
		}
		key, sound := unescape(spelled)
		if !ok || !sound {
			return r.expected("a key")
		}
		if _, twice := members[key]; twice {
			return r.expected(fmt.Sprintf("the key %.40q only once", key))
		}
		if r.next(); r.kind != js.ColonToken {
			return r.expected("a colon")
		}
		r.next()
		it.key = key
		members[key], it.value, err = r.value(depth + 1)
		return err
	})
	return members, n, err
}

func (r *json5Reader) collection(closer js.TokenType, member func(*item) error) (*node, error) {
	n := &node{start: r.start, shape: flow}
	for r.next(); r.kind != closer; {
		it := item{start: r.start}
		if err := member(&it); err != nil {
			return nil, err
		}
		if r.kind == js.CommaToken {
			it.comma = r.end
			r.next()
		} else if r.kind != closer {
			return nil, r.expected("a comma or " + closer.String())
		}
		n.items = append(n.items, it)
	}
	n.end = r.end
	r.next()
	return n, nil
}

var (
	json5Decimal = lazy.Regexp(`^[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?$`)
	json5Other   = lazy.Regexp(`^[+-]?(0[xX][[:xdigit:]]+|Infinity|NaN)$`)
	json5Escapes = lazy.Regexp(`(?s)(\\u[[:xdigit:]]{4})+|\\(x[[:xdigit:]]{2}|0\d|\r\n|.)`)
)

func json5Scalar(token string) (any, bool) {
	switch {
	case token == "null":
		return nil, true
	case token == "true", token == "false":
		return token == "true", true
	case len(token) >= 2 && (token[0] == '"' || token[0] == '\''):
		return unescape(token[1 : len(token)-1])
	case json5Decimal().MatchString(token):
		return document.Plain(json.Number(token)), true
	}
	if whole, err := strconv.ParseInt(token, 0, 64); err == nil && json5Other().MatchString(token) {
		return whole, true
	}
	return token, json5Other().MatchString(token) // JSON has no such number.
}

func unescape(spelled string) (text string, ok bool) {
	ok = true
	text = json5Escapes().ReplaceAllStringFunc(spelled, func(escape string) string {
		switch letter := escape[1]; {
		case (letter == 'u' || letter == 'x') && len(escape) > 2:
			var units []uint16
			for digits := range strings.SplitSeq(escape[2:], `\u`) {
				unit, _ := strconv.ParseUint(digits, 16, 16) // The pattern admits only these.
				units = append(units, uint16(unit))
			}
			return string(utf16.Decode(units))
		case len(escape) == 2 && strings.ContainsRune("bfnrtv0", rune(letter)):
			return string("\b\f\n\r\t\v\x00"[strings.IndexByte("bfnrtv0", letter)])
		case strings.ContainsRune("ux0123456789", rune(letter)):
			ok = false
		}
		return strings.Trim(escape[1:], "\r\n\u2028\u2029") // An escaped line break is nothing.
	})
	return text, ok
}
