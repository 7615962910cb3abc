package api

import (
	"context"
	"mime"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sequester/sequester/orchestrator/internal/edge"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

const (
	textType  = "text/plain"
	bytesType = "application/octet-stream"
	maxSubmit = 64 << 10
)

// submitters may ask for reviews, and readers may see jobs, which quote source.
func submitters() []wire.Role { return []wire.Role{wire.Owner, wire.Operator} }

func readers() []wire.Role { return []wire.Role{wire.Owner, wire.Releaser, wire.Operator} }

type (
	jobInput struct {
		ID string `path:"id" maxLength:"128"`
	}
	uploadInput struct {
		Kind wire.UploadKind `query:"kind" required:"true" enum:"git,packet"`
	}
	submitInput struct {
		Key  string `header:"Idempotency-Key" maxLength:"255" doc:"The same request with the same key gives the same job"`
		Body wire.Submit
	}
	submitted struct {
		Status   int
		Location string `header:"Location"`
		Body     wire.Job
	}
	listInput struct {
		State      wire.State `query:"state" enum:"queued,running,done,failed,cancelled"`
		Submitter  string     `query:"submitter"`
		Repository string     `query:"repository"`
		Lineage    string     `query:"lineage"`
		Commit     string     `query:"commit"`
		After      string     `query:"after" doc:"The next of the page before"`
		Limit      int        `query:"limit" minimum:"0"`
	}
	fileInput struct {
		ID   string `path:"id" maxLength:"128"`
		Name string `path:"name" maxLength:"128" doc:"receipt.tlog-proof, evidence.json, report.md, report.sarif, report.json or change.diff"`
	}
)

func (s *Server) jobRoutes(r *Router) {
	jobs := s.options.Jobs
	register(r, Op{Method: http.MethodPost, Path: "/v1/uploads", Summary: "Send git objects or a packet", Roles: submitters(), rawBody: true}, s.upload)

	job := map[string]*huma.MediaType{jsonType: {Schema: schemaOf[wire.Job](r)}}
	register(r, Op{
		Method: http.MethodPost, Path: "/v1/jobs", Summary: "Ask for a review", Roles: submitters(), MaxBody: maxSubmit,
		answers: map[string]*huma.Response{
			"200": {Description: "The job that this key made before", Content: job},
			"201": {Description: "The new job, which is durable", Content: job},
		},
	}, s.submit)

	Handle(r, Op{Method: http.MethodGet, Path: "/v1/jobs", Summary: "List jobs, newest first", Roles: readers()},
		func(_ context.Context, caller wire.Caller, in *listInput) (*wire.Page, error) {
			page, err := jobs.List(caller, wire.Query{
				State: in.State, Submitter: in.Submitter, Repository: in.Repository, Lineage: in.Lineage, Commit: in.Commit, After: in.After, Limit: in.Limit,
			})
			return &page, err
		})
	Handle(r, Op{Method: http.MethodGet, Path: "/v1/jobs/{id}", Summary: "One job", Roles: readers()},
		func(_ context.Context, caller wire.Caller, in *jobInput) (*wire.Job, error) {
			job, err := jobs.Get(caller, in.ID)
			return &job, err
		})
	Handle(r, Op{Method: http.MethodPost, Path: "/v1/jobs/{id}/cancel", Summary: "Cancel a job; an operator only its own", Roles: submitters()},
		func(_ context.Context, caller wire.Caller, in *jobInput) (*wire.Job, error) {
			job, err := jobs.Cancel(caller, in.ID)
			return &job, err
		})
	register(r, Op{
		Method: http.MethodGet, Path: "/v1/jobs/{id}/files/{name}", Summary: "A file of a job that is done", Roles: readers(),
		answers: answersWith("Its exact bytes", bytesType),
	}, s.file)
}

func (s *Server) upload(c *call, in *uploadInput) (*answer[wire.Upload], error) {
	if limit := s.options.Serve.MaxUpload; c.R.ContentLength > limit {
		return nil, edge.TooLarge(limit, "the daemon's owner can raise serve.max_upload")
	}
	upload, err := s.options.Jobs.Upload(c.R.Context(), c.caller, in.Kind, c.R.Body)
	return &answer[wire.Upload]{upload}, err
}

func (s *Server) submit(c *call, in *submitInput) (*submitted, error) {
	job, created, err := s.options.Jobs.Submit(c.R.Context(), c.caller, in.Body, in.Key)
	out := &submitted{Status: http.StatusOK, Location: "/v1/jobs/" + job.ID, Body: job}
	if created {
		out.Status = http.StatusCreated
	}
	return out, err
}

// file sends text of the candidate's and the model's as bytes to be saved, so that no
// browser shows or runs it.
func (s *Server) file(c *call, in *fileInput) (*written, error) {
	data, err := s.options.Jobs.File(c.caller, in.ID, in.Name)
	return writes(func() {
		defer s.watchers.join()()
		c.W.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": in.Name}))
		c.W.Send(bytesType, data)
	}), err
}
