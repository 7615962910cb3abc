// Package inside is the half of each probe that looks from within the sandbox, and
// reports numbers and flags. Package probe judges them.
//
// It answers while the rest of the program has yet to be initialised, so it must
// keep to the imports that package early allows.
package inside

// TaskName is that of the sandbox's task that takes a Question.
const TaskName = "probes"
