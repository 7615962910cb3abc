package api

import (
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// opKey is where a described operation keeps its Op.
const opKey = "op"

const overview = `The review daemon of Sequester. On its Unix socket, a known user needs no token.
x-roles lists who may call an operation. An answer may gain fields; a request may hold only those described.`

func newDescription(schemas huma.Registry) *huma.OpenAPI {
	return &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "Sequester", Version: "1", Description: overview},
		Components: &huma.Components{Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{
			"token":   {Type: "http", Scheme: "bearer", Description: "From `sequester token create`"},
			"session": {Type: "apiKey", In: "header", Name: wire.SessionHeader, Description: "From POST /v1/session, together with its cookie"},
		}},
	}
}

func describe(op Op) huma.Operation {
	path := strings.ReplaceAll(op.Path, "...}", "}")
	described := huma.Operation{
		OperationID: huma.GenerateOperationID(op.Method, path, struct{}{}),
		Method:      op.Method, Path: path, Summary: op.Summary,
		Metadata: map[string]any{opKey: op},
		// The guard has read the body, within its own limits.
		MaxBodyBytes: -1, BodyReadTimeout: -1,
		Responses: op.answers,
	}
	if !op.public {
		described.Extensions = map[string]any{"x-roles": op.Roles}
		described.Security = []map[string][]string{{"token": {}}}
		if !op.NoSession {
			described.Security = append(described.Security, map[string][]string{"session": {}})
		}
	}
	if op.rawBody {
		described.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{bytesType: {}}}
	}
	return described
}

// answersWith describes a success that is not JSON.
func answersWith(description string, mediaTypes ...string) map[string]*huma.Response {
	content := map[string]*huma.MediaType{}
	for _, mediaType := range mediaTypes {
		content[mediaType] = &huma.MediaType{}
	}
	return map[string]*huma.Response{"200": {Description: description, Content: content}}
}

func schemaOf[T any](r *Router) *huma.Schema {
	return r.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

// description returns the OpenAPI document, once all routes are registered.
func (r *Router) description() ([]byte, error) {
	document := r.api.OpenAPI()
	failure := &huma.Response{Description: "A problem, with its cure", Content: map[string]*huma.MediaType{edge.ProblemType: {Schema: schemaOf[wire.Problem](r)}}}
	requested := map[*huma.Schema]bool{}
	for _, item := range document.Paths {
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if op == nil {
				continue
			}
			op.Responses["default"] = failure
			if op.RequestBody != nil && op.RequestBody.Content[jsonType] != nil {
				r.reach(op.RequestBody.Content[jsonType].Schema, requested)
			}
		}
	}
	// A client that is generated from this must not break on a new field.
	for _, schema := range document.Components.Schemas.Map() {
		if !requested[schema] && schema.AdditionalProperties == false {
			schema.AdditionalProperties = nil
		}
	}
	return document.MarshalJSON()
}

// reach marks a schema and all that it holds.
func (r *Router) reach(schema *huma.Schema, seen map[*huma.Schema]bool) {
	if schema == nil || seen[schema] {
		return
	}
	seen[schema] = true
	if schema.Ref != "" {
		r.reach(r.api.OpenAPI().Components.Schemas.SchemaFromRef(schema.Ref), seen)
	}
	values, _ := schema.AdditionalProperties.(*huma.Schema)
	r.reach(values, seen)
	r.reach(schema.Items, seen)
	for _, property := range schema.Properties {
		r.reach(property, seen)
	}
}

func (s *Server) descriptionRoute(r *Router) {
	register(r, Op{
		Method: http.MethodGet, Path: "/v1/openapi.json", Summary: "This description", Roles: wire.Roles(),
		answers: answersWith("OpenAPI 3.1", jsonType),
	}, func(c *call, _ *struct{}) (*written, error) {
		return writes(func() { c.W.Send(jsonType, s.description) }), nil
	})
}
