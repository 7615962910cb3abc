package jet

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// names are the subjects and streams of the daemon with this key.
type names string

func (n names) subject(tokens ...string) string {
	return "sequester." + string(n) + "." + strings.Join(tokens, ".")
}

func (n names) ask(worker string) string       { return n.subject("ask", worker) }
func (n names) ticket(lane, job string) string { return n.subject("ticket", lane, job) }

// intake is the prefix of all that a hub has stored. A worker can have the server send an
// answer to any subject, whatever its permissions, so the streams listen only behind a secret.
// It must not change: a node that was down would strip the old one from what it catches up on.
func (n names) intake(secret string) string { return n.subject("intake", secret, "") }

// inbox is the prefix of all that is sent to one key.
func (n names) inbox(key string) string { return n.subject("inbox", key) }

func (n names) replies(worker string) string { return n.inbox(worker) + ".reply." }

func (n names) reply(worker string, call callID) string {
	return n.replies(worker) + hex.EncodeToString(call[:])
}

func (n names) tickets() string { return "sequester-tickets-" + string(n) }
func (n names) bucket() string  { return "sequester-" + string(n) }

// These three are laid down by the object store's format.
func (n names) objects() string          { return "OBJ_" + n.bucket() }
func (n names) chunks(id string) string  { return "$O." + n.bucket() + ".C." + id }
func (n names) meta(token string) string { return "$O." + n.bucket() + ".M." + token }

func (n names) leaderRead() string  { return "$JS.API.STREAM.MSG.GET." + n.objects() }
func (n names) replicaRead() string { return "$JS.API.DIRECT.GET." + n.objects() }

// checkIDs keeps wildcards and dots out of subjects.
func checkIDs(ids ...string) error {
	for _, id := range ids {
		if id == "" || len(id) > 64 || strings.Trim(id, "0123456789abcdef") != "" {
			return fmt.Errorf("%.80q is no id of a lane or a job: it takes 1 to 64 lower-case hex digits", id)
		}
	}
	return nil
}

// Permissions returns the authorization block of a nats-server's configuration that gives
// a daemon and its workers, by name, what they need and no more.
func Permissions(daemon string, workers map[string]string) string {
	n := names(daemon)
	var b strings.Builder
	b.WriteString("authorization {\n  users = [\n")
	writeUser(&b, "the daemon", daemon, []string{
		n.intake("*") + ">", n.replies("*") + "*",
		"$JS.API.INFO",
		"$JS.API.STREAM.*." + n.tickets(), "$JS.API.CONSUMER.*." + n.tickets(), "$JS.API.CONSUMER.*." + n.tickets() + ".>",
		"$JS.API.STREAM.*." + n.objects(), n.leaderRead(),
	}, []string{n.inbox(daemon) + ".>", n.ask("*")})
	for _, name := range slices.Sorted(maps.Keys(workers)) {
		key := workers[name]
		writeUser(&b, fmt.Sprintf("the worker %+q", name), key, []string{
			n.ask(key),
			"$JS.API.CONSUMER.INFO." + n.tickets() + ".*", "$JS.API.CONSUMER.MSG.NEXT." + n.tickets() + ".*",
			"$JS.ACK." + n.tickets() + ".>", "$JS.ACK.*.*." + n.tickets() + ".>", // A server uses one form or the other.
			n.leaderRead(), n.replicaRead(), // A stream's description would show its intake.
		}, []string{n.inbox(key) + ".>"})
	}
	b.WriteString("  ]\n}\n")
	return b.String()
}

func writeUser(b *strings.Builder, who, key string, publish, subscribe []string) {
	list := func(verb string, subjects []string) {
		fmt.Fprintf(b, "        %s = [\n", verb)
		for _, subject := range subjects {
			fmt.Fprintf(b, "          %q\n", subject)
		}
		b.WriteString("        ]\n")
	}
	fmt.Fprintf(b, "    # %s\n    {\n      nkey = %q\n      permissions {\n", who, key)
	list("publish", publish)
	list("subscribe", subscribe)
	b.WriteString("      }\n    }\n")
}
