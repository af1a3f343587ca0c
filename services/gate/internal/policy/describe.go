package policy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	pb "forgegate/proto/forgegate/v1"
)

// Describe writes the rules in force as a section for AGENTS.md, or, for the format
// "memory", as one paragraph. The text does not depend on the time.
func (r *Rules) Describe(format string) string {
	subject := "Rules"
	if agent := r.caller.GetAgent(); agent != "" {
		subject += " for " + agent
	}
	subject += " in " + cmp.Or(r.repo.GetFullName(), "our repositories")
	if format == "memory" {
		// A memory is for an agent outside the gate, so rules may leave out what concerns only calls to it.
		return subject + ": " + strings.ReplaceAll(strings.Join(r.sentences(&pb.Input{Via: "check", Mode: Check}), " "), "`", "") + "\n"
	}
	return "## " + subject + "\n\n- " + strings.Join(r.sentences(&pb.Input{Mode: Live}), "\n- ") + "\n"
}

// sentences returns what each rule's `describe` gives. A rule that has none, or whose
// `describe` fails, is told by its METADATA.
func (r *Rules) sentences(input *pb.Input) []string {
	input.Caller, input.Repo = r.caller, r.repo
	term := inputTerm(input)
	byRule := map[string][]string{}
	for _, ev := range r.evaluators {
		for _, rule := range ev.realm.program.rules {
			if !rule.describes {
				byRule[rule.name] = []string{rule.description}
			}
		}
		for _, o := range ev.outputs[describing] {
			findings, err := ev.evaluate(context.Background(), []*output{o}, term, input, nil)
			if err != nil {
				byRule[o.rule] = []string{ev.realm.program.rules[o.rule].description}
			}
			for _, f := range findings {
				if text, ok := f.value.(ast.String); ok {
					byRule[o.rule] = append(byRule[o.rule], string(text))
				}
			}
		}
	}
	var sentences []string
	if askable := r.askableRules(); len(askable) > 0 && input.GetMode() != Check {
		sentences = []string{"Where a refusal by one of these rules says so, give your reason as `ask`, and a person decides: " + strings.Join(askable, ", ") + "."}
	}
	for _, ofRule := range byRule {
		for _, sentence := range ofRule {
			sentences = append(sentences, strings.Join(strings.Fields(sentence), " "))
		}
	}
	slices.Sort(sentences)
	return slices.Compact(sentences)
}
