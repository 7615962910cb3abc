# Reads the event that started the workflow, the same way in both jobs.
# shellcheck shell=bash disable=SC2034 # The variables are for the caller.

# The name of a merge queue's branch: its target, its pull request and a commit.
queue_branch='^gh-readonly-queue/(.+)/pr-([0-9]+)-([0-9a-f]+)$'

# fields PATHS NAME... sets $default_branch, and each NAME to the event's value at its jq path.
fields() {
	local name
	for name in default_branch "${@:2}"; do
		IFS= read -r -d '' "${name?}" || fail "cannot read the event"
	done < <(jq -j ".repository.default_branch, $1"' | (. // "" | tostring) + "\u0000"' "$GITHUB_EVENT_PATH")
}

# read_event sets $kind, $commit, the $branch that it goes to, and a pull request's $number or
# the tip $before a push. It takes only events whose workflow the candidate did not write.
read_event() {
	local cause origin entry
	commit='' number='' before='' default_branch=''
	case $GITHUB_EVENT_NAME in
	pull_request_target)
		kind=pull # GITHUB_SHA is the default branch's tip here.
		fields '(.pull_request | .head.sha, .base.ref, .number)' commit branch number
		[[ $number =~ ^[0-9]+$ ]] || fail "the event names no pull request"
		;;
	workflow_run)
		fields '(.workflow_run | .head_sha, .event, .head_repository.full_name, .head_branch)' commit cause origin entry
		[[ $cause == merge_group && $origin == "$GITHUB_REPOSITORY" && $entry =~ $queue_branch ]] ||
			fail "the run that started this one is not of this repository's merge queue"
		kind=queue branch=${BASH_REMATCH[1]} number=${BASH_REMATCH[2]}
		;;
	push)
		[[ $GITHUB_REF == refs/heads/* ]] || fail "this push is not to a branch"
		fields '.after, .before' commit before
		kind=push branch=${GITHUB_REF#refs/heads/}
		;;
	pull_request) fail "on pull_request, the change under review writes the workflow" "use pull_request_target" ;;
	merge_group) fail "on merge_group, the change under review writes the workflow" "use workflow_run, as the example workflows do" ;;
	*) fail "the event $GITHUB_EVENT_NAME names no change" "use pull_request_target, workflow_run or push" ;;
	esac
	need_commit "$commit"
	git check-ref-format "refs/heads/$branch" || fail "the event names no branch"
}
