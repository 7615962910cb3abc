package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/ledger"
	"github.com/sequester/sequester/ledger/receipt"
	"github.com/sequester/sequester/orchestrator/internal/audit"
	"github.com/sequester/sequester/orchestrator/internal/client"
	"github.com/sequester/sequester/orchestrator/internal/home"
)

const auditsName = "audits"

type (
	// AuditReport is what an audit found. docs/auditing.md describes its fields.
	AuditReport = audit.Report
	// AuditedJob is one thing that happened to a commit.
	AuditedJob = audit.Job
)

// The outcomes of an audit.
const (
	AuditPassed     = audit.Passed
	AuditFailed     = audit.Failed
	AuditUnfinished = audit.Unfinished
)

// AuditOptions say which log to audit. With no location it is the state folder's
// own ledger, and Key may then be empty.
type AuditOptions struct {
	LedgerOptions
	Log LogAccess
	// Key is the ledger's public key, or the path of a trust file.
	Key string
	// Commit, if set, is the full id of the commit whose jobs are wanted, with those
	// on the same content or lineage.
	Commit string
	// OnJob, if set, is given the jobs, commit by commit. Its error ends the audit.
	OnJob func(AuditedJob) error
}

// Audit checks a log against its signature, against what earlier audits saw of it,
// and against the rules. What is wrong with the log is in the report; an error
// means that nothing is known against it, and that it could not be read.
func Audit(ctx context.Context, options AuditOptions) (*AuditReport, error) {
	a, err := newAuditRun(ctx, options)
	if err != nil {
		return nil, err
	}
	defer a.Close()
	return a.pass(ctx)
}

// FollowOptions say how to keep auditing a log.
type FollowOptions struct {
	AuditOptions
	Interval time.Duration
	// OnReport, if set, is given the first report, each that differs from the one
	// before, and the first after an outage.
	OnReport func(*AuditReport) error
	// OnOutage, if set, is told when the log can no longer be read.
	OnOutage func(error) error
}

// FollowAudit audits a log as it grows. It returns the report that fails or meets
// an entry of unknown type, or nil once ctx ends. OnJob gets a job again when it
// has changed.
func FollowAudit(ctx context.Context, options FollowOptions) (*AuditReport, error) {
	if options.Interval <= 0 {
		return nil, problem.Input("the interval %s is not above zero", options.Interval).Hint("give one such as 30s or 5m")
	}
	a, err := newAuditRun(ctx, options.AuditOptions)
	if err != nil {
		return nil, err
	}
	defer a.Close()

	var last *AuditReport // nil in an outage
	for first := true; ctx.Err() == nil; first = false {
		switch report, err := a.poll(ctx, last); {
		case err == nil:
			if options.OnReport != nil && isNews(report, last) {
				err = options.OnReport(report)
			}
			if err != nil || report.Outcome == audit.Failed || report.Unknown != nil {
				return report, err
			}
			last = report
		case ctx.Err() != nil:
		case !errors.As(err, new(audit.SourceError)), first && problem.IsInput(err):
			return nil, err
		case first || last != nil:
			if last = nil; options.OnOutage != nil {
				if err := options.OnOutage(err); err != nil {
					return nil, err
				}
			}
		}
		a.options.OnWait = nil // From here on, waiting is part of following.
		select {
		case <-ctx.Done():
		case <-time.After(options.Interval):
		}
	}
	return nil, nil
}

func isNews(report, last *AuditReport) bool {
	return last == nil || report.Size != last.Size || report.Outcome != last.Outcome || !reflect.DeepEqual(report.Witnessing, last.Witnessing)
}

// auditRun joins an auditor to the log that was named.
type auditRun struct {
	*audit.Auditor
	options AuditOptions
	state   home.State
	trust   *receipt.Trust // nil for the own ledger under its own key
}

func newAuditRun(ctx context.Context, options AuditOptions) (a *auditRun, err error) {
	a = &auditRun{options: options}
	if err := checkObjectID("--commit", options.Commit); err != nil {
		return nil, err
	}
	if a.isOwn() && options.Log.TokenFile != "" {
		return nil, problem.Input("there is a token, but no log to send it to").Hint("name the log's URL")
	}
	if !a.isOwn() || options.Key != "" {
		if a.trust, err = loadTrust(options.Key); err != nil {
			return nil, err
		}
	}
	if a.state, err = home.FindState(); err != nil {
		return nil, err
	}
	a.Auditor, err = audit.New(ctx, audit.Options{Dir: filepath.Join(string(a.state), auditsName), Commit: strings.ToLower(options.Commit)})
	return a, err
}

func (a *auditRun) isOwn() bool { return a.options.Log.Location == "" }

// poll is pass, but leaves the own ledger to the reviews while it has not changed.
func (a *auditRun) poll(ctx context.Context, last *AuditReport) (*AuditReport, error) {
	if a.isOwn() && last != nil {
		key, _ := ledger.ReadKey(a.state.Ledger()) // The log may be that of a daemon elsewhere.
		if size, err := ledger.ReadSize(a.state.Ledger()); err == nil && size == last.Size && strings.HasPrefix(key, last.Origin+"+") {
			return last, nil
		}
	}
	return a.pass(ctx)
}

// pass lists the jobs only after it has let go of the log, so that a reader who
// is slow keeps no review waiting.
func (a *auditRun) pass(ctx context.Context) (*AuditReport, error) {
	check := a.checkOther
	if a.isOwn() {
		check = a.checkOwn
	}
	report, err := check(ctx)
	if err != nil || a.options.OnJob == nil {
		return report, err
	}
	for job, err := range a.Jobs(ctx) {
		if err == nil {
			err = a.options.OnJob(job)
		}
		if ctx.Err() != nil && report.Outcome == audit.Failed {
			break // A signal must not turn a finding into a quiet end.
		}
		if err != nil {
			return nil, err
		}
	}
	return report, nil
}

func (a *auditRun) checkOther(ctx context.Context) (*AuditReport, error) {
	source, err := a.options.Log.source()
	if err != nil {
		return a.Unreadable(err)
	}
	return a.Check(ctx, source, a.trust)
}

func (a *auditRun) checkDaemon(ctx context.Context, c *client.Client) (*AuditReport, error) {
	info, err := c.Info(ctx)
	if err != nil {
		return a.Unreadable(err)
	}
	own, err := receipt.ParseTrust(info.Key)
	if err != nil {
		return nil, err
	}
	return a.Check(ctx, c.Log(), cmp.Or(a.trust, own))
}

// checkOwn adds nothing to the ledger: it makes none, and closes no attempt.
func (a *auditRun) checkOwn(ctx context.Context) (*AuditReport, error) {
	c, err := a.options.findDaemon(ctx)
	if err != nil {
		return nil, err
	}
	if c != nil {
		defer c.Close()
		return a.checkDaemon(ctx, c)
	}
	dir := a.state.Ledger()
	_, noKey := ledger.ReadKey(dir)
	if _, noHead := ledger.ReadSize(dir); errors.Is(noKey, fs.ErrNotExist) && errors.Is(noHead, fs.ErrNotExist) {
		return a.Unreadable(problem.Input("there is no ledger in %s", string(a.state)).
			Hint("to audit someone else's, name its folder or URL and pass --key"))
	}
	log, err := a.options.openLedger(ctx, dir)
	if err != nil {
		return a.Unreadable(err)
	}
	defer log.Close() // It would only repeat a failure that a read has met.
	own, err := receipt.ParseTrust(log.Key())
	if err != nil {
		return nil, err
	}
	return a.Check(ctx, log, cmp.Or(a.trust, own))
}
