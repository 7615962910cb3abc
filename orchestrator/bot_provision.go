package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/isolation"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/config"
)

// ProvisionOptions say which bot to provision.
type ProvisionOptions struct {
	Name string
	// CacheFrom is a bot whose downloads are copied.
	CacheFrom string
	// NewActor enrols the bot again after its owner has removed it.
	NewActor bool
	// Check writes nothing, and reports what differs.
	Check bool
	// OnStep hears of each step as it ends.
	OnStep func(WireStep)
	// OnWait is as in LedgerOptions.
	OnWait func()
}

// WireTodo is a step that is the owner's to do.
const WireTodo WireStatus = "todo"

// errNotReady means that a check found something left to do for a bot.
var errNotReady = errors.New("the bot is not ready")

// provisioner is one run of ProvisionBot.
type provisioner struct {
	ProvisionOptions
	Owner
	bot      *bot.Declaration
	host     *adapters.Outside
	settings *config.Bots
	record   *bot.Record
	release  func()
	// offline is set for a check that finds no daemon, since opening the ledger would write.
	offline bool
}

// ProvisionBot makes all that a declared bot needs in order to start, but for its keys and
// secrets. It may be run again. An error has been told to OnStep too, unless it only says that
// something is left to do.
func ProvisionBot(ctx context.Context, options ProvisionOptions) error {
	p := &provisioner{ProvisionOptions: options, Owner: botOwner(options.OnWait), release: func() {}}
	defer func() { p.release() }()
	var outcome error
	for _, stage := range []wireStage{
		{"declared", p.begin},
		{"folder", p.makeFolder},
		{"runtime", p.equip},
		{"starter", p.addStarter},
		{"cache", p.copyCaches},
		{"owner", p.lend},
		{"actor", p.enrol},
		{"scopes", p.grant},
		{"record", p.finish},
		{"key", p.lookForKey},
		{"secrets", p.lookForSecrets},
	} {
		step := WireStep{Name: stage.name}
		err := stage.do(ctx, &step)
		if err != nil {
			step.Status, step.Detail, step.Notes = WireFail, err.Error(), problem.Hints(err)
		}
		if step.Status != "" && p.OnStep != nil {
			p.OnStep(step)
		}
		if err != nil {
			return err
		}
		if p.Check && (step.Status == WireDrift || step.Status == WireTodo) {
			outcome = errNotReady
		}
	}
	return outcome
}

func (s *WireStep) set(status WireStatus, format string, args ...any) {
	s.Status, s.Detail = status, fmt.Sprintf(format, args...)
}

func (p *provisioner) begin(ctx context.Context, step *WireStep) (err error) {
	if p.bot, err = bot.Checked(p.Name, p.Config); err != nil {
		return err
	}
	if p.settings, err = config.LoadBots(p.Config); err != nil {
		return err
	}
	if !p.Check {
		release, err := bot.Hold(p.bot)
		if err != nil {
			return err
		}
		p.release = release
	}
	if p.record, err = bot.LastRecord(p.bot); err != nil {
		return err
	}
	p.host = adapters.Lookup(p.bot.Host)
	path := p.bot.Places().Declaration
	switch {
	case p.record == nil:
		p.record = &bot.Record{}
	case p.record.Finished && p.record.Declaration.Digest() == p.bot.Digest():
		step.matches(path)
		return nil
	case p.record.Declaration.WorkFolder != p.bot.WorkFolder:
		step.note("the work folder was %s, and nothing is moved from there", p.record.Declaration.WorkFolder)
	}
	// Between two starts of the gateway nothing holds the bot, but its servers run as they were declared.
	if !p.Check {
		if err := needStopped(ctx, p.bot); err != nil {
			return err
		}
	}
	p.record.Declaration, p.record.Finished = p.bot, false
	if step.did("%s", path); p.Check {
		step.set(WireDrift, "%s is not provisioned as it stands", path)
	}
	return nil
}

