package policy

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "forgegate/proto/forgegate/v1"
)

// Rules is the policy for one caller in one repository.
type Rules struct {
	caller *pb.Caller
	repo   *pb.RepoFacts
	// evaluators has the root's evaluator, and the team's if it has a folder. Each must agree, so a team cannot loosen the root.
	evaluators []*evaluator
}

func (r *Rules) all(agrees func(*evaluator) bool) bool {
	return !slices.ContainsFunc(r.evaluators, func(ev *evaluator) bool { return !agrees(ev) })
}

// Tools returns the operations that the caller is shown: without a repository, those that some repository allows.
func (r *Rules) Tools() []string {
	tools := slices.Clone(actions())
	for _, ev := range r.evaluators {
		allowed := ev.settings.Tools
		for _, override := range ev.realm.layers {
			if r.repo.GetFullName() == "" && override.when != nil && override.values["tools"] != nil {
				there := ev.realm.evaluatorWhere(r.caller, func(l *layer) bool { return l == override })
				allowed = slices.Concat(allowed, there.settings.Tools)
			}
		}
		tools = slices.DeleteFunc(tools, func(action string) bool {
			return !slices.Contains(allowed, action) || (ev.realm.source.ReadOnly || r.caller.GetReadOnly()) && writes()[action]
		})
	}
	return tools
}

// Budget returns the writes that the caller may make in an hour, in all and of one operation. -1 is no limit.
func (r *Rules) Budget(action string) (total, forAction int) {
	total, forAction = -1, -1
	for _, ev := range r.evaluators {
		total = tighter(total, ev.settings.Budgets.WritesPerHour)
		if limit, ok := ev.settings.Budgets.PerOperation[action]; ok {
			forAction = tighter(forAction, limit)
		}
	}
	return total, forAction
}

// AuditRates returns the kilobytes a minute that the caller's reads and refusals may add to the audit log. -1 is no limit.
func (r *Rules) AuditRates() (reads, refusals int) {
	reads, refusals = -1, -1
	for _, ev := range r.evaluators {
		reads, refusals = tighter(reads, ev.settings.Budgets.AuditReads), tighter(refusals, ev.settings.Budgets.AuditRefusals)
	}
	return reads, refusals
}

func tighter(a, b int) int {
	if a < 0 || b < 0 {
		return max(a, b)
	}
	return min(a, b)
}

// MayApprove reports whether someone may decide on this caller's held writes and handoffs.
// An administrator always may, and an agent never.
func (r *Rules) MayApprove(person *pb.Caller) bool {
	if person.GetKind() != "person" {
		return person.GetKind() == "admin"
	}
	return r.all(func(ev *evaluator) bool {
		people, teams := ev.settings.Approvals.People, ev.settings.Approvals.Teams
		if len(people)+len(teams) == 0 {
			return person.GetTeam() == "" || strings.EqualFold(person.GetTeam(), r.caller.GetTeam())
		}
		return newGlobs(people).match(person.GetName()) || person.GetTeam() != "" && newGlobs(teams).match(person.GetTeam())
	})
}

// HoldFor returns how long a held write waits for a person.
func (r *Rules) HoldFor() time.Duration {
	shortest := time.Duration(math.MaxInt64)
	for _, ev := range r.evaluators {
		shortest = min(shortest, time.Duration(ev.settings.Approvals.ExpireHours)*time.Hour)
	}
	return shortest
}

// Patterns returns the `files.patterns`. A name comes twice where a team gives it another expression.
func (r *Rules) Patterns() []Pattern {
	var patterns []Pattern
	for _, ev := range r.evaluators {
		for _, next := range ev.patterns {
			same := func(p Pattern) bool { return p.Name == next.Name && p.Regexp.String() == next.Regexp.String() }
			if !slices.ContainsFunc(patterns, same) {
				patterns = append(patterns, next)
			}
		}
	}
	return patterns
}

// BranchIssue returns the issue that a branch's name refers to, or 0.
func (r *Rules) BranchIssue(branch string) int32 {
	for _, ev := range r.evaluators {
		if number := ev.branchIssue(branch); number != 0 {
			return number
		}
	}
	return 0
}

// branchIssue also reads a number with the wrong padding, so that the rule can name the right branch.
func (ev *evaluator) branchIssue(branch string) int32 {
	prefix := ev.settings.Branches.IssuePrefix
	digits, found := strings.CutPrefix(fold(branch), fold(prefix))
	number, err := strconv.ParseUint(digits, 10, 31)
	if prefix == "" || !found || err != nil {
		return 0
	}
	return int32(number)
}
