package receipt

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Limits of a trust file.
const (
	MaxTrustSize = 256 << 10
	maxOfAKind   = 32 // logs, witnesses or groups
)

// ParseTrust reads a verifier key or a trust file; see the package comment. CRLF
// line endings, a byte order mark and the letter case of keywords do not matter.
//
// Every error wraps [ErrBadKey]. None repeats key material.
func ParseTrust(text string) (*Trust, error) {
	trust, err := parseTrust(text)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadKey, err)
	}
	return trust, nil
}

// trustParser holds what the earlier lines have used up.
type trustParser struct {
	Trust
	keys      map[string]bool // public keys, whatever their name and type
	grouped   map[string]bool // each defined name, and whether it is a member already
	hasQuorum bool
}

func parseTrust(text string) (*Trust, error) {
	switch {
	case len(text) > MaxTrustSize:
		return nil, fmt.Errorf("it is over %d bytes, which no trust file is", MaxTrustSize)
	case strings.Contains(text, "PRIVATE+KEY+") || strings.Contains(text, "PRIVATE KEY"):
		return nil, errors.New(`this is a private key; keep it secret and use the public one, which "sequester ledger key" prints`)
	}
	p := trustParser{keys: map[string]bool{}, grouped: map[string]bool{}}
	lines := strings.Split(strings.TrimRight(text, " \t\r\n"), "\n")
	for i, line := range lines {
		// Files that were joined have a byte order mark on more lines than the first.
		err := p.parseLine(strings.TrimPrefix(strings.TrimSuffix(line, "\r"), byteOrderMark))
		if err != nil && len(lines) > 1 {
			err = fmt.Errorf("line %d: %w", i+1, err)
		}
		if err != nil {
			return nil, err
		}
	}
	switch {
	case len(p.logs)+len(p.witnesses) == 0:
		return nil, errNotAKey
	case len(p.witnesses) > 0 && !p.hasQuorum:
		return nil, errors.New(`it has witnesses but no quorum; add "quorum NAME", or "quorum none" to demand no cosignature`)
	}
	return &p.Trust, nil
}

func (p *trustParser) parseLine(line string) error {
	if strings.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
		return errors.New("it holds a control character")
	}
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	if len(words) == 0 || words[0][0] == '#' {
		return nil
	}
	switch keyword, rest := strings.ToLower(words[0]), words[1:]; keyword {
	case string(Active), string(Retired), string(Distrusted):
		return p.addLog(Standing(keyword), rest)
	case "witness":
		return p.addWitness(rest)
	case "group":
		return p.addGroup(rest)
	case "quorum":
		return p.setQuorum(rest)
	}
	if len(words) > 1 {
		return errors.New("a line is a key, or begins with log, retired, distrusted, witness, group or quorum")
	}
	return p.addLog(Active, words)
}

func (p *trustParser) addLog(standing Standing, words []string) error {
	form, needed := string(standing)+" KEY [URL]", 1
	if standing == Retired {
		form, needed = "retired KEY SIZE [URL]", 2
	}
	url, err := optionalURL(words, needed, form)
	if err != nil {
		return err
	}
	log, err := parseLog(words[0], standing)
	if err != nil {
		return err
	}
	if log.URL = url; standing == Retired {
		if log.Size, err = strconv.ParseUint(words[1], 10, 64); err != nil {
			return errors.New("the size of a retired log is its number of entries, in digits")
		}
	}
	if _, known := p.log(log.Origin); known {
		return fmt.Errorf("the log %.80q is listed twice; keep one line", log.Origin)
	}
	p.logs = append(p.logs, log)
	return p.useKey(log.Key, len(p.logs), "logs")
}

func (p *trustParser) addWitness(words []string) error {
	url, err := optionalURL(words, 2, "witness NAME KEY [URL]")
	if err != nil {
		return err
	}
	w := Witness{Name: words[0], Key: words[1], URL: url}
	if w.verifier, err = parseWitnessKey(w.Key); err != nil {
		return err
	}
	if err := p.define(w.Name); err != nil {
		return err
	}
	p.witnesses = append(p.witnesses, w)
	return p.useKey(w.Key, len(p.witnesses), "witnesses")
}

func (p *trustParser) addGroup(words []string) error {
	if len(words) < 3 {
		return errors.New(`the form is "group NAME all|any|NUMBER MEMBER..."`)
	}
	group := Group{Name: words[0], Members: words[2:]}
	switch strings.ToLower(words[1]) {
	case "all":
		group.Threshold = len(group.Members)
	case "any":
		group.Threshold = 1
	default:
		group.Threshold, _ = strconv.Atoi(words[1])
	}
	if group.Threshold < 1 || group.Threshold > len(group.Members) {
		return fmt.Errorf("the group's threshold must be all, any, or a number from 1 to %d", len(group.Members))
	}
	for _, member := range group.Members {
		switch taken, defined := p.grouped[member]; {
		case !defined:
			return errUndefined(member)
		case taken:
			return fmt.Errorf("%.40q is a member twice, and could count twice", member)
		}
		p.grouped[member] = true
	}
	if p.groups = append(p.groups, group); len(p.groups) > maxOfAKind {
		return errTooMany("groups")
	}
	return p.define(group.Name)
}

func (p *trustParser) setQuorum(words []string) error {
	switch {
	case len(words) != 1:
		return errors.New(`the form is "quorum NAME" or "quorum none"`)
	case p.hasQuorum:
		return errors.New("there is a second quorum line; join the two in a group")
	}
	p.hasQuorum = true
	if strings.EqualFold(words[0], none) {
		return nil
	}
	if _, defined := p.grouped[words[0]]; !defined {
		return errUndefined(words[0])
	}
	p.quorum = words[0]
	return nil
}

func (p *trustParser) define(name string) error {
	if _, taken := p.grouped[name]; taken || strings.EqualFold(name, none) {
		return fmt.Errorf("the name %.40q is taken", name)
	}
	p.grouped[name] = false
	return nil
}

// useKey refuses a key under a second name, which would count twice: a
// cosignature does not cover the witness's name.
func (p *trustParser) useKey(vkey string, count int, kind string) error {
	_, _, _, public := splitKey(vkey)
	if p.keys[string(public)] {
		return errors.New("that public key is listed twice; keep one line")
	}
	if p.keys[string(public)] = true; count > maxOfAKind {
		return errTooMany(kind)
	}
	return nil
}

// optionalURL checks that a line has its needed words, and at most a URL more.
func optionalURL(words []string, needed int, form string) (string, error) {
	switch {
	case len(words) == needed:
		return "", nil
	case len(words) == needed+1 && strings.Contains(words[needed], "://"):
		return words[needed], nil
	}
	return "", fmt.Errorf("the form is %q", form)
}

func errUndefined(name string) error {
	return fmt.Errorf("no earlier line defines a witness or group %.40q", name)
}

func errTooMany(kind string) error { return fmt.Errorf("there are more than %d %s", maxOfAKind, kind) }
