// Package terminal gives a person a shell in a running sandbox, over a Nostr relay that
// neither end trusts, once the owner has signed a grant for it. See docs/terminal.md.
package terminal
