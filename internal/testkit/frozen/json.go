package frozen

import (
	"encoding"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Field is one member of a JSON document.
type Field struct {
	// Path is as jq writes it, and Name is its last key.
	Path, Name string
	// Kind is string, number, boolean, time, object, json, or one of these in a list or a map.
	Kind string
	// Optional fields may be absent, and Nullable ones null.
	Optional, Nullable bool
}

func (f Field) String() string {
	text := f.Path + " " + f.Kind
	switch {
	case f.Optional:
		return text + ", optional"
	case f.Nullable:
		return text + ", or null"
	}
	return text
}

// Fields lists the members, at any depth, of what encoding/json makes of a struct.
func Fields(document reflect.Type) []Field { return fieldsAt("", document) }

func fieldsAt(path string, object reflect.Type) (fields []Field) {
	for member := range object.Fields() {
		name, options, _ := strings.Cut(member.Tag.Get("json"), ",")
		switch {
		case name == "-" || !member.IsExported() && !member.Anonymous:
			continue
		case name == "" && member.Anonymous:
			for _, f := range fieldsAt(path, pointee(member.Type)) {
				f.Optional = f.Optional || member.Type.Kind() == reflect.Pointer && f.Path == path+"."+f.Name
				fields = append(fields, f)
			}
			continue
		case name == "":
			name = member.Name
		}
		kind, below := describe(path+"."+name, member.Type)
		fields = append(append(fields, Field{
			Path: path + "." + name, Name: name, Kind: kind,
			Optional: strings.Contains(options, "omit"), Nullable: member.Type.Kind() == reflect.Pointer,
		}), below...)
	}
	return fields
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func describe(path string, t reflect.Type) (kind string, below []Field) {
	switch t = pointee(t); {
	case t == reflect.TypeFor[time.Time]():
		return "time", nil
	case t == reflect.TypeFor[time.Duration]():
		return "nanoseconds", nil
	case t.Implements(reflect.TypeFor[json.Marshaler]()), t.Kind() == reflect.Interface:
		return "json", nil
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()), t.Kind() == reflect.String, t == reflect.TypeFor[[]byte]():
		return "string", nil
	case t.Kind() == reflect.Bool:
		return "boolean", nil
	case t.Kind() == reflect.Struct:
		return "object", fieldsAt(path, t)
	case t.Kind() == reflect.Slice:
		kind, below = describe(path+"[]", t.Elem())
		return "list of " + kind, below
	case t.Kind() == reflect.Map:
		kind, below = describe(path+"[]", t.Elem())
		return "map of " + kind, below
	}
	return "number", nil
}

// Fault says which convention of our JSON the field breaks, if any.
func (f Field) Fault() string {
	instead := map[string]string{
		"index": "entry", "job_id": "job", "tree_size": "size", "cure": "hints", "problem": "fault", "timestamp": "time",
	}
	kinds := map[string]string{
		"entry": "number", "job": "string", "hints": "list of string", "notes": "list of string", "fault": "string",
		"error": "object", "commit": "string", "digest": "string", "bytes": "number", "size": "number",
	}
	isTime := slices.Contains([]string{"time", "created", "updated", "started", "ended", "expires", "since", "until"}, f.Name)
	switch {
	case !regexp.MustCompile(`^[a-z][a-z0-9]*(_[a-z0-9]+)*$`).MatchString(f.Name):
		return "it is not snake_case"
	case instead[f.Name] != "":
		return "that is called " + instead[f.Name]
	case strings.HasSuffix(f.Name, "_at"), isTime && f.Kind == "number":
		return "a time is in RFC 3339, and is named as `created` and `expires` are"
	case f.Kind == "nanoseconds":
		return "a length of time names its unit, as `milliseconds` does"
	case kinds[f.Name] != "" && kinds[f.Name] != f.Kind:
		return "elsewhere that is a " + kinds[f.Name]
	}
	return ""
}
