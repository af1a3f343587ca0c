package policy

import (
	"slices"

	pb "forgegate/proto/forgegate/v1"
)

// Scope and tools are enforced here and not in Rego, because they bind before the forge is
// asked for any fact. The rules repos, tools and read_only only describe them to agents.

// InScope reports whether the caller may reach the repository.
func (r *Rules) InScope() bool {
	return r.inTokenScope() && r.all(func(ev *evaluator) bool {
		return ev.scope.matchRepo(r.repo) && (len(ev.limit) == 0 || ev.limit.matchRepo(r.repo))
	})
}

func (r *Rules) inTokenScope() bool {
	return len(r.caller.GetRepos()) == 0 || newGlobs(r.caller.GetRepos()).matchRepo(r.repo)
}

// ScopeViolations refuses a repository outside the caller's scope, under the name that the caller knows.
func (r *Rules) ScopeViolations(name string) []*pb.Violation {
	if r.repo.GetFullName() == "" || r.InScope() {
		return nil
	}
	fix := "Use one from list_repos, or ask a person to add it to `repos`."
	if !r.inTokenScope() {
		fix = "Use one from list_repos, or ask a person for a token that reaches it."
	}
	return []*pb.Violation{{Rule: "repos", Message: name + " is outside your scope", Fix: fix}}
}

// ToolViolations refuses an action that is not among the caller's tools, and a write to a forge if the gate or the token is read-only.
func (r *Rules) ToolViolations(action string, writes bool) (violations []*pb.Violation) {
	readOnly := func(what string) []*pb.Violation {
		return []*pb.Violation{{Rule: "read_only", Message: "this " + what + " is read-only", Fix: "Report the change to a person instead."}}
	}
	switch {
	case writes && r.evaluators[0].realm.source.ReadOnly:
		violations = readOnly("gate")
	case writes && r.caller.GetReadOnly():
		violations = readOnly("token")
	}
	if !r.all(func(ev *evaluator) bool { return slices.Contains(ev.settings.Tools, action) }) {
		violations = append(violations, &pb.Violation{
			Rule: "tools", Message: action + " is not among this caller's operations",
			Fix: "Leave this step to a person, or ask for the operation to be named in the `tools` setting.",
		})
	}
	return violations
}

// admit returns both kinds of violation for a recorded or hand-written input.
func (r *Rules) admit(input *pb.Input) []*pb.Violation {
	return append(r.ScopeViolations(r.repo.GetFullName()), r.ToolViolations(input.GetAction(), input.GetWrite() && input.GetMode() != Check)...)
}
