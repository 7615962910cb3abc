// Package audit replays a ledger for someone who does not trust its operator.
// docs/auditing.md has the rules.
//
// Package tiles proves that the entries are the ones that were signed. This
// package judges what they say: it accepts every log that Sequester can write,
// however it was interrupted, and reports each entry that Sequester would not have
// written. It shares only the format of entries with the code that writes them.
package audit
