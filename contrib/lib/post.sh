# The job that posts. It takes from a report one yes or no and some text to show,
# and never where to post.
# shellcheck shell=bash

# Both forges take more than this in a comment; GitHub stops at 65,536 characters.
comment_limit=60000

# authorizes REPORT BRANCH COMMIT
authorizes() {
	jq -es --arg branch "$2" --arg commit "$3" \
		'map({version, mode, branch, commit, authorized}) == [{version: 1, mode: "gate", $branch, $commit, authorized: true}]' \
		"$1/result.json" >/dev/null 2>&1
}

# comment REPORT HEADLINE COMMIT URL prints a comment as JSON. Every line of the report is
# indented into a code block, which no text can close: so it holds no link, image, mention
# or quick action, and can be cut anywhere.
comment() {
	{ head -c $comment_limit "$1/report.txt" 2>/dev/null || echo "The review left no report."; } |
		jq -Rs --arg headline "$2" --arg commit "$3" --arg url "$4" --argjson limit $comment_limit '
			def hidden: . < 32 and . != 9 and . != 10 or . >= 127 and . < 160 or . >= 8232 and . <= 8238 or . >= 8294 and . <= 8297;
			(explode | map(if hidden then 65533 else . end) | implode | split("\n") | map("    " + .) | join("\n")) as $text
			| ($text | if utf8bytelength > $limit then .[:$limit / 4] + "\n\nThe rest is in the full report." else . end) as $shown
			| {body: "### \($headline)\n\nCommit \($commit), [full report](\($url)).\n\n\($shown)\n"}'
}

# send URL HEADER posts the JSON on standard input. The header reaches no command line.
send() {
	curl --disable --silent --show-error --fail --max-time 60 --output /dev/null \
		--header @<(printf '%s\n' "$2") --header 'Content-Type: application/json' --data-binary @- --url "$1"
}
