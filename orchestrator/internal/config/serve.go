package config

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/wire"
)

// Serve is how the daemon runs. None of it is part of a policy.
type Serve struct {
	// Socket is a path. Listen is HOST:PORT, or empty for no TCP.
	Socket, Listen  string
	TLSCert, TLSKey string
	// Hosts are further names to accept in a Host header, in lower case.
	Hosts []string
	// Users gives roles to other Unix users of the socket, by name.
	Users     map[string]wire.Role
	PublicLog bool

	Concurrency int
	// Queue bounds the jobs that wait, and QueuePerSubmitter those of one submitter.
	Queue, QueuePerSubmitter int
	// MaxUpload bounds one upload, in bytes.
	MaxUpload int64
	Uploads   Uploads
	Drain     time.Duration
	Retention Retention
	// Repositories gives the folder of each configured repository, by name.
	Repositories map[string]string

	// Daily is each submitter's budget, unless DailyFor has one under its Caller.Name.
	Daily    Allowance
	DailyFor map[string]Allowance

	// Terminal is nil if terminals are off.
	Terminal *Terminal
}

// Uploads bounds what is kept of one submitter's uploads at a time.
type Uploads struct {
	Count  int
	Total  int64
	Expiry time.Duration
}

// Retention is how long a job's files outlast it. 0 is for ever.
type Retention struct {
	Packets, Transcripts time.Duration
}

// Allowance is an amount of work. In a budget, 0 is no limit.
type Allowance struct {
	Jobs   int64        `json:"jobs"`
	Tokens int64        `json:"tokens"`
	Money  broker.Money `json:"money"`
}

// Reservation is the most that one job can spend. Its Money is 0 if the job's
// budget does not bound that.
func (s *Settings) Reservation() Allowance {
	most := Allowance{Jobs: 1}
	for _, member := range s.Members() {
		most.Tokens += member.Model.Budget.Tokens
		most.Money += member.Model.Budget.Money
	}
	return most
}

// Budget returns what a submitter may use in a day.
func (s *Serve) Budget(submitter string) Allowance {
	if own, ok := s.DailyFor[submitter]; ok {
		return own
	}
	return s.Daily
}

type serve struct {
	Socket            string             `key:"socket"`
	Listen            string             `key:"listen"`
	TLSCert           string             `key:"tls_cert"`
	TLSKey            string             `key:"tls_key"`
	Hosts             []keyword          `key:"hosts"`
	Users             map[string]keyword `key:"users"`
	PublicLog         toggle             `key:"public_log"`
	Concurrency       count              `key:"concurrency"`
	Queue             count              `key:"queue"`
	QueuePerSubmitter count              `key:"queue_per_submitter"`
	MaxUpload         size               `key:"max_upload"`
	Uploads           uploads            `key:"uploads"`
	Drain             duration           `key:"drain"`
	Daily             daily              `key:"daily"`
	DailyFor          map[string]daily   `key:"daily_for"`
	Retention         retention          `key:"retention"`
}

type uploads struct {
	Count  count    `key:"count"`
	Total  size     `key:"total"`
	Expiry duration `key:"expiry"`
}

type daily struct {
	Jobs   ceiling      `key:"jobs"`
	Tokens ceiling      `key:"tokens"`
	Money  moneyCeiling `key:"money"`
}

type retention struct {
	Packets     lifetime `key:"packets"`
	Transcripts lifetime `key:"transcripts"`
}

// LoadServe reads the daemon's settings.
func LoadServe(path string) (*Serve, error) {
	f, err := read(path)
	if err != nil {
		return nil, err
	}
	state, err := home.FindState()
	if err != nil {
		return nil, err
	}
	return f.serve(state)
}

func (f *file) serve(state home.State) (*Serve, error) {
	given := f.Serve
	queue, maxUpload := int(cmp.Or(given.Queue, 1000)), int64(cmp.Or(given.MaxUpload, 256<<20))
	s := &Serve{
		Socket: cmp.Or(f.optionalPath(given.Socket), state.Socket()), Listen: strings.TrimSpace(given.Listen),
		TLSCert: f.optionalPath(given.TLSCert), TLSKey: f.optionalPath(given.TLSKey), PublicLog: bool(given.PublicLog),
		Concurrency: int(cmp.Or(given.Concurrency, 4)), Queue: queue, QueuePerSubmitter: cmp.Or(int(given.QueuePerSubmitter), max(queue/4, 1)),
		MaxUpload: maxUpload,
		Uploads: Uploads{
			Count: int(cmp.Or(given.Uploads.Count, 1000)), Total: cmp.Or(int64(given.Uploads.Total), 8*maxUpload),
			Expiry: cmp.Or(time.Duration(given.Uploads.Expiry), time.Hour),
		},
		Drain:     cmp.Or(time.Duration(given.Drain), time.Minute),
		Retention: Retention{Packets: given.Retention.Packets.or(30 * day), Transcripts: given.Retention.Transcripts.or(0)},
		Daily:     given.Daily.over(Allowance{}),
		DailyFor:  map[string]Allowance{}, Users: map[string]wire.Role{}, Repositories: map[string]string{},
	}
	for _, host := range given.Hosts {
		s.Hosts = append(s.Hosts, string(host))
	}
	for user, role := range given.Users {
		s.Users[user] = wire.Role(role)
	}
	for _, written := range slices.Sorted(maps.Keys(given.DailyFor)) {
		submitter := wire.SubmitterName(written)
		if _, taken := s.DailyFor[submitter]; taken {
			return nil, f.at("serve.daily_for."+written, problem.Input("%s has two budgets", submitter).Hint("keep one of them"))
		}
		s.DailyFor[submitter] = given.DailyFor[written].over(s.Daily)
	}
	for _, folder := range slices.Sorted(maps.Keys(f.Repositories)) {
		name := f.Repositories[folder]
		if _, taken := s.Repositories[name]; taken {
			return nil, f.at("repositories."+folder, problem.Input("two folders have the name %q", name).Hint("a daemon needs one folder for each name"))
		}
		s.Repositories[name] = f.localPath(folder)
	}
	if s.Uploads.Total < s.MaxUpload {
		return nil, f.at("serve.uploads.total", problem.Input("serve.uploads.total is less than serve.max_upload").Hint("raise the one or lower the other"))
	}
	var err error
	s.Terminal, err = f.terminal()
	return s, err
}

