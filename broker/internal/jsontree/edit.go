package jsontree

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// SetCount sets the member called name.
func (v *Value) SetCount(name string, n int64) { v.set(name, strconv.FormatInt(n, 10)) }

// SetBool sets the member called name.
func (v *Value) SetBool(name string, b bool) { v.set(name, strconv.FormatBool(b)) }

// SetText sets the member called name.
func (v *Value) SetText(name, text string) {
	raw, _ := jsontext.AppendQuote(nil, text) // It mends the bad UTF-8 that it reports.
	v.set(name, string(raw))
}

// Insert puts raw, which must be valid JSON, at index i of an array. Lookups do not
// see into it.
func (v *Value) Insert(i int, raw []byte) {
	if v.expect('[', "an array") {
		v.children = slices.Insert(slices.Clip(v.children), i, &Value{parent: v, raw: raw})
		v.markEdited()
	}
}

// Remove takes v out of its array or object. What Items has returned stays as it is.
func (v *Value) Remove() {
	v.parent.children = slices.DeleteFunc(slices.Clone(v.parent.children), func(child *Value) bool { return child == v })
	v.parent.markEdited()
}

// Ensure returns the member called name, and makes it an empty object if it is
// absent or null.
func (v *Value) Ensure(name string) *Value {
	if v.Get(name) == nil {
		v.set(name, "{}")
	}
	return v.Get(name)
}

// Delete removes the member called name, if there is one.
func (v *Value) Delete(name string) {
	if i := v.find(name); i >= 0 {
		v.children = slices.Delete(v.children, i, i+1)
		v.markEdited()
	}
}

// Replace puts raw, which must be valid JSON, in v's place. Lookups do not see
// into it.
func (v *Value) Replace(raw []byte) {
	v.raw, v.children, v.edited = raw, nil, false
	v.parent.markEdited()
}

func (v *Value) set(name, raw string) {
	if !v.expect('{', "an object") {
		return
	}
	member := &Value{parent: v, name: []byte(name), raw: []byte(raw)}
	switch i := v.find(name); {
	case i < 0:
		v.children = append(v.children, member)
	case string(v.children[i].raw) == raw:
		return
	default:
		v.children[i] = member
	}
	v.markEdited()
}

func (v *Value) markEdited() {
	for ; v != nil; v = v.parent {
		v.edited = true
	}
}

// Bytes returns v as JSON. What was not edited keeps its bytes and its order,
// which providers' prompt caches rely on.
func (v *Value) Bytes() []byte {
	switch {
	case v == nil:
		return nil
	case !v.edited:
		return v.raw
	}
	const roomForEdits = 128
	return v.appendTo(make([]byte, 0, len(v.raw)+roomForEdits))
}

func (v *Value) appendTo(b []byte) []byte {
	if !v.edited {
		return append(b, v.raw...)
	}
	b = append(b, v.raw[0])
	for i, child := range v.children {
		if i > 0 {
			b = append(b, ',')
		}
		if v.IsObject() {
			b = append(append(append(b, '"'), child.name...), `":`...)
		}
		b = child.appendTo(b)
	}
	return append(b, v.raw[len(v.raw)-1])
}
