package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Info describes the daemon. It fails at once if that is down.
func (c *Client) Info(ctx context.Context) (*wire.Info, error) {
	return Do[wire.Info](ctx, c, http.MethodGet, "/v1/info", nil)
}

// Upload sends a file, through any outage.
func (c *Client) Upload(ctx context.Context, kind wire.UploadKind, file *io.SectionReader) (*wire.Upload, error) {
	r := request{method: http.MethodPost, path: "/v1/uploads?kind=" + string(kind), body: file, contentType: "application/octet-stream"}
	return persist(ctx, c, outage{}, func() (*wire.Upload, error) { return decode[wire.Upload](ctx, c, r) })
}

// Submit asks for a job, through any outage. However often it has to ask, the key makes that one job.
func (c *Client) Submit(ctx context.Context, s wire.Submit, key string) (*wire.Job, error) {
	r, err := jsonRequest(http.MethodPost, "/v1/jobs", s)
	if err != nil {
		return nil, err
	}
	r.key = key
	job, err := persist(ctx, c, outage{}, func() (*wire.Job, error) { return decode[wire.Job](ctx, c, r) })
	if err == nil && !isID(job.ID) {
		return nil, c.garbled(fmt.Errorf("%.80q is not the id of a job", job.ID))
	}
	return job, err
}

// Job returns the present state of a job.
func (c *Client) Job(ctx context.Context, id string) (*wire.Job, error) {
	return c.aboutJob(ctx, http.MethodGet, id, "")
}

// Cancel asks that a job end. One that is running takes a moment to.
func (c *Client) Cancel(ctx context.Context, id string) (*wire.Job, error) {
	return c.aboutJob(ctx, http.MethodPost, id, "/cancel")
}

func (c *Client) aboutJob(ctx context.Context, method, id, action string) (*wire.Job, error) {
	path, err := JobPath(id)
	if err != nil {
		return nil, err
	}
	job, err := Do[wire.Job](ctx, c, method, path+action, nil)
	if err == nil && job.ID != id {
		return nil, c.garbled(fmt.Errorf("it is about job %.80q", job.ID))
	}
	return job, err
}

// File returns one of a job's files, through any outage.
func (c *Client) File(ctx context.Context, id, name string, limit int64) ([]byte, error) {
	path, err := JobPath(id)
	if err != nil {
		return nil, err
	}
	return persist(ctx, c, outage{reading: true}, func() ([]byte, error) { return c.Get(ctx, path+"/files/"+name, limit) })
}

// Jobs returns one page of a listing.
func (c *Client) Jobs(ctx context.Context, q wire.Query) (*wire.Page, error) {
	values := url.Values{}
	for name, value := range map[string]string{
		"state": string(q.State), "submitter": q.Submitter, "repository": q.Repository, "lineage": q.Lineage, "commit": q.Commit, "after": q.After,
	} {
		if value != "" {
			values.Set(name, value)
		}
	}
	if q.Limit != 0 {
		values.Set("limit", strconv.Itoa(q.Limit))
	}
	return Do[wire.Page](ctx, c, http.MethodGet, "/v1/jobs?"+values.Encode(), nil)
}

// JobPath returns a job's route. It refuses an id that could lead to another.
func JobPath(id string) (string, error) {
	if !isID(id) {
		return "", problem.Input("%.80q is not the id of a job", id).Hint("`sequester jobs` lists them")
	}
	return "/v1/jobs/" + id, nil
}

func isID(id string) bool {
	return id != "" && len(id) <= 64 && strings.Trim(id, "0123456789abcdef") == ""
}
