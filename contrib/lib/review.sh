# The job that holds the daemon's token. The candidate exists only as objects in a
# bare repository, where nothing of it can run.
# shellcheck shell=bash

scratch=$(mktemp -d "${RUNNER_TEMP:-${TMPDIR:-/tmp}}/sequester.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
clone=$scratch/clone.git
# An earlier job on a lasting runner has no say.
export SEQUESTER_HOME=$scratch/state

# need_branch BRANCH DEFAULT refuses a target that nobody chose to guard. Whoever can
# make a branch decides what a change to it seems to be, and what its config says.
need_branch() {
	local guarded name
	words guarded "${SEQUESTER_BRANCHES:-$2}"
	for name in "${guarded[@]}"; do
		[[ $name != "$1" ]] || return 0
	done
	fail "changes to $1 are not reviewed here, only those to: ${guarded[*]}" "add it to the branches, if it is protected"
}

# fetch URL USER:TOKEN BRANCH COMMIT [REFSPEC...] gets their whole history, and names the
# branch's tip in $tip. The token reaches neither the disk nor a command line.
fetch() {
	local url=$1 login=$2 branch=$3 commit=$4 format=sha1
	shift 4
	((${#commit} == 40)) || format=sha256
	git init --quiet --bare --template= --object-format=$format "$clone"
	git -C "$clone" remote add origin "$url"
	GIT_TERMINAL_PROMPT=0 GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="http.$url.extraHeader" \
		GIT_CONFIG_VALUE_0="Authorization: Basic $(printf %s "$login" | base64 | tr -d '\n')" \
		git -C "$clone" -c gc.auto=0 fetch --quiet --no-tags origin "refs/heads/$branch:refs/remotes/origin/$branch" "$commit" "$@" ||
		fail "cannot fetch $commit and $branch" "let the job read the repository; a commit that was pushed over may be gone"
	# shellcheck disable=SC2034 # for the caller
	tip=$(git -C "$clone" rev-parse --verify "refs/remotes/origin/$branch")
}

is_ancestor() { git -C "$clone" merge-base --is-ancestor "$1" "$2" 2>/dev/null; }

# need_gate_settings turns the CI's settings into $demands.
need_gate_settings() {
	local name policies policy
	for name in DAEMON TOKEN KEY POLICY; do
		local -n value=SEQUESTER_$name
		[[ ${value:-} == *[![:space:]]* ]] ||
			fail "a gate needs the daemon, token, key and policy, and the ${name,,} is empty" "set it in the CI's own settings"
		unset -n value
	done
	[[ $SEQUESTER_DAEMON == *://* ]] || fail "the daemon's address is not a URL" "write it as https://HOST:PORT"
	if [[ -n ${SEQUESTER_CA_PEM:-} ]]; then
		printf '%s\n' "$SEQUESTER_CA_PEM" >"$scratch/ca.pem"
		export SEQUESTER_CA=$scratch/ca.pem
	fi
	printf '%s\n' "$SEQUESTER_KEY" >"$scratch/trust"
	demands=(--authorizing --key "$scratch/trust" --log "${SEQUESTER_DAEMON%/}/log")
	words policies "$SEQUESTER_POLICY"
	for policy in "${policies[@]}"; do
		demands+=("--policy=$policy")
	done
}

# gate REPORT ONTO COMMIT [LINEAGE] succeeds only if the pinned key authorizes what COMMIT
# brings to ONTO. It submits and waits because `review` would cancel its job with the
# runner's, and content that was cancelled in mid-answer never authorizes.
gate() {
	local report=$1 onto=$2 commit=$3 lineage=${4:-}
	sequester submit "$onto..$commit" -C "$clone" --wait --authorizing --out "$report" ${lineage:+"--lineage=$lineage"} \
		${SEQUESTER_REVIEWER:+"--reviewer=$SEQUESTER_REVIEWER"} ${SEQUESTER_TEST:+"--test=$SEQUESTER_TEST"} || return
	echo
	sequester verify "$report/receipt.tlog-proof" -C "$clone" --commit "$commit" --onto "$onto" \
		--repository "$(git -C "$clone" config remote.origin.url)" --evidence "$report/evidence.json" "${demands[@]}"
}

# record REPORT MODE BRANCH COMMIT COMMAND... runs COMMAND, and leaves in REPORT what the
# job that posts will see. It sets $status to COMMAND's, $verdict and $authorized.
record() {
	local report=$1 mode=$2 branch=$3 commit=$4
	shift 4
	set +e
	(
		set -e
		"$@"
	) 2>&1 </dev/null | tee "$report/report.txt"
	status=${PIPESTATUS[0]}
	set -e

	verdict=none authorized=false
	[[ ! -e $report/report.sarif ]] || verdict=$(jq -r '.runs[0].properties.verdict' "$report/report.sarif")
	[[ $verdict =~ ^[a-z]+$ ]] || verdict=none
	[[ $mode != gate || $status != 0 ]] || authorized=true
	jq -n --arg mode "$mode" --arg branch "$branch" --arg commit "$commit" --arg verdict "$verdict" --argjson authorized $authorized \
		'{version: 1, $mode, $branch, $commit, $verdict, $authorized}' >"$report/result.json"
}
