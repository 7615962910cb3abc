//go:build dist

package packaging_test

import (
	"runtime"
	"strings"
	"testing"
)

func TestPackageServesANormalUser(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.asRoot(`dpkg --install /run/sequester.deb`)
	wantEqual(t, "the program", m.asNobody(`command -v sequester`), "/usr/bin/sequester")
	m.doesTheMainJob()

	wantEqual(t, "the man pages' warnings", m.asNobody(`
		for command in $(sequester __complete '' 2>/dev/null | sed '/^:/d; /^help\s/d; s/\s.*//'); do
			[ -f "/usr/share/man/man1/sequester-$command.1.gz" ]
		done
		man sequester ledger | grep -F 'sequester-ledger-audit(1)' >&2
		man sequester-review | grep -F -e '--out DIR' >&2
		for page in /usr/share/man/man1/sequester*; do
			zcat "$page" | groff -man -Tutf8 -ww -z 2>&1
		done`), "")

	wantEqual(t, "bash's completion", m.asNobody(`bash -c '
		source /usr/share/bash-completion/bash_completion
		_completion_loader sequester
		COMP_LINE="sequester ledger aud" COMP_POINT=20 COMP_WORDS=(sequester ledger aud) COMP_CWORD=2
		$(complete -p sequester | sed "s/.*-F \(\w*\).*/\1/")
		echo "$COMPREPLY"'`), "audit")
	wantEqual(t, "fish's completion", m.asNobody(`fish -c 'complete -C "sequester ledger aud"' | cut -f 1`), "audit")
	wantEqual(t, "zsh's completion", m.asNobody(`zsh -fec 'autoload compinit; compinit -u -D; autoload +X _sequester; print $_comps[sequester]'`), "_sequester")

	wantEqual(t, "systemd's remarks", m.asRoot(`
		cd /usr/lib/systemd
		systemd-analyze verify system/sequester.service system/sequester-worker.service 2>&1
		XDG_RUNTIME_DIR=/run systemd-analyze --user verify user/sequester-user.service user/sequester-wire-check@.{service,timer} 2>&1`), "")
	// systemd does not know whether the program takes a unit's command.
	m.asNobody(`sed -n 's/^ExecStart=//p' /usr/lib/systemd/*/sequester*.service | while read -ra command; do
		"${command[@]}" --help | grep -F "sequester ${command[1]} "
	done`)
}

func TestPackageGivesTheProfileOnlyToAnAppArmorThatReadsIt(t *testing.T) {
	t.Parallel()
	const shipped, profile = "/usr/share/sequester/apparmor-profile", "/etc/apparmor.d/sequester"
	m := newMachine(t)
	m.asRoot(`
		mv /etc/apparmor.d /etc/away && mv /usr/sbin/apparmor_parser /usr/sbin/away
		dpkg --install /run/sequester.deb
		[ ! -e /etc/apparmor.d ]
		mv /etc/away /etc/apparmor.d && mv /usr/sbin/away /usr/sbin/apparmor_parser
		sequester doctor --apparmor-profile | cmp - "$1"

		# An older parser can check all but the rule that is new in 4.0.
		[ -e /etc/apparmor.d/abi/4.0 ] && older= || older='s|abi/4.0|abi/3.0|; /^  userns,$/d'
		sed "$older" "$1" | apparmor_parser --skip-kernel-load --skip-cache

		rm -f /etc/apparmor.d/abi/4.0
		dpkg --install /run/sequester.deb
		[ ! -e "$2" ]`, shipped, profile)

	m.standIn("apparmor_parser")
	m.standIn("aa-enabled")
	m.asRoot(`
		cd /run && mkdir -p newer/{DEBIAN,etc/apparmor.d/abi} && touch newer/etc/apparmor.d/abi/newer
		printf '%s\n' 'Package: newer-apparmor' 'Version: 1' 'Architecture: all' >newer/DEBIAN/control
		echo /etc/apparmor.d/abi/newer >newer/DEBIAN/conffiles
		dpkg-deb --build newer && dpkg --install newer.deb
		cmp "$1" "$2"
		dpkg --remove sequester
		[ ! -e "$2" ]`, shipped, profile)
	const check = "apparmor_parser --skip-kernel-load --skip-cache " + shipped
	wantEqual(t, "calls", m.calls(), check+"\napparmor_parser --replace --skip-cache "+profile+"\napparmor_parser --remove "+profile)

	wantEqual(t, "the operator's own profile", m.asRoot(`
		echo mine >"$1"
		dpkg --install /run/sequester.deb 2>&1 | grep 'is left alone' >&2
		dpkg --purge sequester >&2
		cat "$1"`, profile), "mine")
	wantEqual(t, "calls", m.calls(), check)
}

func TestReleasesUpgradeInOrderAndNoRemovalTakesTheLedger(t *testing.T) {
	t.Parallel()
	repo, m := tagged(t), newMachine(t)
	m.standIn("systemctl")
	m.asRoot(`mkdir -p /run/systemd/system`)
	install := func(version, commit, debianVersion string) {
		t.Helper()
		inFolder(t, repo.Dir, `make dist PLATFORMS="$1"`, native)
		m.asRoot(`dpkg --refuse-downgrade --install "$1"`, repo.Dir+"/dist/sequester_"+debianVersion+"_"+runtime.GOARCH+".deb")
		wantVersion(t, m.asNobody, "sequester", version, commit)
	}

	install(tag, repo.Git("rev-parse", "HEAD"), "1.2.3")
	wantEqual(t, "what installing asked of systemd", m.calls(), "")
	wantEqual(t, "enabled units", m.asRoot(`find /etc/systemd /usr/lib/systemd -type l -name 'sequester*'`), "")
	wantEqual(t, "the config's folder", m.asRoot(`stat -c '%a %U %G' /etc/sequester`), "750 root sequester")

	m.doesTheMainJob()
	const listState = `find /etc/sequester /var/lib/sequester* -type f -printf '%u ' -exec sha256sum {} \; | sort`
	state := m.asRoot(`
		mv ~/.local/state/sequester /var/lib/sequester
		cp -R /var/lib/sequester /var/lib/sequester-backups
		chown -R sequester: /var/lib/sequester*
		touch /etc/sequester/provider.key
		/usr/bin/systemctl --root=/ enable sequester.service
		` + listState)

	version, commit := pastTheTag(repo)
	debianVersion := strings.NewReplacer("v", "", "-0.", "~0.", "-", ".").Replace(version)
	install(version, commit, debianVersion)
	wantEqual(t, "what upgrading asked of systemd", m.calls(), "systemctl try-restart sequester.service sequester-worker.service")

	repo.Write("README.md", "not committed\n")
	install(version+"+dirty", commit, debianVersion+"+dirty")
	wantEqual(t, "the uncommitted change", m.asNobody(`cat /usr/share/doc/sequester/README.md`), "not committed")
	m.calls()

	m.asRoot(`dpkg --remove sequester`)
	wantEqual(t, "what removing asked of systemd", m.calls(), "systemctl stop sequester-worker.service sequester.service")
	wantEqual(t, "what purging left", m.asRoot(`
		dpkg --purge sequester >&2
		find /usr/bin /usr/lib/systemd /usr/share/{doc,man,zsh,fish} /etc/systemd /etc/apparmor.d -name '*sequester*'`), "")
	wantEqual(t, "the state and its owner", m.asRoot(listState), state)
}
