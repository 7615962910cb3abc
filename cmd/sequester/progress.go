package main

import (
	"fmt"
	"os"
	"sync"

	"github.com/sequester/sequester/internal/safetext"
	"github.com/sequester/sequester/orchestrator"
)

// progress keeps one line of status on a terminal, and is silent elsewhere.
type progress struct {
	mu      sync.Mutex
	enabled bool
}

const eraseLine = "\r\x1b[K"

func newProgress() *progress { return &progress{enabled: isTerminal(os.Stderr)} }

func (p *progress) show(step string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.enabled {
		fmt.Fprint(os.Stderr, eraseLine, safetext.Clip(safetext.Line(step), 70))
	}
}

func (p *progress) waiting() {
	p.show("")
	printWaiting()
}

// showJob keeps a job's step in the status line, or where there is none, notes each new one.
func (p *progress) showJob() func(orchestrator.Job) error {
	var last string
	return func(job orchestrator.Job) error {
		step := jobStep(job)
		if p.show(step); !p.enabled && step != last && !job.State.Final() {
			printNote(cell(step))
		}
		last = step
		return nil
	}
}
