package bot

import (
	"io"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
)

// unit orders the servers before the gateway. The gateway requires each, so a server's
// restart is its own too, and each wants the gateway, so it is back when they are.
func (d *Declaration) unit(s Service, command, env []string) []byte {
	services := d.Services()
	about := []string{"Description=Sequester bot " + d.Name + ", " + s.Name, "StartLimitIntervalSec=0"}
	if s.Name == Gateway {
		about = append(about, "Wants="+DaemonUnit, "After="+DaemonUnit)
		for _, server := range services[:len(services)-1] {
			about = append(about, "Requires="+server.Unit, "After="+server.Unit)
		}
	} else {
		about = append(about, "Wants="+services[len(services)-1].Unit)
	}
	// Status 2 and 3 are refusals, which no restart cures.
	return serialize(d.notice(), about, command, env, "RestartPreventExitStatus=2 3", "TimeoutStopSec=45")
}

// daemonUnit is the same for every bot.
func daemonUnit(program string, env []string) []byte {
	return serialize("Rendered by `sequester bot render`. All bots share this unit.",
		[]string{"Description=Sequester, the authority over my agents"}, []string{program, "serve", "--actors-only"}, env,
		// Each sandbox gets a cgroup below the daemon's. One that runs out of memory ends alone.
		"RestartPreventExitStatus=2", "Delegate=yes", "OOMPolicy=continue")
}

func serialize(notice string, about, command, env []string, settings ...string) []byte {
	service := []string{"Type=notify", "ExecStart=" + execLine(command)}
	for _, variable := range env {
		service = append(service, "Environment="+unitWord(variable))
	}
	service = append(service, "Restart=on-failure", "RestartSec=5", "KillMode=mixed", "TimeoutStartSec=5min", "UMask=0077", "LimitCORE=0")

	var options []*unit.UnitOption
	add := func(section string, lines ...string) {
		for _, line := range lines {
			name, value, _ := strings.Cut(line, "=")
			options = append(options, unit.NewUnitOption(section, name, value))
		}
	}
	add("Unit", about...)
	add("Service", append(service, settings...)...)
	add("Install", "WantedBy=default.target")
	data, _ := io.ReadAll(unit.Serialize(options)) // It reads from memory.
	return append([]byte("# "+notice+"\n\n"), data...)
}

func execLine(command []string) string {
	// systemd takes these in an argument, but in no spelling in the program's own path.
	if strings.ContainsAny(command[0], "\"'\\$\t\n") {
		command = slices.Concat([]string{"/bin/sh", "-c", `exec "$0" "$@"`}, command)
	}
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = unitWord(strings.ReplaceAll(word, "$", "$$"))
	}
	return strings.Join(words, " ")
}

// unitWord keeps text one word in a unit, with no specifier in it.
func unitWord(text string) string {
	escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`, "%", "%%").Replace(text)
	if escaped == text && !strings.ContainsAny(text, " ';") {
		return text
	}
	return `"` + escaped + `"`
}
