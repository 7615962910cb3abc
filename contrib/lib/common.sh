# What every script of the GitHub and GitLab jobs starts with.
# shellcheck shell=bash
set -euo pipefail
export LC_ALL=C

# fail CAUSE [CURE]
fail() {
	printf 'sequester: %s\n' "$1" >&2
	[[ $# -lt 2 ]] || printf '  hint: %s\n' "$2" >&2
	exit 2
}

need_programs() {
	local program
	for program; do
		command -v "$program" >/dev/null || fail "$program is not on PATH" "install it on the runner"
	done
}

need_commit() {
	[[ $1 =~ ^([0-9a-f]{40}|[0-9a-f]{64})$ && $1 == *[1-9a-f]* ]] || fail "the event names no commit by its full id"
}

# words ARRAY TEXT splits at any white space, and expands no pattern.
words() {
	IFS=$' \t\r\n' read -r -d '' -a "$1" <<<"$2" || true
}
