package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/jet"
)

const (
	minLease, maxLease = time.Second, 10 * time.Minute
	maxSlots           = 10_000
	maxReplicas        = 5
)

// Workers is how a daemon and its workers find and know one another. None of it is part
// of a policy.
type Workers struct {
	// Path is where the config is, or would be.
	Path string
	// Queue has the NATS servers, and is empty if there are no workers. CA is a path.
	Queue []string
	CA    string

	// Keys gives each of a daemon's workers its public key, by name.
	Keys map[string]string
	// Lease is how long a silent worker keeps a job, and Wait how long a job waits for one.
	Lease, Wait time.Duration
	Replicas    int
	// Concurrency is serve.concurrency, with the default that suits workers.
	Concurrency int

	// Daemon is the public key of a worker's daemon, and Slots the jobs that it runs at once.
	Daemon string
	Slots  int
}

type workersSection struct {
	Queue    string             `key:"queue"`
	CA       string             `key:"ca"`
	Keys     map[keyword]string `key:"keys"`
	Lease    duration           `key:"lease"`
	Wait     duration           `key:"wait"`
	Replicas count              `key:"replicas"`
	Daemon   string             `key:"daemon"`
	Slots    count              `key:"slots"`
}

// LoadWorkers reads the section `workers`. queue, if set, beats the config's.
func LoadWorkers(path, queue string) (*Workers, error) {
	f, err := read(path)
	if err != nil {
		return nil, err
	}
	w, err := f.workers()
	if err == nil && queue != "" {
		w.Queue, err = splitQueue(queue)
	}
	return w, err
}

func (f *file) workers() (w *Workers, err error) {
	given := f.Workers
	w = &Workers{
		Path: f.path, CA: f.optionalPath(given.CA), Keys: map[string]string{}, Replicas: int(given.Replicas),
		Lease: cmp.Or(time.Duration(given.Lease), 30*time.Second), Wait: cmp.Or(time.Duration(given.Wait), time.Hour),
		Concurrency: int(cmp.Or(f.Serve.Concurrency, 64)), Daemon: publicKey(given.Daemon), Slots: int(cmp.Or(given.Slots, 4)),
	}
	if given.Queue != "" {
		if w.Queue, err = splitQueue(given.Queue); err != nil {
			return nil, f.at("workers.queue", err)
		}
	}
	switch {
	case w.Lease < minLease || w.Lease > maxLease:
		return nil, f.at("workers.lease", problem.Input("workers.lease must be from %v to %v", minLease, maxLease))
	case w.Slots > maxSlots:
		return nil, f.at("workers.slots", problem.Input("workers.slots must be at most %d", maxSlots))
	case w.Replicas > maxReplicas:
		return nil, f.at("workers.replicas", problem.Input("workers.replicas must be at most %d", maxReplicas))
	}
	if err := jet.CheckKey(w.Daemon); err != nil && w.Daemon != "" {
		return nil, f.at("workers.daemon", err)
	}
	for _, name := range slices.Sorted(maps.Keys(given.Keys)) {
		if err := w.enrol(string(name), publicKey(given.Keys[name])); err != nil {
			return nil, f.at("workers.keys."+string(name), err)
		}
	}
	return w, nil
}

func (w *Workers) enrol(name, key string) error {
	if !isName(name) {
		return problem.Input("a worker's name is up to %d letters, digits, dots, dashes and underscores", maxNameBytes)
	}
	if err := jet.CheckKey(key); err != nil {
		return err
	}
	for other, taken := range w.Keys {
		if taken == key {
			return problem.Input("the workers %q and %q have the same key", other, name).Hint("run `sequester worker key` in each one's own state folder")
		}
	}
	w.Keys[name] = key
	return nil
}

func publicKey(written string) string { return strings.ToUpper(strings.TrimSpace(written)) }

func splitQueue(list string) (urls []string, err error) {
	for url := range strings.SplitSeq(list, ",") {
		url = strings.TrimSpace(url)
		if err := jet.CheckURL(url); err != nil {
			return nil, err
		}
		urls = append(urls, url)
	}
	return urls, nil
}
