package journal

import (
	"encoding/hex"
	"strconv"

	"github.com/sequester/sequester/broker"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/entry"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
)

// keyPurpose names the ledger's secret under which keys are fingerprinted.
const keyPurpose = "provider key fingerprints"

// Account is a provider of the config, with the one place where its key is kept.
type Account struct {
	Provider string
	Key      broker.KeySource
}

// hide commits to fields under a secret that follows from the signing key, so that
// only this ledger can test a guess at them, and a restored one still can.
func (j *Journal) hide(purpose string, fields ...string) string {
	return entry.Commit(hex.EncodeToString(j.log.Secret(purpose)), fields...)
}

func (j *Journal) sourceOf(a Account) string {
	return j.hide("key sources", a.Provider, a.Key.File, a.Key.Env, strconv.FormatBool(a.Key.Optional))
}

// pin reads an account's key, and keeps only what tells it from another.
func (j *Journal) pin(a Account) (evidence.Account, error) {
	key, err := a.Key.Fingerprint(j.log.Secret(keyPurpose))
	if err != nil {
		return evidence.Account{}, problem.Input("account %s: %w", a.Provider, err)
	}
	return evidence.Account{Provider: a.Provider, Source: j.sourceOf(a), Key: key}, nil
}

// CheckAccount refuses an account that differs from its pins, or whose pins differ from
// one another. It reads no key.
func (j *Journal) CheckAccount(a Account, pins []evidence.Account) error {
	var key string
	for _, pin := range pins {
		switch {
		case pin.Provider != a.Provider:
			continue
		case pin.Source != j.sourceOf(a):
			return accountChanged("the config takes the key of %s from another place than when it was assigned", a.Provider)
		case key != "" && pin.Key != key:
			return accountChanged("%s was assigned with one key and qualified with another", a.Provider)
		}
		key = pin.Key
	}
	return nil
}

// Keyholder has read a key.
type Keyholder interface {
	KeyFingerprint(secret []byte) string
}

// Connect must pass before the first call. It refuses a key that is not the one
// assigned or qualified, and notes what the calls will really go by.
func (a *Attempt) Connect(upstream broker.Upstream, account Account, holder Keyholder) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := holder.KeyFingerprint(a.journal.log.Secret(keyPurpose))
	for _, pin := range a.pins {
		if pin.Provider == account.Provider && pin.Key != key {
			return accountChanged("the key of %s is not the one that was assigned or qualified; no call was made", account.Provider)
		}
	}
	a.connected = &connection{upstream, account, key}
	return nil
}

type connection struct {
	upstream broker.Upstream
	account  Account
	key      string // its fingerprint
}

func accountChanged(format, provider string) error {
	return evidence.Refuse(evidence.AccountChanged,
		problem.Refused(format, provider).Hint("put the key back; or, if the change is meant, qualify and assign anew"))
}
