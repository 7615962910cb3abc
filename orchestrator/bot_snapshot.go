package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/bot"
	"github.com/sequester/sequester/orchestrator/internal/config"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/snapshot"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/probes"
)

// These are internal types, and so serve only the command.
type (
	// BotSnapshot is SnapshotBot's report.
	BotSnapshot = snapshot.Taken
	// BotRestore is RestoreBot's.
	BotRestore = snapshot.Restored
	// BotNotes is a list in either.
	BotNotes = snapshot.List
)

// SnapshotBot saves a bot that is not running to a new file; with "", to one named by the time.
// onWait is as in LedgerOptions.
func SnapshotBot(ctx context.Context, name, file string, onWait func()) (*BotSnapshot, error) {
	d, err := bot.Load(name)
	if err != nil {
		return nil, err
	}
	release, err := holdFolder(d)
	if err != nil {
		return nil, err
	}
	defer release()
	if missing, err := d.MissingFolders(); err != nil || len(missing) > 0 {
		return nil, cmp.Or[error](err, problem.Input("%s has no work folder to save", d.Name).Hint("run `sequester bot provision %s`", d.Name))
	}
	m := snapshot.Manifest{Bot: d.Name}
	if m.Site, err = siteOf(d); err != nil {
		return nil, err
	}
	if m.Declaration, err = home.ReadUserText("declaration", d.Places().Declaration, 64<<10); err != nil {
		return nil, err
	}
	if m.Memory, err = botOwner(onWait).memoryOf(ctx, d.Name); err != nil {
		return nil, err
	}
	find, err := secretFinder(d)
	if err != nil {
		return nil, err
	}
	return snapshot.Take(ctx, cmp.Or(file, d.Name+time.Now().Format("-20060102-150405")+".tar.gz"), m, adapters.Lookup(d.Host).Bot(), find)
}

// RestoreBot restores a snapshot under its own name, or as another. Conflicts come as a report and an error.
func RestoreBot(ctx context.Context, file, as string, onWait func()) (*BotRestore, error) {
	in, err := os.Open(file)
	if err != nil {
		return nil, problem.Input("read the snapshot: %w", err).Hint("check the path and its permissions")
	}
	defer in.Close()
	archive, err := snapshot.Open(ctx, in)
	if err != nil {
		return nil, err
	}
	o, t := botOwner(onWait), snapshot.Target{Chosen: as != ""}
	if t.Bot, t.Declared, err = bot.LoadOrReserve(cmp.Or(as, archive.Bot)); err != nil {
		return nil, err
	}
	release, err := holdFolder(t.Bot)
	if err != nil {
		return nil, err
	}
	defer release()
	if t.Site, err = siteOf(t.Bot); err != nil {
		return nil, err
	}
	if t.Memory, err = o.memoryOf(ctx, t.Bot.Name); err != nil {
		return nil, err
	}
	if t.Reader, err = o.readerOf(ctx, t.Bot.Name); err != nil {
		return nil, err
	}
	t.Remember = func(text string) error {
		// Appended, so that nothing is lost if it was written meanwhile.
		_, err := putMemory().run(ctx, o.ledger(), actor.Writing{Namespace: t.Bot.Name, Content: text, Append: true})
		return err
	}
	secrets, err := findSecrets("")
	if err != nil {
		return nil, err
	}
	stored, err := secrets.Names(t.Bot.Name)
	if err != nil {
		return nil, err
	}
	restored, err := archive.Restore(t)
	if err != nil {
		return restored, cmp.Or(ctx.Err(), err)
	}
	needed := t.Bot.Secrets
	if !t.Declared {
		needed = restored.Proposal.Secrets
	}
	restored.Secrets = slices.DeleteFunc(needed, func(name string) bool {
		return slices.ContainsFunc(stored, func(s string) bool { return strings.EqualFold(s, name) })
	})
	return restored, nil
}

// holdFolder checks a work folder that provision may never have seen. If it were another
// bot's, this bot's lock would not guard it.
func holdFolder(d *bot.Declaration) (release func(), err error) {
	if err := d.CheckFolder(); err != nil {
		return nil, err
	}
	return bot.Hold(d)
}

func siteOf(d *bot.Declaration) (snapshot.Site, error) {
	state, errState := home.FindState()
	configDir, err := home.ConfigDir()
	site := snapshot.Site{Folder: d.WorkFolder, State: string(state), Config: configDir}
	if dir := os.Getenv("HOME"); filepath.IsAbs(dir) {
		site.Home = filepath.Clean(dir)
	}
	return site, cmp.Or(errState, err)
}

// hasAuthority lets a question go unasked that would make a ledger.
func hasAuthority() (bool, error) {
	state, err := home.FindState()
	if err != nil {
		return false, err
	}
	_, err = os.Stat(state.Authority())
	return !errors.Is(err, os.ErrNotExist), nil
}

// readerOf returns an actor that may read a bot's namespace and is not that bot, or "".
func (o Owner) readerOf(ctx context.Context, name string) (string, error) {
	if has, err := hasAuthority(); !has {
		return "", err
	}
	scope, err := actor.MemoryRead.Of(name)
	if err != nil {
		return "", err
	}
	roster, err := o.Actors(ctx)
	if err != nil {
		return "", err
	}
	for _, a := range roster.Actors {
		isTheBot := a.Name == name && a.Kind == actor.Sandbox
		if !isTheBot && slices.ContainsFunc(a.Grants, func(g actor.Grant) bool { return g.Scope.Covers(scope) }) {
			return a.Name, nil
		}
	}
	return "", nil
}

// memoryOf returns "" for a namespace that does not exist.
func (o Owner) memoryOf(ctx context.Context, namespace string) (string, error) {
	if has, err := hasAuthority(); !has {
		return "", err
	}
	memory, err := o.Memory(ctx, namespace)
	if errors.Is(err, actor.ErrNotFound) || errors.Is(err, wire.ErrNotFound) { // The second is a daemon's.
		return "", nil
	} else if err != nil {
		return "", err
	}
	return memory.Content, nil
}

// secretFinder looks for every secret and key that this process can read, whoever it belongs
// to. It fails if one that the bot uses is there, but cannot be read.
func secretFinder(d *bot.Declaration) (snapshot.Finder, error) {
	secrets, err := findSecrets("")
	if err != nil {
		return nil, err
	}
	names, err := secrets.Names(d.Name)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if err := secrets.Check(d.Name, name); err != nil {
			return nil, problem.Refused("the secret %s cannot be kept out of the snapshot: %w", name, err)
		}
	}
	providers, err := config.OpenProviders("")
	if err != nil {
		return nil, err
	}
	all, err := providers.All()
	if err != nil {
		return nil, err
	}
	for _, p := range all {
		if _, err := p.Key.Fingerprint(nil); err != nil && p.Name == d.Provider && p.From != actor.FromNowhere {
			return nil, problem.Refused("the key of %s cannot be kept out of the snapshot: %w", p.Name, err)
		}
	}
	sought, err := credentials(all, secrets, d.Provider)
	if err != nil {
		return nil, err
	}
	return func(data []byte) string {
		if i := slices.IndexFunc(sought, func(s probes.Secret) bool { return s.In != nil && s.In(data) }); i >= 0 {
			return sought[i].What
		}
		return ""
	}, nil
}
