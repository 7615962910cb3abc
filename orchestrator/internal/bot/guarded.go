package bot

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sequester/sequester/orchestrator/internal/toolchain"
)

// guard says from which grants a place is kept.
type guard int

const (
	hidden    guard = iota // from any that holds it or lies in it
	notWhole               // from any that holds it
	unwritten              // from a writable one that holds it or lies in it
)

// guarded is a place that a bot must not be given. It need not exist.
type guarded struct {
	what, path string
	guard      guard
	trail      trail
}

// The well-known places. Those of a user are below HOME.
const (
	usersCredentials = ".ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .pypirc .pgpass .password-store .pki " +
		".cargo/credentials.toml .config/gh .config/glab-cli .config/gcloud .config/op .config/rclone .config/sops .config/containers " +
		".local/share/keyrings .local/share/kwalletd .mozilla .thunderbird .config/google-chrome .config/chromium Library/Keychains " +
		".claude .claude.json .codex .hermes .openclaw .bash_history .zsh_history"
	usersUnits   = ".config/systemd .local/share/systemd Library/LaunchAgents"
	usersStartUp = ".profile .bashrc .bash_profile .bash_login .bash_logout .zshenv .zprofile .zshrc .xprofile .gitconfig .vimrc .vim " +
		".config .local/bin .local/lib bin"
	systemsOwn      = "/proc /sys /dev /run/user /run/secrets /run/systemd /run/dbus /etc/shadow /etc/ssh /etc/ssl/private"
	systemsSockets  = "/run /tmp"
	systemsPrograms = "/etc /usr /bin /sbin /lib /lib64 /boot /var/spool"
)

// guardedPlaces has the more telling description of a place first.
func (s site) guardedPlaces(private toolchain.Private) []guarded {
	var places []guarded
	add := func(g guard, what string, paths ...string) {
		for _, path := range paths {
			if filepath.IsAbs(path) {
				places = append(places, guarded{what, path, g, follow(path)})
			}
		}
	}
	// A folder of dotfiles is often nothing but links to where its files really are.
	addWithLinks := func(g guard, what string, paths ...string) {
		for _, path := range paths {
			add(g, what, path)
			add(g, what, linksIn(path)...)
		}
	}
	add(notWhole, "your home folder", s.home)
	addWithLinks(hidden, "the state folder", string(s.state))
	addWithLinks(hidden, "the config folder", s.config, s.declarations())
	for _, place := range private {
		add(hidden, place.What, place.Path)
	}
	program, _ := Program() // Without it nothing can be started.
	add(hidden, "the sequester executable", program)
	addWithLinks(hidden, "service units", append(s.inHome(usersUnits+" .config/systemd/user"), filepath.Join(os.Getenv("XDG_CONFIG_HOME"), "systemd"))...)
	addWithLinks(hidden, "credentials", s.inHome(usersCredentials)...)
	add(hidden, "the system's own files", append(strings.Fields(systemsOwn), os.Getenv("XDG_RUNTIME_DIR"), os.Getenv("SSH_AUTH_SOCK"))...)
	add(notWhole, "other programs' sockets", strings.Fields(systemsSockets)...)
	addWithLinks(unwritten, "what you run outside the sandbox", s.inHome(usersStartUp)...)
	add(unwritten, "what you run outside the sandbox", append(strings.Fields(systemsPrograms), filepath.SplitList(os.Getenv("PATH"))...)...)
	return places
}

func (s site) inHome(names string) (paths []string) {
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, filepath.Join(s.home, name))
	}
	return paths
}

func linksIn(folder string) (links []string) {
	entries, _ := os.ReadDir(folder) // Most of these places do not exist.
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 {
			links = append(links, filepath.Join(folder, entry.Name()))
		}
	}
	return links
}

// conflict says how a grant of a real path exposes g, or is empty.
func (g guarded) conflict(path string, writable bool) string {
	switch end := g.trail.end(); {
	case g.guard == unwritten && !writable:
		return ""
	case end == path:
		return "is"
	case within(end, path):
		return "holds"
	case g.guard != notWhole && within(path, end):
		return "lies in"
	case writable && g.trail.enters(path):
		return "holds a link that leads to"
	}
	return ""
}

// listeningSockets returns the paths at which programs of this machine take connections. A
// read-only mount does not keep a socket from being used.
func listeningSockets() (paths []string) {
	table, _ := os.ReadFile("/proc/net/unix") // Only Linux has it, and only Linux has a sandbox.
	for line := range strings.Lines(string(table)) {
		if _, path, named := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); named {
			if info, err := os.Stat("/" + path); err == nil && info.Mode()&fs.ModeSocket != 0 {
				paths = append(paths, "/"+path)
			}
		}
	}
	return paths
}
