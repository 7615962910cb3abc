package api

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const jsonType = "application/json"

// Op describes a route.
type Op struct {
	Method, Path, Summary string
	// Roles may call it. A route without any cannot be registered.
	Roles []wire.Role
	// MaxBody bounds a JSON body, in bytes. The default is 1 MiB.
	MaxBody int64
	// NoSession keeps a browser's session from making a credential that outlasts it.
	NoSession bool

	// public routes need no caller.
	public bool
	// stream counts the request against the caller's streams.
	stream bool
	// rawBody hands the body to the handler unread.
	rawBody bool
	// answers are the route's successes by status, unless huma derives them.
	answers map[string]*huma.Response
}

// Router holds the routes. None is reached but through its guard.
type Router struct {
	server *Server
	mux    *http.ServeMux
	api    huma.API
}

// Handle adds a route that answers 200 with *Out as JSON. It panics on a mistake
// in the route, which any start of the daemon shows.
//
// In is a struct. Its fields are tagged `path:"id"`, `query:"name"` or
// `header:"Name"`, except for one named Body, which is the request's JSON:
//
//	struct {
//		ID   string `path:"id"`
//		Body wire.Decision
//	}
//
// A field of Body is required unless it is omitempty or omitzero. An error from
// package problem, which may wrap one of wire's, is shown to the caller.
func Handle[In, Out any](r *Router, op Op, f func(context.Context, wire.Caller, *In) (*Out, error)) {
	if body, ok := fieldOf[Out]("Body"); ok && body.Tag == "" {
		panic(fmt.Sprintf("api: %s %s: Out is the answer's JSON itself, and needs no Body", op.Method, op.Path))
	}
	register(r, op, func(c *call, in *In) (*answer[Out], error) {
		out, err := f(c.R.Context(), c.caller, in)
		if err == nil && out == nil {
			err = fmt.Errorf("%s %s gave no answer", op.Method, op.Path)
		}
		if err != nil {
			return nil, err
		}
		return &answer[Out]{Body: *out}, nil
	})
}

type answer[T any] struct{ Body T }

// written is the answer of a handler that writes its own.
type written struct{ Body func(huma.Context) }

func writes(f func()) *written { return &written{Body: func(huma.Context) { f() }} }

// register is Handle for a route whose Out follows huma's conventions.
func register[In, Out any](r *Router, op Op, f func(*call, *In) (*Out, error)) {
	if err := checkRoute(op, reflect.TypeFor[In]()); err != nil {
		panic(fmt.Sprintf("api: %s %s: %v", op.Method, op.Path, err))
	}
	if op.MaxBody == 0 {
		op.MaxBody = defaultMaxBody
	}
	huma.Register(r.api, describe(op), func(ctx context.Context, in *In) (*Out, error) {
		c := callOf(ctx)
		out, err := f(c, in)
		if err != nil {
			return nil, c.explain(err)
		}
		return out, nil
	})
}

func checkRoute(op Op, in reflect.Type) error {
	if len(op.Roles) == 0 && !op.public {
		return fmt.Errorf("no role may call it; list some in Op.Roles")
	}
	for _, role := range op.Roles {
		if !slices.Contains(wire.Roles(), role) {
			return fmt.Errorf("%q is no role", role)
		}
	}
	for _, field := range reflect.VisibleFields(in) {
		tagged := field.Tag.Get("path")+field.Tag.Get("query")+field.Tag.Get("header") != ""
		if !tagged && !field.Anonymous && field.Name != "Body" {
			return fmt.Errorf("nothing would fill %s.%s; tag it path, query or header, or move it into a field named Body", in, field.Name)
		}
	}
	return nil
}

func fieldOf[T any](name string) (reflect.StructField, bool) {
	if t := reflect.TypeFor[T](); t.Kind() == reflect.Struct {
		return t.FieldByName(name)
	}
	return reflect.StructField{}, false
}

// configureHuma sets what huma offers only as globals.
var configureHuma sync.Once

func newRouter(s *Server) *Router {
	configureHuma.Do(func() {
		huma.NewError = schemaRefusal
		huma.ValidateStrictCasing = true
	})
	format := huma.Format{Marshal: func(w io.Writer, v any) error { return json.NewEncoder(w).Encode(v) }, Unmarshal: wire.Unmarshal}
	r := &Router{server: s, mux: http.NewServeMux()}
	schemas := huma.NewMapRegistry("#/components/schemas/", schemaName)
	schemas.RegisterTypeAlias(reflect.TypeFor[edge.Refusal](), reflect.TypeFor[wire.Problem]())
	// With no paths for docs or schemas, huma adds no route of its own.
	r.api = huma.NewAPI(huma.Config{
		OpenAPI:                      newDescription(schemas),
		Formats:                      map[string]huma.Format{jsonType: format, "json": format}, // The second is for problem+json.
		RejectUnknownQueryParameters: true,
	}, adapter{r})
	r.mux.HandleFunc("/", r.unknown)
	return r
}

// schemaName keeps apart the types of one name from different packages.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	from := path.Base(t.PkgPath())
	if t.Name() == "" || t.PkgPath() == "" || from == "wire" {
		return name
	}
	return strings.ToUpper(from[:1]) + from[1:] + name
}

// adapter is how huma's handlers get into the mux.
type adapter struct{ *Router }

func (a adapter) Handle(described *huma.Operation, handler func(huma.Context)) {
	op := described.Metadata[opKey].(Op)
	takesJSON := described.RequestBody != nil && !op.rawBody
	a.mux.HandleFunc(op.Method+" "+op.Path, func(w http.ResponseWriter, r *http.Request) {
		c := callOf(r.Context())
		c.R, c.route = r, op.Path
		release, err := a.server.guard(c, op, takesJSON)
		if err != nil {
			c.explain(err).Send(w)
			return
		}
		defer release()
		r.Header.Del("Accept") // Each route has one form of answer.
		handler(humago.NewContext(described, r, w))
	})
}

func (a adapter) ServeHTTP(w http.ResponseWriter, r *http.Request) { a.mux.ServeHTTP(w, r) }

// unknown answers what no route does.
func (r *Router) unknown(w http.ResponseWriter, request *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		other := *request
		other.Method = method
		if _, pattern := r.mux.Handler(&other); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		noRoute().Send(w)
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	edge.Refuse(http.StatusMethodNotAllowed, "this route takes only "+strings.Join(allowed, ", "), schemaHint).Send(w)
}

func noRoute() *edge.Refusal {
	return edge.Refuse(http.StatusNotFound, "there is no such route", schemaHint)
}
