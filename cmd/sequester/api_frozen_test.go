package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/testkit/frozen"
)

// TestRoutesOnlyGrow takes the routes and the MCP tools, with their fields, from a running daemon.
func TestRoutesOnlyGrow(t *testing.T) {
	w := newWorld(t)
	d, list := w.serve(""), routeList{}
	for name, route := range d.described() {
		operation := route.Operation
		list.add("%s", name)
		for _, p := range operation.Parameters {
			list.add("%s takes %s %s%s", name, p.Value.In, p.Value.Name, demanded(p.Value.Required))
		}
		if body := operation.RequestBody; body != nil {
			list.content(name+" takes", body.Value.Content)
		}
		for status, response := range operation.Responses.Map() {
			if strings.HasPrefix(status, "2") {
				list.content(name+" gives "+status, response.Value.Content)
			} else {
				list.content("a failure gives", response.Value.Content)
			}
		}
	}

	for _, route := range []string{actor.PairingsRoute, actor.WhoAmIRoute, actor.HookRoute, actor.RecallRoute, actor.PermitsRoute, actor.MCPRoute} {
		list.add("door %s", route)
	}
	tools, err := d.pairAgent("pi").overHTTP().ListTools(w.Context(), nil)
	w.must(err)
	for _, tool := range tools.Tools {
		var arguments openapi3.SchemaRef
		encoded, err := json.Marshal(tool.InputSchema)
		w.must(err)
		w.must(json.Unmarshal(encoded, &arguments))
		list.add("tool %s takes %s", tool.Name, list.kind("tool "+tool.Name+" ", &arguments))
	}
	frozen.Hold(t, "testdata/routes.golden", list.lines)
}

type routeList struct{ lines, schemas []string }

func (l *routeList) add(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !slices.Contains(l.lines, line) {
		l.lines = append(l.lines, line)
	}
}

func (l *routeList) content(of string, content openapi3.Content) {
	for mediaType, body := range content {
		l.add("%s %s %s", of, mediaType, l.kind(of+" ", body.Schema))
	}
}

// kind names the type of a value, and lists the fields of the objects in it: those of a named
// schema once, and the others under their path.
func (l *routeList) kind(path string, schema *openapi3.SchemaRef) string {
	if schema == nil {
		return "any"
	}
	if name, named := strings.CutPrefix(schema.Ref, "#/components/schemas/"); named {
		if !slices.Contains(l.schemas, name) {
			l.schemas = append(l.schemas, name)
			l.kind("schema "+name, &openapi3.SchemaRef{Value: schema.Value})
		}
		return name
	}
	s := schema.Value
	for name, field := range s.Properties {
		l.add("%s.%s %s%s", path, name, l.kind(path+"."+name, field), demanded(slices.Contains(s.Required, name)))
	}
	for _, value := range s.Enum {
		l.add("%s may be %v", path, value)
	}
	switch {
	case s.Items != nil:
		return "list of " + l.kind(path+"[]", s.Items)
	case s.AdditionalProperties.Schema != nil:
		return "map of " + l.kind(path+"[]", s.AdditionalProperties.Schema)
	case len(s.Type.Slice()) == 0:
		return "any"
	}
	return strings.Join(s.Type.Slice(), " or ")
}

func demanded(required bool) string {
	if required {
		return ", required"
	}
	return ""
}