func (p *provisioner) makeFolder(_ context.Context, step *WireStep) error {
	missing, err := p.bot.MissingFolders()
	switch {
	case err != nil:
		return err
	case len(missing) == 0:
		step.matches(p.bot.WorkFolder)
		return nil
	case p.Check:
		step.set(WireDrift, "missing: %s", strings.Join(missing, ", "))
		return nil
	}
	for _, folder := range missing {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return problem.Refused("make the work folder: %w", err).Hint("set work_folder to a place of your own")
		}
	}
	step.did("made %s", p.bot.WorkFolder)
	return nil
}

func (p *provisioner) addStarter(_ context.Context, step *WireStep) error {
	home, err := p.bot.OpenHome()
	if p.Check && errors.Is(err, fs.ErrNotExist) {
		step.set(WireDrift, "missing")
		return nil
	} else if err != nil {
		return err
	}
	defer home.Close()
	var lacking []string
	for _, file := range p.host.Bot().Starter(p.bot.Work(p.settings.Providers[p.bot.Provider].API)) {
		lacks, err := home.Lacks(file)
		if lacks {
			if lacking = append(lacking, file.Path); !p.Check {
				err = home.Add(file)
			}
		}
		if err != nil {
			return problem.Refused("write %s in the bot's HOME: %w", file.Path, err).Hint("give its folders back their permissions")
		}
	}
	switch {
	case len(lacking) == 0:
		step.set(WireSkip, "the bot has its own")
	case p.Check:
		step.set(WireDrift, "missing: %s", strings.Join(lacking, ", "))
	default:
		step.did("wrote %s", strings.Join(lacking, ", "))
	}
	return nil
}

func (p *provisioner) copyCaches(ctx context.Context, step *WireStep) error {
	if p.CacheFrom == "" {
		return nil
	}
	sibling, err := bot.Load(p.CacheFrom)
	if err != nil {
		return err
	}
	if sibling.Name == p.bot.Name {
		return problem.Input("%s cannot take a cache from itself", sibling.Name).Hint("name another bot")
	}
	// Only then has its work folder been checked.
	if _, err := bot.Provisioned(sibling); err != nil {
		return err
	}
	from, err := sibling.OpenHome()
	if err != nil {
		return err
	}
	defer from.Close()
	var to *bot.Home
	if !p.Check {
		if to, err = p.bot.OpenHome(); err != nil {
			return err
		}
		defer to.Close()
	}
	copied, err := bot.CopyCaches(ctx, from, to, p.host.Bot().Caches)
	switch amount := fmt.Sprintf("%d files of %.1f MB", copied.Files, float64(copied.Bytes)/1e6); {
	case p.Check:
		step.set(WireSkip, "%s has %s to give", sibling.Name, amount)
	case copied.Files == 0:
		step.set(WireSkip, "%s has nothing new in %s", sibling.Name, strings.Join(p.host.Bot().Caches, ", "))
	default:
		step.did("copied %s from %s", amount, sibling.Name)
	}
	if copied.Left > 0 {
		step.note("left out %d links and special files", copied.Left)
	}
	return err
}

// lend is for root, whose sandbox runs as an id of its own.
func (p *provisioner) lend(_ context.Context, step *WireStep) error {
	if os.Geteuid() != 0 {
		return nil
	}
	home := p.bot.Places().Home
	before := ownerOf(home)
	if !p.Check {
		if err := isolation.Lend(p.bot.RealFolder()); err != nil {
			return err
		}
	}
	id := ownerOf(home)
	switch {
	case id == 0 && p.Check:
		step.set(WireDrift, "the work folder is not lent to a sandbox")
		return nil
	case id == before:
		step.set(WireSkip, "the work folder is lent to the id %d", id)
	default:
		step.did("lent the work folder to the id %d", id)
	}
	for _, path := range p.bot.Paths {
		if path.Writable && ownerOf(path.Source) != id {
			step.note("root's bot writes as that id, so give it %s, by chown or an ACL", path.Source)
		}
	}
	return nil
}

// ownerOf returns 0 for what is missing.
func ownerOf(path string) uint32 {
	var stat syscall.Stat_t
	_ = syscall.Stat(path, &stat)
	return stat.Uid
}

// save keeps what is done so far, in case the run is cut short.
func (p *provisioner) save() error {
	if p.Check {
		return nil
	}
	return p.record.Save()
}

func (p *provisioner) finish(context.Context, *WireStep) error {
	p.record.Finished = true
	return p.save()
}
