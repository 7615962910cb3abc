package orchestrator

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"os"
	"strings"
	"time"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/packets"
)

const maxKeyBytes = 255

// SubmitOptions ask a daemon for one review.
type SubmitOptions struct {
	ReviewOptions
	// Repository, if set, names one of the daemon's own in place of Dir. Nothing is uploaded.
	Repository string
	// IdempotencyKey makes a repeat of this request return the same job. "" is a fresh one.
	IdempotencyKey string
}

// submission maps the options of `review` and `submit` onto the API. The change is filled in later.
func (o SubmitOptions) submission() wire.Submit {
	return wire.Submit{
		Repository: o.Repository,
		Worktree:   o.Worktree,
		Lineage:    o.Lineage,
		Again:      o.Again,
		Assignment: o.Assignment,
		Test:       o.Test,
		Reviewer:   o.Reviewer,
		Host:       o.Host,
		Provider:   o.Provider,
		Model:      o.Model,
	}
}

// Submitted is a job that a daemon has taken.
type Submitted struct {
	Job    Job
	daemon *remoteDaemon
	asked  askedFor
	out    string
	tell   func(step string)
}

// Submit sends a change to a daemon, and returns once the job is queued.
func Submit(ctx context.Context, options SubmitOptions) (*Submitted, error) {
	if err := clearOut(options.Out); err != nil {
		return nil, err
	}
	daemon, err := options.reachDaemon(ctx)
	if err != nil {
		return nil, err
	}
	if options.ReviewOptions, err = options.withAssignment(ctx); err != nil {
		return nil, err
	}
	return daemon.submit(ctx, options)
}

// Wait returns the job's verdict, as Review would. Ending ctx leaves the job running.
func (s *Submitted) Wait(ctx context.Context) (*Result, error) {
	job, err := s.daemon.Follow(ctx, s.Job.ID, func(job wire.Job) error {
		s.tell(cmp.Or(job.Step, string(job.State)))
		return nil
	})
	if err != nil {
		return nil, lostSight(s.Job.ID, err)
	}
	return s.daemon.result(ctx, job, s.asked, s.out)
}

func (d *remoteDaemon) submit(ctx context.Context, o SubmitOptions) (*Submitted, error) {
	if err := cmp.Or(o.check(d.Client), checkLineage(o.Lineage)); err != nil {
		return nil, err
	}
	s := &Submitted{daemon: d, out: o.Out, tell: o.Progress}
	if s.tell == nil {
		s.tell = func(string) {}
	}
	request := o.submission()
	if o.Packet != "" {
		if err := s.sendPacket(ctx, o.ReviewOptions, &request); err != nil {
			return nil, err
		}
	} else if o.Repository != "" {
		request.Range, s.asked = o.Range, askedByRange(o.Repository, o.Range)
	} else if err := s.send(ctx, o.ReviewOptions, &request); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	// A request that is under way is seen through, lest it leave a job that nobody knows of.
	ctx, stop := linger(ctx, 2*time.Second)
	defer stop()
	job, err := d.Submit(ctx, request, cmp.Or(o.IdempotencyKey, rand.Text()))
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, problem.Refused("the daemon did not say whether it took the job, which %w", ErrLeftRunning).Hint("look for it with `sequester jobs`")
	case err != nil:
		return nil, err
	}
	s.Job = *job
	return s, nil
}

func (o SubmitOptions) check(daemon *client.Client) error {
	const elsewhere = "to review without the daemon, leave it unnamed and either stop it or set SEQUESTER_HOME to another folder"
	switch key := o.IdempotencyKey; {
	case o.Config != "":
		return problem.Input("--config has no say in a review by the daemon at %s", daemon).
			Hint("name one of the daemon's reviewers with --reviewer, or change its config and restart it").Hint(elsewhere)
	case o.Backend != "":
		return problem.Input("--backend has no say in a review by the daemon at %s", daemon).
			Hint("set the backend in the daemon's config and restart it").Hint(elsewhere)
	case o.Repository != "" && o.Worktree:
		return problem.Input("--worktree is for a repository here, and --repository names one of the daemon's").Hint("leave out one of the two")
	case o.Repository != "" && o.Range == "":
		return problem.Input("--repository needs a range").Hint("name it as the daemon's repository knows it, as in main..feature")
	case len(key) > maxKeyBytes || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return problem.Input("the idempotency key is not one word of at most %d printable ASCII characters", maxKeyBytes).
			Hint("use something like the id of the CI run")
	}
	return nil
}

// send uploads the change, and names it in the request.
func (s *Submitted) send(ctx context.Context, o ReviewOptions, request *wire.Submit) error {
	// Of the config here, only the names of repositories count.
	settings, err := Choices{Host: adapters.Checks}.load()
	if err != nil {
		return err
	}
	s.tell("resolving the commit")
	c, err := packets.Resolve(ctx, packets.ResolveOptions{Dir: o.Dir, Range: o.Range, Worktree: o.Worktree})
	if err != nil {
		return err
	}
	defer c.Close()
	s.asked = askedFor{repository: settings.RepositoryName(c), commit: c.Commit, base: &c.Base, notes: candidateNotes(c)}
	if s.asked.content, err = c.Content(ctx); err != nil {
		return err
	}

	s.tell("sending the change")
	upload, err := s.daemon.upload(ctx, wire.GitObjects, func(w io.Writer) error { return packets.Pack(ctx, c, w) })
	if err != nil {
		return err
	}
	request.Repository, request.Upload, request.Commit, request.Base = s.asked.repository, upload.ID, c.Commit, c.Base
	request.Lineage = cmp.Or(request.Lineage, c.Branch)
	return nil
}

// upload keeps what write gives in a file with no name, from which it can be sent again.
func (d *remoteDaemon) upload(ctx context.Context, kind wire.UploadKind, write func(io.Writer) error) (*wire.Upload, error) {
	file, err := os.CreateTemp("", "sequester-upload-")
	if err != nil {
		return nil, errSpool(err)
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil {
		return nil, errSpool(err)
	}
	spooled := &spool{file: file, limit: d.info.MaxUpload}
	if err := write(spooled); err != nil {
		return nil, err
	}
	return d.Upload(ctx, kind, io.NewSectionReader(file, 0, spooled.size))
}

type spool struct {
	file        *os.File
	size, limit int64
}

func (s *spool) Write(p []byte) (int, error) {
	if s.size += int64(len(p)); s.size > s.limit {
		return 0, problem.Input("the commit's files are over the daemon's limit of %d bytes for an upload", s.limit).
			Hint("have its owner raise serve.max_upload, or configure the repository there so that `sequester submit --repository` can name it")
	}
	n, err := s.file.Write(p)
	if err != nil {
		return n, errSpool(err)
	}
	return n, nil
}

func errSpool(err error) error {
	return problem.Refused("prepare the upload: %w", err).Hint("make room in %s, or set TMPDIR to another folder", os.TempDir())
}

// linger returns a context that ends a while after ctx does.
func linger(ctx context.Context, while time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(while, cancel) })
	return longer, func() {
		forget()
		cancel()
	}
}
