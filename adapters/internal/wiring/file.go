package wiring

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sequester/sequester/adapters/internal/wiring/document"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/lazy"
	"github.com/sequester/sequester/internal/problem"
)

// File is one of a host's files, as it will be. A failure to read or edit it fails the
// step, so its methods return no error.
type File struct {
	fileRecord
	editor *Editor
	format document.Format
	disk   stored
	doc    *document.Document
	// keys are where a provider's key was.
	keys []document.Path
	// exposed is true if it will hold a secret, and its mode lets others in.
	exposed bool
}

// Get returns a plain value, or nil.
func (f *File) Get(at ...string) any {
	value, _ := f.doc.Get(at)
	return value
}

// Text returns a string, or "" if something else is there.
func (f *File) Text(at ...string) string {
	text, _ := f.Get(at...).(string)
	return text
}

// Bytes returns what the file will hold.
func (f *File) Bytes() []byte { return f.doc.Bytes() }

// CheckStrictJSON refuses a file that can be edited, but that its host would not load.
func (f *File) CheckStrictJSON(host string, takesBOM bool) error {
	text := f.Bytes()
	if takesBOM {
		text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	}
	if json.Valid(text) {
		return nil
	}
	return problem.Input("%s is not strict JSON, so %s ignores all of it", f.Path, host).
		Hint("remove any comment, trailing comma or byte order mark, and run this again; no file was changed")
}

// Set says what a value should be.
func (f *File) Set(value any, at ...string) { f.want(at, &held{document.Plain(value)}) }

// Delete says that a value should not be there.
func (f *File) Delete(at ...string) { f.want(at, nil) }

// Forget is Delete for a value that unwiring should not put back.
func (f *File) Forget(at ...string) {
	if _, found := f.doc.Get(at); found {
		f.put(at, nil)
	}
}

func (f *File) want(at document.Path, value *held) {
	now := holding(f.doc.Get(at))
	i := slices.IndexFunc(f.Changes, func(c change) bool { return !c.Item && slices.Equal(c.At, at) })
	switch {
	case i < 0 && now.equal(value):
		return
	case i < 0:
		i, f.Changes = len(f.Changes), append(f.Changes, change{At: slices.Clone(at)})
		fallthrough
	case !now.equal(value) && !now.equal(f.Changes[i].Wrote) && f.isUsersChoice(now):
		if now != nil && keyLike().MatchString(fmt.Sprint(now.Value)) {
			f.editor.fail(problem.Input("%s in %s seems to hold a provider's key", at, f.Path).
				Hint("give the key to `sequester key add`, delete that setting, and run this again"))
		}
		f.Changes[i].Was = now
	}
	f.Changes[i].Wrote, f.Changes[i].wanted = value, true
	if !now.equal(value) {
		f.noteMade(at[:len(at)-1])
		f.put(at, value)
	}
}

// wiredLike knows a command, a broker's address or a token of an earlier wiring.
var wiredLike = lazy.Regexp(` --identity |/model/[^/]+$|^` + regexp.QuoteMeta(actor.TokenPrefix))

// isUsersChoice tells a value that the user has put in place of ours, and that unwiring
// should give back, from an altered form of ours.
func (f *File) isUsersChoice(now *held) bool {
	if now == nil || f.Format == (document.Text{}).Name() {
		return false
	}
	_, ourEntry := now.Value.(document.Table)
	return !ourEntry && !wiredLike().MatchString(fmt.Sprint(now.Value))
}

// keeps reports whether a text will be in the file, or in its record.
func (f *File) keeps(text string) bool {
	return bytes.Contains(f.Bytes(), []byte(text)) ||
		slices.ContainsFunc(f.Changes, func(c change) bool { return c.Was != nil && strings.Contains(fmt.Sprint(c.Was.Value), text) })
}

func (f *File) put(at document.Path, value *held) {
	if value == nil {
		f.edited(f.doc.Delete(at))
	} else {
		f.edited(f.doc.Set(at, value.Value))
	}
}

// Item is an entry of ours in a list that has the user's too.
type Item struct {
	Value any
	// Ours, if not nil, knows an earlier or altered form of Value, which is replaced in place.
	Ours func(item any) bool
	// Filler, if not nil, takes its place when it is removed from ahead of other items,
	// for a host that knows those by their position.
	Filler any
}

// Include says that a list should have an item, and returns its index.
func (f *File) Include(item Item, at ...string) int {
	value := &held{document.Plain(item.Value)}
	list, _ := f.Get(at...).(document.List)
	index := slices.IndexFunc(list, func(v any) bool { return document.Equal(v, value.Value) })
	present := index >= 0
	if !present && item.Ours != nil {
		index = slices.IndexFunc(list, item.Ours)
	}
	recorded := slices.IndexFunc(f.Changes, func(c change) bool { return c.Item && slices.Equal(c.At, at) && c.Wrote.equal(value) })
	switch {
	case recorded >= 0:
		f.Changes[recorded].wanted = true
	case !present || item.Ours != nil: // Otherwise the user had it first, and keeps it.
		f.Changes = append(f.Changes, change{At: slices.Clone(at), Item: true, Wrote: value, Filler: item.Filler, wanted: true})
	}
	switch {
	case index < 0:
		f.noteMade(at)
		f.edited(f.doc.Append(at, value.Value))
		return len(list)
	case !present:
		f.put(document.Path(at).Item(index), value)
	}
	return index
}

