package main

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

const (
	everyRole  = "owner releaser operator auditor"
	jobReaders = "owner releaser operator"
)

// routeRow says who may call a route, and how to try it.
type routeRow struct {
	// who lists the roles, and "nobody" if the route needs no caller.
	who string
	// status is what they get for this query and body. If it is 0, the body is {}
	// where one is taken, and any answer will do that shows the guard was passed.
	status      int
	query, body string
}

// routeRows has a row for each operation in the daemon's OpenAPI description. In
// the requests, {id} is a finished job of the operator's.
var routeRows = map[string]routeRow{
	"GET /healthz":         {who: "nobody " + everyRole, status: 200},
	"GET /readyz":          {who: "nobody " + everyRole, status: 200},
	"GET /metrics":         {who: everyRole, status: 200},
	"GET /v1/info":         {who: everyRole, status: 200},
	"GET /v1/openapi.json": {who: everyRole, status: 200},
	"GET /log/{path}":      {who: everyRole, status: 200},

	"POST /v1/uploads":               {who: "owner operator", status: 200, query: "?kind=git", body: "PACK"},
	"POST /v1/jobs":                  {who: "owner operator", status: 201, body: `{"repository":"` + servedRepository + `","range":"main..work"}`},
	"POST /v1/jobs/{id}/cancel":      {who: "owner operator"},
	"GET /v1/jobs":                   {who: jobReaders, status: 200},
	"GET /v1/jobs/{id}":              {who: jobReaders, status: 200},
	"GET /v1/jobs/{id}/files/{name}": {who: jobReaders, status: 200},
	"GET /v1/jobs/{id}/events":       {who: jobReaders, status: 200},
	"GET /v1/events":                 {who: jobReaders, status: 200},

	"POST /v1/runs":        {who: "owner", status: 400, body: `{"repository":"r","upload":"u","commit":"c","task":" "}`},
	"POST /v1/runs/cancel": {who: "owner", status: 404, body: `{"run":"none"}`},

	"POST /v1/actors/door": {who: "owner", status: 200},

	"POST /v1/bots/enrol":  {who: "owner", status: 400, body: `{"name":"nobody"}`},
	"POST /v1/bots/verify": {who: "owner", status: 400, body: `{"name":"nobody"}`},

	"GET /v1/bots":            {who: "owner", status: 200},
	"GET /v1/bots/live":       {who: "owner", status: 200},
	"POST /v1/bots/lease":     {who: "owner", status: 400, body: `{"bot":"nobody","id":"1"}`},
	"POST /v1/bots/lease/end": {who: "owner", status: 404, body: `{"bot":"nobody","id":"1"}`},

	"GET /v1/workers": {who: "owner", status: 404},

	"GET /v1/terminals":      {who: "owner", status: 404},
	"POST /v1/terminals/end": {who: "owner", status: 404, body: `{"session":"none"}`},

	"GET /v1/tokens":           {who: "owner", status: 200},
	"POST /v1/tokens":          {who: "owner", status: 200, body: `{"name":"new","role":"owner","replace":true}`},
	"DELETE /v1/tokens/{name}": {who: "owner", status: 404},
	"POST /v1/session":         {who: "nobody " + everyRole, status: 400, body: "{}"},
	"DELETE /v1/session":       {who: everyRole, status: 204},
	"POST /v1/session/links":   {who: everyRole, status: 200},

	"GET /v1/jobs/{id}/decisions":  {who: jobReaders, status: 200},
	"POST /v1/jobs/{id}/decisions": {who: "owner operator", status: 200, body: `{"choice":"keep","reason":"why not"}`},
	"POST /v1/grants":              {who: "owner"},
	"POST /v1/releases":            {who: "owner releaser"},
	"POST /v1/attestations":        {who: "owner releaser"},
	"GET /v1/ledger":               {who: everyRole, status: 200},
	"POST /v1/ledger/proofs":       {who: everyRole, status: 200, body: `{"entry":0}`},
	"POST /v1/ledger/stories":      {who: jobReaders, status: 200, body: `{"job":"0123456789abcdef"}`},
	"POST /v1/ledger/rounds":       {who: jobReaders},
	"POST /v1/ledger/backups":      {who: "owner"},

	"POST /v1/assignments":       {who: "owner"},
	"POST /v1/assignments/terms": {who: "owner"},
	"POST /v1/qualifications":    {who: "owner"},

	"POST /v1/actors/list":      {who: "owner", status: 200},
	"POST /v1/actors/show":      {who: "owner", status: 404, body: `{"name":"nobody"}`},
	"POST /v1/actors/approve":   {who: "owner", status: 404, body: `{"code":"AAAA-AAAA"}`},
	"POST /v1/actors/remove":    {who: "owner", status: 404, body: `{"name":"nobody"}`},
	"POST /v1/actors/grant":     {who: "owner", status: 404, body: `{"name":"nobody","scopes":["spend:x"],"daily_cap":"5 USD"}`},
	"POST /v1/actors/revoke":    {who: "owner", status: 404, body: `{"name":"nobody","scopes":["tool:x"]}`},
	"POST /v1/actors/log":       {who: "owner", status: 200},
	"POST /v1/actors/story":     {who: "owner", status: 404, body: `{"entry":1000000}`},
	"POST /v1/actors/providers": {who: "owner", status: 200},
	"POST /v1/keys/add":         {who: "owner", status: 404, body: `{"provider":"none","key":"made-up"}`},
	"POST /v1/keys/remove":      {who: "owner", status: 404, body: `{"name":"none"}`},
	"POST /v1/secrets/list":     {who: "owner", status: 200},
	"POST /v1/secrets/add":      {who: "owner", status: 404, body: `{"name":"none","value":"made-up"}`},
	"POST /v1/secrets/remove":   {who: "owner", status: 404, body: `{"name":"none"}`},
	"POST /v1/memory/list":      {who: "owner", status: 200},
	"POST /v1/memory/get":       {who: "owner", status: 404, body: `{"namespace":"none"}`},
	"POST /v1/memory/put":       {who: "owner", status: 200, body: `{"namespace":"notes","content":"text"}`},
	"POST /v1/memory/remove":    {who: "owner", status: 404, body: `{"namespace":"none"}`},
	"POST /v1/approvals/list":   {who: "owner", status: 200},
	"POST /v1/approvals/answer": {who: "owner", status: 404, body: `{"id":"00000000","approve":true}`},
}

