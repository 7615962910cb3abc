package wire

import (
	"github.com/sequester/sequester/broker/internal/jsontree"
)

// MaxTokens is the largest count that is believed.
const MaxTokens = 1<<31 - 1

// Usage is a provider's count of tokens.
type Usage struct {
	Input      int64 // cached or not
	Output     int64 // reasoning included
	CacheRead  int64 // a part of Input
	CacheWrite int64 // a part of Input
}

// tally reads a usage report. A bad report does not spoil its reply: it is
// only not believed, and the call is charged in full.
type tally struct{ bad bool }

// count returns the number at path, or 0 if there is none.
func (t *tally) count(v *jsontree.Value, path ...string) int64 {
	for _, name := range path {
		if !v.IsObject() {
			t.bad = t.bad || v != nil
			return 0
		}
		v = v.Get(name)
	}
	n, ok := v.TryCount()
	if v != nil && !ok || n > MaxTokens {
		t.bad = true
		return 0
	}
	return n
}

// need is count for a number that every report has.
func (t *tally) need(v *jsontree.Value, name string) int64 {
	t.bad = t.bad || !v.IsObject() || v.Get(name) == nil
	return t.count(v, name)
}

// result returns u if it can be believed. Servers that do not count report
// zeros, and no request has no input.
func (t *tally) result(u Usage) *Usage {
	if t.bad || u.Input == 0 || u.CacheRead+u.CacheWrite > u.Input {
		return nil
	}
	return &u
}

// openAIUsage reads the report of Responses or Chat, which differ in the words
// for input and output.
func openAIUsage(report *jsontree.Value, input, output string) *Usage {
	var t tally
	u := Usage{
		Input:      t.need(report, input),
		CacheRead:  t.count(report, input+"_details", "cached_tokens"),
		CacheWrite: t.count(report, input+"_details", "cache_write_tokens"),
	}
	u.CacheRead = max(u.CacheRead, t.count(report, "cached_tokens")) // Moonshot's place for it
	// Some servers leave reasoning out of the output, though not of the total.
	u.Output = max(t.need(report, output), t.count(report, "total_tokens")-u.Input,
		t.count(report, output+"_details", "reasoning_tokens"))
	return t.result(u)
}

// messagesUsage gathers the reports of a Messages reply. Their counts are
// running totals, and the input leaves out what a cache read or wrote.
type messagesUsage struct {
	tally
	compacts                                bool
	uncached, cacheRead, cacheWrite, output int64
}

func (m *messagesUsage) add(report *jsontree.Value) {
	m.uncached = max(m.uncached, m.count(report, "input_tokens"))
	m.cacheRead = max(m.cacheRead, m.count(report, "cache_read_input_tokens"))
	m.cacheWrite = max(m.cacheWrite, m.count(report, "cache_creation_input_tokens"))
}

// finish adds a report that comes with the reply's end. Only that one knows
// the output.
func (m *messagesUsage) finish(report *jsontree.Value) *Usage {
	m.add(report)
	m.output = max(m.output, m.need(report, "output_tokens"))
	u := Usage{
		Input: m.uncached + m.cacheRead + m.cacheWrite, Output: m.output,
		CacheRead: m.cacheRead, CacheWrite: m.cacheWrite,
	}
	if m.compacts && report.IsObject() {
		m.addCompactions(&u, report.Get("iterations"))
	}
	return m.result(u)
}

// addCompactions counts the passes that wrote a summary, which the totals leave out.
func (m *messagesUsage) addCompactions(u *Usage, passes *jsontree.Value) {
	for _, pass := range passes.Items() {
		if pass.Get("type").Text() == "compaction" {
			u.Input += m.count(pass, "input_tokens") + m.count(pass, "cache_read_input_tokens") + m.count(pass, "cache_creation_input_tokens")
			u.Output += m.count(pass, "output_tokens")
		}
	}
}

// WasCapped reports whether usage shows that the reply to r ran into its output
// cap. llama.cpp calls such a response completed, with its last call cut short.
func (r *Request) WasCapped(usage *Usage) bool {
	return usage != nil && r.CapSent && usage.Output == r.MaxOutput
}
