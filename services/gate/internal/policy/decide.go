package policy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	pb "forgegate/proto/forgegate/v1"
)

// amendmentKeys are the keys that an element of amend may have.
var amendmentKeys = []string{"label", "skip_label", "append", "group", "message", "fix"}

// Amendment is what the rules change about a write before it is planned.
type Amendment struct {
	// Labels are added, and SkipLabels are dropped from those asked for.
	Labels, SkipLabels []string
	// Append goes at the end of the body, or of the message of commit_files.
	Append string
	// Deny lists the amendments that conflict.
	Warn, Deny []*pb.Violation
}

// Decide returns every violation, hold and warning, in a stable order. An error must be taken as a refusal.
func (r *Rules) Decide(ctx context.Context, input *pb.Input) (*pb.Verdict, error) {
	findings, err := r.evaluate(ctx, deciding, input, nil)
	if err != nil {
		return nil, err
	}
	byKind, approved := map[string][]*pb.Violation{}, approvedPaths(input)
	final := slices.ContainsFunc(findings, func(f finding) bool { return f.kind == "deny" && !r.askable(f, input) })
	for _, f := range findings {
		violation, err := f.violation(input)
		if err != nil {
			return nil, err
		}
		kind, askable := f.kind, r.askable(f, input)
		switch {
		case (kind == "hold" || askable) && approved.cover(violation):
			kind = "approved"
		case askable && input.GetAsk() != "":
			kind, violation.Fix = "hold", "Wait for a person."
		case askable && !final: // Else asking would not help yet.
			violation.Fix = strings.TrimSpace(violation.GetFix() + " " + howToAsk(input))
		}
		byKind[kind] = append(byKind[kind], violation)
	}
	return &pb.Verdict{Deny: ordered(byKind["deny"]), Hold: ordered(byKind["hold"]), Warn: ordered(byKind["warn"]), Approved: ordered(byKind["approved"])}, nil
}

// fields reads an object of strings that has no key but the given ones.
func (f finding) fields(keys []string) (map[string]string, bool) {
	object, ok := f.value.(ast.Object)
	if !ok {
		return nil, false
	}
	fields := map[string]string{}
	for _, key := range keys {
		if term := object.Get(ast.InternedTerm(key)); term != nil {
			if text, ok := term.Value.(ast.String); ok {
				fields[key] = string(text)
			}
		}
	}
	return fields, len(fields) == object.Len()
}

func (f finding) malformed(want string) error {
	return fmt.Errorf("%s: %s of rule %s gave %.200s: it must give %s", f.place, f.kind, f.rule, f.value, want)
}

// change is one element of a rule's `amend`.
type change struct{ rule, verb, value, group string }

// Amends reports whether the settings leave any rule a chance to amend.
func (r *Rules) Amends() bool {
	return slices.ContainsFunc(r.evaluators, func(ev *evaluator) bool { return len(ev.outputs[amending]) > 0 })
}

// Amend returns what the rules add to a write, given the labels that were asked for.
func (r *Rules) Amend(ctx context.Context, input *pb.Input) (Amendment, error) {
	findings, err := r.evaluate(ctx, amending, input, nil)
	if err != nil {
		return Amendment{}, err
	}
	var amendment Amendment
	var changes []change
	values := map[string][]string{}
	for _, f := range findings {
		fields, ok := f.fields(amendmentKeys)
		verbs := slices.DeleteFunc([]string{"label", "skip_label", "append"}, func(verb string) bool { return fields[verb] == "" })
		if !ok || len(verbs) != 1 {
			return Amendment{}, f.malformed(`one of {"label": "..."}, {"skip_label": "..."} and {"append": "..."}`)
		}
		c := change{f.rule, verbs[0], fields[verbs[0]], fields["group"]}
		for _, earlier := range changes {
			if c.conflicts(earlier) {
				amendment.Deny = append(amendment.Deny, &pb.Violation{
					Rule:    c.rule,
					Message: fmt.Sprintf("its amendment (%s %q) conflicts with that of rule %s (%s %q)", c.verb, c.value, earlier.rule, earlier.verb, earlier.value),
					Fix:     "Ask whoever keeps the policy to make the two agree.",
				})
			}
		}
		changes = append(changes, c)
		if !slices.ContainsFunc(values[c.verb], c.hasValue) {
			values[c.verb] = append(values[c.verb], c.value)
		}
		if fields["message"] != "" {
			amendment.Warn = append(amendment.Warn, &pb.Violation{Rule: f.rule, Message: fields["message"], Fix: fields["fix"]})
		}
	}
	amendment.Labels, amendment.SkipLabels, amendment.Append = values["label"], values["skip_label"], strings.Join(values["append"], "\n\n")
	amendment.Warn, amendment.Deny = ordered(amendment.Warn), ordered(amendment.Deny)
	return amendment, nil
}

func (c change) hasValue(value string) bool { return strings.EqualFold(c.value, value) }

// conflicts reports two values for one group, or a label that is both added and skipped.
func (c change) conflicts(other change) bool {
	if c.hasValue(other.value) {
		return c.verb != other.verb && c.verb != "append" && other.verb != "append"
	}
	return c.group != "" && c.group == other.group
}