// described returns the daemon's routes, from a description that an outside validator accepts.
func (d *daemonProcess) described() map[string]*routers.Route {
	d.w.Helper()
	document, err := openapi3.NewLoader().LoadFromData([]byte(d.request("GET", "/v1/openapi.json", "").wants(http.StatusOK)))
	d.w.must(err)
	d.w.must(document.Validate(d.w.Context()))
	routes := map[string]*routers.Route{}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			routes[method+" "+path] = &routers.Route{Spec: document, Path: path, PathItem: item, Method: method, Operation: operation}
		}
	}
	return routes
}

func TestEachRoleAgainstEachRoute(t *testing.T) {
	w := newWorld(t)
	d := w.serveTLS("repositories: {" + w.repo.Dir + ": " + servedRepository + "}")
	callers := map[string][]apiCaller{"nobody": {d.as(""), d.as(d.token("revoked", "owner"))}, "owner": {d.apiCaller}}
	d.request("DELETE", "/v1/tokens/revoked", "").wants(http.StatusOK)
	for role := range strings.FieldsSeq(everyRole) {
		overTLS, onSocket := d.as(d.token(role, role)), d.apiCaller
		onSocket.bearer = overTLS.bearer
		callers[role] = append(callers[role], overTLS, onSocket)
	}
	job := callers["operator"][0].queue("main..work")
	d.request("GET", "/v1/jobs/"+job+"/events", "").wants(http.StatusOK)
	fill := strings.NewReplacer("{id}", job, "{name}", "report.md", "{path}", "checkpoint")

	routes, manual := d.described(), w.read("../../docs/api.md")
	for name := range routeRows {
		if routes[name] == nil {
			t.Errorf("%s is gone: remove it from routeRows in cmd/sequester/api_roles_test.go, and from docs/api.md", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(routes)) {
		row, known := routeRows[name]
		if !known || !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("%s is new: say who may call it in routeRows in cmd/sequester/api_roles_test.go, as in\n\t%[1]q: {who: \"owner\"},\n"+
				"and give `%[1]s` a row in the table of routes in docs/api.md", name)
			continue
		}
		for role, ways := range callers {
			for _, caller := range ways {
				caller.tryRoute(routes[name], fill.Replace(routes[name].Path), row, role)
			}
		}
	}
}

func (c apiCaller) tryRoute(route *routers.Route, path string, row routeRow, role string) {
	w := c.world
	if route.Operation.RequestBody != nil {
		row.body = cmp.Or(row.body, "{}")
	}
	response := c.open(route.Method, path+row.query, row.body)
	defer response.Body.Close()
	var body []byte
	if response.Header.Get("Content-Type") != "text/event-stream" {
		var err error
		body, err = io.ReadAll(response.Body)
		w.must(err)
	}

	got, want := response.StatusCode, row.status
	switch allowed := slices.Contains(strings.Fields(row.who), role); {
	case !allowed && role == "nobody":
		want = http.StatusUnauthorized
	case !allowed:
		want = http.StatusForbidden
	case want == 0 && (got < 300 || got == 400 || got == 404 || got == 409) && !strings.Contains(string(body), "no such route"):
		want = got
	}
	if got != want {
		w.Errorf("%s %s as %s at %s: %d, want %d\n%s", route.Method, path, role, c.base, got, want, body)
	}

	// The answer is as the description says.
	err := openapi3filter.ValidateResponse(w.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: response.Request, Route: route},
		Status:                 got, Header: response.Header, Body: io.NopCloser(strings.NewReader(string(body))),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	})
	if err != nil {
		w.Errorf("%s %s as %s: %v", route.Method, path, role, err)
	}
}

func TestTokenReachesOnlyItsRepositoriesAndOwnsOnlyItsJobs(t *testing.T) {
	w := newWorld(t)
	d := w.serveRepository("")
	inside, outside := d.as(d.token("inside", "operator", servedRepository)), d.as(d.token("outside", "operator", "example.com/other"))
	id, _ := w.heldAtModel(func() string { return inside.queue("main..work") })

	outside.offer("main..work").wants(http.StatusForbidden)
	for _, route := range []string{"GET ", "GET /events", "GET /files/change.diff", "POST /cancel"} {
		method, rest, _ := strings.Cut(route, " ")
		outside.request(method, "/v1/jobs/"+id+rest, "").wants(http.StatusNotFound)
	}
	if seen := outside.request("GET", "/v1/jobs", "").wants(http.StatusOK) + outside.request("GET", "/v1/info", "").wants(http.StatusOK); strings.Contains(seen, servedRepository) {
		t.Error(seen)
	}
	d.as(d.token("colleague", "operator")).request("POST", "/v1/jobs/"+id+"/cancel", "").wants(http.StatusForbidden)

	renewed := d.as(strings.TrimSpace(w.run(0, "token", "create", "inside", "--role", "operator", "--force")))
	inside.request("POST", "/v1/jobs/"+id+"/cancel", "").wants(http.StatusUnauthorized)
	renewed.request("POST", "/v1/jobs/"+id+"/cancel", "").wants(http.StatusOK)
}
