package policy

import (
	"math"
	"slices"
	"time"
)

// These settings say which facts the gate looks up. What follows from the facts is up to the rules.

func (r *Rules) some(agrees func(*evaluator) bool) bool {
	return slices.ContainsFunc(r.evaluators, agrees)
}

// IsKeyFile reports whether a path is among `files.keys`.
func (r *Rules) IsKeyFile(path string) bool {
	return r.some(func(ev *evaluator) bool { return ev.keys.match(path) })
}

// IsCI reports whether a path is among `files.ci`.
func (r *Rules) IsCI(path string) bool {
	return r.some(func(ev *evaluator) bool { return ev.ci.match(path) })
}

// IsInstructions reports whether a path is among `files.instructions`.
func (r *Rules) IsInstructions(path string) bool {
	return r.some(func(ev *evaluator) bool { return ev.instructions.match(path) })
}

// IsDenied reports whether a branch is among `branches.deny` in the root's settings, so that only people write to it.
func (r *Rules) IsDenied(branch string) bool { return r.evaluators[0].deniedBranches.match(branch) }

// WithoutVersionPins returns what counts of a CI file: its text less `files.version_pins`, under the root's settings and the team's.
func (r *Rules) WithoutVersionPins(content []byte) (rest []byte) {
	for _, ev := range r.evaluators {
		rest = append(rest, ev.versionPins().ReplaceAll(content, []byte("${1}${2}"))...)
	}
	return rest
}

// FlowWindow returns for how long a private read counts.
func (r *Rules) FlowWindow() (longest time.Duration) {
	for _, ev := range r.evaluators {
		longest = max(longest, time.Duration(ev.settings.Flow.Hours)*time.Hour)
	}
	return longest
}

// CloseLimit returns how many of others' issues the caller may close in an hour without a person.
func (r *Rules) CloseLimit() int {
	limit := math.MaxInt
	for _, ev := range r.evaluators {
		limit = min(limit, ev.settings.Budgets.CloseOthersPerHour)
	}
	return limit
}