// Key is a provider's key that was found in a host's file.
type Key struct {
	// Provider is whose it is, such as "anthropic". If empty, it is Target.Broker's.
	Provider string
	// Upstream is where the host sent it, or empty for the provider's usual address.
	Upstream string
	// Secret and File are filled in by TakeKey.
	Secret, File string
}

var (
	wordLike  = lazy.Regexp(`^(?:[A-Za-z]+(?:-[A-Za-z]+)?|.{1,5})$`)
	keysField = lazy.Regexp(`(?i)(?:key|token)$`)
)

// isWord is true of the likes of "ollama" and "not-needed", which local servers take for
// a key. The same word elsewhere is no copy.
func (k Key) isWord() bool { return len(k.Secret) < 16 && wordLike().MatchString(k.Secret) }

// TakeKey moves the provider's key at a path, if one is there, out of the file and into
// Sequester. It is not put back, and no backup has it. Call it before a Set of the same
// path, or of a table around it.
func (f *File) TakeKey(key Key, at ...string) {
	key.Secret, key.File = strings.TrimSpace(f.Text(at...)), f.Path
	if key.Secret == "" || strings.HasPrefix(key.Secret, actor.TokenPrefix) || strings.HasPrefix(key.Secret, "${") {
		return
	}
	f.editor.keys, f.keys = append(f.editor.keys, key), append(f.keys, slices.Clone(at))
	f.edited(f.doc.Delete(at))
}

func (f *File) noteMade(container document.Path) {
	for n := 1; n <= len(container); n++ {
		at := slices.Clone(container[:n])
		if _, found := f.doc.Get(at); !found && !slices.ContainsFunc(f.Made, func(p document.Path) bool { return slices.Equal(p, at) }) {
			f.Made = append(f.Made, at)
		}
	}
}

func (f *File) edited(err error) {
	if err != nil {
		f.editor.fail(problem.Input("%s: %w", f.Path, err).Hint("correct or remove that setting; no file was changed"))
	} else if !slices.Contains(f.editor.touched, f.Path) {
		f.editor.touched = append(f.editor.touched, f.Path)
	}
}

// undoUnwanted takes back each change that no step has asked for, unless the user has
// changed the same value since.
func (f *File) undoUnwanted() {
	for _, c := range slices.Backward(f.Changes) {
		now := holding(f.doc.Get(c.At))
		switch {
		case c.wanted || now.equal(c.Was):
		case c.Item:
			f.removeItem(c)
		case now.equal(c.Wrote):
			f.put(c.At, c.Was)
		default:
			f.editor.Note("%s in %s has changed since it was wired, and is kept", c.At, f.Path)
		}
	}
	f.Changes = slices.DeleteFunc(f.Changes, func(c change) bool { return !c.wanted })
	for _, at := range slices.Backward(f.Made) {
		if document.Empty(f.Get(at...)) {
			f.put(at, nil)
		}
	}
}

func (f *File) removeItem(c change) {
	list, _ := f.Get(c.At...).(document.List)
	switch i := slices.IndexFunc(list, func(v any) bool { return document.Equal(v, c.Wrote.Value) }); {
	case i < 0:
	case i < len(list)-1 && c.Filler != nil:
		f.put(c.At.Item(i), &held{c.Filler})
	default:
		f.put(c.At.Item(i), nil)
	}
}

// Keep says that whatever an earlier wiring set at a path is still wanted, for a value
// that is set only if the user has none.
func (f *File) Keep(at ...string) {
	for i, c := range f.Changes {
		if !c.Item && slices.Equal(c.At, at) {
			f.Changes[i].wanted = true
		}
	}
}

// TakeCopies removes each value that is a key which TakeKey has found, here or elsewhere.
func (f *File) TakeCopies() { f.takeCopies(nil) }

func (f *File) takeCopies(at document.Path) {
	switch value := f.Get(at...).(type) {
	case document.Table:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			f.takeCopies(at.Child(name))
		}
	case document.List:
		for i := range slices.Backward(value) {
			f.takeCopies(at.Item(i))
		}
	case string:
		if slices.ContainsFunc(f.editor.keys, func(key Key) bool {
			return key.Secret == strings.TrimSpace(value) && (!key.isWord() || keysField().MatchString(at.String()))
		}) {
			f.keys = append(f.keys, at)
			f.put(at, nil)
		}
	}
}