func (f *file) optionalPath(path string) string {
	if path == "" {
		return ""
	}
	return f.localPath(path)
}

func (f *file) validateServe() error {
	s := f.Serve
	if _, port, err := net.SplitHostPort(strings.TrimSpace(s.Listen)); s.Listen != "" && (err != nil || port == "") {
		return f.at("serve.listen", problem.Input("serve.listen must be HOST:PORT, such as 127.0.0.1:8478"))
	}
	if (s.TLSCert == "") != (s.TLSKey == "") {
		return f.at("serve", problem.Input("serve.tls_cert and serve.tls_key go together").Hint("give both, or neither"))
	}
	if s.QueuePerSubmitter > cmp.Or(s.Queue, 1000) {
		return f.at("serve.queue_per_submitter", problem.Input("serve.queue_per_submitter is more than serve.queue").Hint("lower the one or raise the other"))
	}
	var roles []string
	for _, role := range wire.Roles() {
		roles = append(roles, string(role))
	}
	for _, user := range slices.Sorted(maps.Keys(s.Users)) {
		if err := oneOf("role", s.Users[user], roles); err != nil {
			return f.at("serve.users."+user, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.DailyFor)) {
		submitter := wire.SubmitterName(name)
		if submitter == "" {
			return f.at("serve.daily_for."+name, problem.Input("%q is no submitter's name", name).Hint(`write "token:NAME", "user:NAME" or owner`))
		}
		// A budget that is nobody's would leave its submitter with the usual one, unnoticed.
		if user, isUser := strings.CutPrefix(submitter, "user:"); isUser && s.Users[user] == "" {
			return f.at("serve.daily_for."+name, problem.Input("%q is not in serve.users", user).Hint("write the user as it is written there"))
		}
	}
	return nil
}

// over returns base with the limits that d gives.
func (d daily) over(base Allowance) Allowance {
	return Allowance{
		Jobs:   bound(int64(d.Jobs), base.Jobs),
		Tokens: bound(int64(d.Tokens), base.Tokens),
		Money:  broker.Money(bound(int64(d.Money), int64(base.Money))),
	}
}

const day = 24 * time.Hour

// unbounded is the value of a limit that was lifted in so many words, since 0
// means that the config says nothing.
const unbounded = -1

func bound(given, fallback int64) int64 { return max(cmp.Or(given, fallback), 0) }

// ceiling is a whole number above zero, or "unlimited".
type ceiling int64

func (c *ceiling) Set(text string) error {
	if toKeyword(text) == "unlimited" {
		*c = unbounded
		return nil
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 10, 54)
	if err != nil || n <= 0 {
		return errors.New("a whole number above zero, such as 200 or 50_000_000, or unlimited")
	}
	*c = ceiling(n)
	return nil
}

// moneyCeiling is an amount above zero, or "unlimited".
type moneyCeiling money

func (c *moneyCeiling) Set(text string) error {
	if toKeyword(text) == "unlimited" {
		*c = unbounded
		return nil
	}
	if err := (*money)(c).Set(text); err != nil || *c == 0 {
		return errors.New("an amount above zero with no currency sign, such as 25.00, or unlimited")
	}
	return nil
}

// lifetime is a duration that may also be whole days, or "forever".
type lifetime duration

func (l *lifetime) Set(text string) error {
	word := strings.ReplaceAll(string(toKeyword(text)), " ", "")
	digits, inDays := strings.CutSuffix(word, "d")
	days, err := strconv.ParseUint(digits, 10, 16)
	switch {
	case word == "forever":
		*l = unbounded
	case inDays && err == nil && days > 0:
		*l = lifetime(time.Duration(days) * day)
	case (*duration)(l).Set(text) != nil:
		return errors.New("a time above zero with its unit, such as 12h or 30d, or forever")
	}
	return nil
}

func (l lifetime) or(fallback time.Duration) time.Duration {
	return time.Duration(bound(int64(l), int64(fallback)))
}
