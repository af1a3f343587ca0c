package policy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	pb "forgegate/proto/forgegate/v1"
)

// This file has what a person can change about a verdict: a caller may ask one to overrule
// some refusals, and what one has approved is not held again.

// askable reports whether `ask` turns a finding into a hold.
func (r *Rules) askable(f finding, input *pb.Input) bool {
	return f.kind == "deny" && input.GetWrite() && input.GetMode() != Check && !f.final() && r.isAskable(f.rule)
}

// isAskable needs the root and the team to agree, if they have the rule.
func (r *Rules) isAskable(rule string) bool {
	return r.all(func(ev *evaluator) bool {
		return ev.realm.program.rules[rule] == nil || slices.Contains(ev.settings.Approvals.Askable, rule)
	})
}

func (r *Rules) askableRules() []string {
	listed := r.evaluators[len(r.evaluators)-1].settings.Approvals.Askable
	return slices.DeleteFunc(slices.Clone(listed), func(rule string) bool { return !r.isAskable(rule) })
}

func (f finding) final() bool {
	object, ok := f.value.(ast.Object)
	return ok && ast.InternedTerm(true).Equal(object.Get(ast.InternedTerm("final")))
}

func howToAsk(input *pb.Input) string {
	if input.GetVia() == "git" {
		return `If it is meant, ask a person: git push -o ask="your reason".`
	}
	return "If it is meant, ask a person: repeat the call with your reason as `ask`."
}

// checkAskable refuses a name in `approvals.askable` that is no rule.
func checkAskable(layers []*layer, p *program) error {
	for _, l := range layers {
		approvals, _ := l.values["approvals"].(map[string]any)
		for _, name := range stringsOf(approvals["askable"]) {
			if p.rules[name] == nil {
				return fmt.Errorf("%s: approvals.askable names %q, which is no rule: did you mean %q?",
					l.origin("approvals.askable"), name, nearest(name, slices.Sorted(maps.Keys(p.rules))))
			}
		}
	}
	return nil
}

// approvals has, for each path of a write, the rules under which a person has approved every change to it.
type approvals map[string][]string

func approvedPaths(input *pb.Input) approvals {
	if !slices.ContainsFunc(input.GetFiles(), func(file *pb.FileFacts) bool { return file.GetApprovedUnder() != nil }) {
		return nil
	}
	all := approvals{}
	for _, file := range input.GetFiles() {
		rules := slices.Clone(file.GetApprovedUnder())
		if earlier, seen := all[file.GetPath()]; seen {
			rules = slices.DeleteFunc(rules, func(rule string) bool { return !slices.Contains(earlier, rule) })
		}
		all[file.GetPath()] = rules
	}
	return all
}

func (a approvals) cover(v *pb.Violation) bool {
	paths := v.GetSubjects().GetPaths()
	return len(paths) > 0 && !slices.ContainsFunc(paths, func(path string) bool { return !slices.Contains(a[path], v.GetRule()) })
}
