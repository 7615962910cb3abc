package orchestrator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/journal"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/packets"
)

const trialPrompt = "This is a test of the connection. There is no change to review. Call no tool, and answer with the one word: ready"

// QualifyOptions choose the reviewer to qualify.
type QualifyOptions struct {
	LedgerOptions
	Choices
	// Progress, if set, is told each step, from any goroutine.
	Progress func(step string)
}

// Qualification is how one call to a provider went. Its reasons may quote the provider.
type Qualification = wire.Qualification

// Qualify makes one small call for a reviewer, or for each member of a panel, from a probed
// sandbox with an empty packet. It gives no verdict, and authorizes nothing.
func Qualify(ctx context.Context, o QualifyOptions) ([]Qualification, error) {
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	done, err := asOwner(ctx, o.LedgerOptions, o.Choices, qualificationsRoute, o.choice(),
		func(e engine, settings *config.Settings) (*wire.Qualifications, error) {
			return e.qualify(ctx, settings, o.Progress)
		})
	if err != nil {
		return nil, err
	}
	if len(done.Qualifications) == 0 {
		return nil, problem.Refused("the daemon qualified nothing").Hint("use the same version of sequester as the daemon")
	}
	return done.Qualifications, nil
}

func (e engine) qualify(ctx context.Context, settings *config.Settings, progress func(string)) (*wire.Qualifications, error) {
	members := settings.Members()
	if len(members) == 0 {
		return nil, problem.Input("the checks host calls no model, so there is nothing to qualify").Hint("choose a reviewer with --reviewer or --host")
	}
	done, errs := make([]wire.Qualification, len(members)), make([]error, len(members))
	var trials sync.WaitGroup
	for i, member := range members {
		trials.Go(func() {
			done[i], errs[i] = e.qualifyOne(ctx, order{id: journal.NewJobID(), settings: member.ForTrial(), progress: progress})
		})
	}
	trials.Wait()
	return &wire.Qualifications{Qualifications: done}, cmp.Or(errs...)
}

// qualifyOne takes a review's own steps, up to the first call.
func (e engine) qualifyOne(ctx context.Context, o order) (wire.Qualification, error) {
	j, err := e.newJob(o)
	if err != nil {
		return wire.Qualification{}, err
	}
	ctx, j.early.cancel = context.WithCancel(ctx)
	j.openEarly(ctx)
	defer j.close()
	if err := j.layEmptyPacket(); err != nil {
		return wire.Qualification{}, err
	}

	var route journal.Route
	var trial *journal.Trial
	findRoute := func(context.Context) (err error) {
		route, err = routeOf(j.settings, j.evidence)
		return err
	}
	reserve := func(context.Context) (err error) {
		if trial, err = j.journal.ReserveTrial(j.evidence, route); err == nil {
			j.attempt = trial.Attempt
		}
		return err
	}
	err = j.inOrder(ctx, j.openJournal, j.admit, findRoute, j.launch, j.probe, reserve, j.callOnce)
	j.tearDown()
	if trial != nil {
		err = cmp.Or(err, trial.Close())
	}
	return j.describeTrial(route, trial != nil), err
}

func (j *job) layEmptyPacket() error {
	manifest := fmt.Appendf(nil, `{"format":%q,"diff":{"size":0,"sha256":%q},"files":[],"changes":[]}`+"\n", packets.Format, evidence.Digest(nil))
	j.candidate = &packets.Candidate{}
	j.packet = &packets.Packet{Dir: j.packetDir, Digest: evidence.Digest(manifest), Manifest: &packets.Manifest{}}
	j.evidence = &evidence.Evidence{Job: j.id, Salt: journal.NewSalt(), Policy: j.settings.Policy()}
	_, err := j.workspace.MakeDir(filepath.Join(filepath.Base(j.packetDir), packets.TreeName))
	return errors.Join(err,
		home.WriteForSandbox(filepath.Join(j.packetDir, packets.ManifestName), manifest),
		home.WriteForSandbox(filepath.Join(j.packetDir, packets.DiffName), nil))
}

// callOnce stops the Task Host as soon as its one call has settled.
func (j *job) callOnce(ctx context.Context) error {
	j.progress("calling " + j.settings.Model.Upstream.Model)
	running, stop := context.WithCancel(ctx)
	defer stop()
	options := j.doorOptions()
	options.EndTrial = stop
	j.runHost(ctx, running, trialPrompt, options)
	return nil
}

func (j *job) describeTrial(route journal.Route, reserved bool) wire.Qualification {
	e, model := j.evidence, j.settings.Model
	q := wire.Qualification{
		Qualified: reserved && !e.Failed(), Host: j.settings.Host, Runtime: route.Runtime, Provider: model.Provider, Model: model.Upstream.Model,
		Time: time.Now().UTC().Truncate(time.Second), Reasons: []string{}, Hints: []string{},
	}
	if reserved {
		q.Job = j.id
	}
	if e.Spend != nil {
		q.Tokens = e.Spend.InputTokens + e.Spend.OutputTokens
	}
	for _, reason := range e.Reasons {
		q.Reasons, q.Hints = append(q.Reasons, reason.String()), append(q.Hints, reason.Cure...)
	}
	return q
}

// checkQualified admits a review only if each of its models has a qualification, where the
// policy asks for that.
func (j *job) checkQualified(context.Context) error {
	maxAge, admission := j.settings.Admission.QualifiedWithin, &j.evidence.Admission
	if maxAge == 0 || !j.settings.ByModel() {
		return nil
	}
	for i, member := range j.settings.Members() {
		route, err := routeOf(member, j.evidence.Reviews()[i])
		if err != nil {
			return err
		}
		qualification, pin, err := j.journal.Qualified(route, maxAge)
		if err != nil {
			return j.evidence.NoteRefusal(err)
		}
		admission.Qualifications, admission.Accounts = append(admission.Qualifications, qualification), append(admission.Accounts, pin)
	}
	return j.evidence.NoteRefusal(j.checkAccounts())
}

// routeOf takes the settings of one model, and its evidence once it is admitted.
func routeOf(settings *config.Settings, e *evidence.Evidence) (route journal.Route, err error) {
	route = journal.Route{Host: settings.Host, Upstream: settings.Model.Upstream, Account: settings.Model.Account()}
	if settings.Model.Outside != nil {
		route.Runtime = e.Host.Runtime
		return route, nil
	}
	route.Runtime, err = ownDigest()
	return route, err
}

// ownDigest is the runtime of the builtin host: this very program, even if its file has
// since been replaced.
var ownDigest = sync.OnceValues(func() (string, error) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return "", problem.Refused("read this program to tell its runtime: %w", err).Hint("qualify on Linux, with /proc mounted")
	}
	defer self.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, self)
	return "sha256:" + hex.EncodeToString(hash.Sum(nil)), err
})
