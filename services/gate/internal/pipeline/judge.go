package pipeline

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/approval"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/ops"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/prose"
	"forgegate/services/gate/internal/store"
)

// judge amends what was asked, plans the exact change, and lets the policy decide.
// The write is nil if it could not be planned, and then the verdict refuses it.
func (p *Pipeline) judge(ctx context.Context, w *facts.World, j job) (*ops.Write, audit.Decision, error) {
	draft, amendment, err := p.amend(ctx, w, j.intent)
	if err == nil && w.Call.Approved == nil {
		// Any answer can tell of the repository: its labels, its milestones, whether an edit applies.
		err = p.Sources.Taint(ctx, w)
	}
	if err != nil {
		return nil, audit.Decision{}, err
	}
	write, err := j.op.Plan(ctx, w, j.request, draft)
	if err != nil {
		decision, err := p.judgeUnplanned(ctx, w, write, err)
		return nil, decision, err
	}
	decision, err := p.judgePlanned(ctx, w, j, write)
	if err == nil {
		err = warnOfHolds(ctx, w, j.intent.Branch, write, decision.Verdict)
	}
	if err != nil {
		write.Close()
		return nil, audit.Decision{}, err
	}
	verdict := decision.Verdict
	if j.intent.JudgeOnly {
		verdict.Deny = append(verdict.Deny, w.Rules.ToolViolations(w.Call.Action, false)...)
	}
	verdict.Deny, verdict.Warn = append(verdict.Deny, amendment.Deny...), append(verdict.Warn, amendment.Warn...)
	for _, warning := range write.Warnings {
		verdict.Warn = append(verdict.Warn, aboutRequest(w, warning))
	}
	return write, decision, nil
}

// judgePlanned inspects a write, and asks the policy about it and about the pull request that it amounts to, if any.
func (p *Pipeline) judgePlanned(ctx context.Context, w *facts.World, j job, write *ops.Write) (audit.Decision, error) {
	input, err := w.Inspect(ctx, write.Facts, write.Content)
	if err == nil && write.Content.Gained != nil {
		input.Gained, err = p.judgeGained(ctx, w, write)
	}
	if err != nil {
		return audit.Decision{}, err
	}
	input.Ask = w.Mask(j.intent.Ask)
	verdict := p.decide(ctx, w, input)
	if write.Opening != nil {
		opening, err := p.judgePlanned(ctx, w.Doing(ops.ActionCreatePull), j, write.Opening)
		if err != nil {
			return audit.Decision{}, err
		}
		more := opening.Verdict
		verdict.Deny, verdict.Hold, verdict.Warn = union(verdict.Deny, more.Deny), union(verdict.Hold, more.Hold), union(verdict.Warn, more.Warn)
	}
	return audit.Decision{Input: input, Verdict: verdict}, nil
}

func union(violations, more []*pb.Violation) []*pb.Violation {
	return append(violations, without(more, violations)...)
}

func without(violations, known []*pb.Violation) []*pb.Violation {
	return slices.DeleteFunc(violations, func(v *pb.Violation) bool {
		return slices.ContainsFunc(known, func(other *pb.Violation) bool { return proto.Equal(v, other) })
	})
}

// warnOfHolds tells the caller of its earlier writes to the branch that still wait, and of those whose place this one takes.
func warnOfHolds(ctx context.Context, w *facts.World, branch string, write *ops.Write, verdict *pb.Verdict) error {
	if w.Call.Approved != nil || write.Behind != nil {
		return nil
	}
	holds, err := w.OpenHolds(ctx, branch)
	var waiting []*pb.Approval
	for _, held := range holds {
		if write.Unchanged == nil && len(verdict.GetDeny()) == 0 && approval.Supersedes(write.Plan, len(verdict.GetHold()) > 0, held) {
			verdict.Warn = append(verdict.Warn, aboutRequest(w, "This takes the place of the earlier push that waited for approval "+held.GetId()+"."+followersEnd(verdict)))
		} else {
			waiting = append(waiting, held)
		}
	}
	if waiting != nil {
		verdict.Warn = append(verdict.Warn, aboutRequest(w, facts.NotLanded(branch, waiting)))
	}
	return err
}

func followersEnd(newer *pb.Verdict) string {
	if len(newer.GetHold()) > 0 {
		return ""
	}
	return " Whatever waited behind that has ended too."
}

// aboutRequest is a finding of the gate's own, and not of a rule.
func aboutRequest(w *facts.World, message string) *pb.Violation {
	return &pb.Violation{Rule: "request", Message: w.Mask(message)}
}

// amend lets the policy add labels and append text. It sees only what was asked.
func (p *Pipeline) amend(ctx context.Context, w *facts.World, intent ops.Intent) (ops.Draft, policy.Amendment, error) {
	draft, asked := intent.Draft, &pb.Input{Write: true, Labels: intent.Draft.Labels}
	var message string
	if draft.Title != nil {
		asked.Title, asked.Changes = *draft.Title, append(asked.Changes, "title")
	}
	if draft.Body != nil {
		asked.Body, asked.Changes = *draft.Body, append(asked.Changes, "body")
	}
	if draft.Message != nil {
		message = *draft.Message
		asked.Commits = []*pb.CommitFacts{{Message: message}}
	}
	if intent.Branch != "" {
		asked.Branch = &pb.BranchFacts{Name: intent.Branch}
	}
	if err := facts.CheckSize(asked.GetTitle(), asked.GetBody(), message); err != nil || !w.Rules.Amends() {
		return draft, policy.Amendment{}, err
	}
	amendment, err := w.Rules.Amend(ctx, w.InputWith(asked))
	if err != nil {
		amendment.Deny = p.policyFailed(ctx, w, err)
	}
	draft.Labels = slices.DeleteFunc(slices.Clone(draft.Labels), func(label string) bool { return slices.Contains(amendment.SkipLabels, label) })
	draft.RuleLabels = amendment.Labels
	draft.Body, draft.Message = appended(draft.Body, amendment.Append), appended(draft.Message, amendment.Append)
	return draft, amendment, nil
}

func appended(text *string, more string) *string {
	if text == nil || strings.HasSuffix(*text, more) {
		return text
	}
	return new(prose.Paragraphs(strings.TrimRight(*text, "\r\n"), more))
}

// judgeUnplanned handles a write to a branch that cannot be planned. If its branch is closed to the
// caller anyway, it reports both errors at once, to save the caller a retry.
func (p *Pipeline) judgeUnplanned(ctx context.Context, w *facts.World, partial *ops.Write, failure error) (audit.Decision, error) {
	if partial == nil || partial.Facts.GetBranch() == nil || !fault.IsCallers(failure) {
		return audit.Decision{}, failure
	}
	input, err := w.Inspect(ctx, partial.Facts, partial.Content)
	if err != nil {
		return audit.Decision{}, err
	}
	verdict := p.decide(ctx, w, input)
	if !slices.ContainsFunc(verdict.GetDeny(), func(v *pb.Violation) bool { return v.GetSubjects().GetBranch() != "" }) {
		return audit.Decision{}, failure
	}
	verdict.Deny = append(verdict.Deny, aboutRequest(w, failure.Error()))
	return audit.Decision{Input: input, Verdict: verdict}, nil
}

// decide asks the policy. If that fails, the answer is no.
func (p *Pipeline) decide(ctx context.Context, w *facts.World, input *pb.Input) *pb.Verdict {
	verdict, err := w.Rules.Decide(ctx, input)
	if err != nil {
		return &pb.Verdict{Deny: p.policyFailed(ctx, w, err)}
	}
	return verdict
}

func (p *Pipeline) policyFailed(ctx context.Context, w *facts.World, err error) []*pb.Violation {
	cause := w.Mask(err.Error())
	if ctx.Err() == nil {
		p.Audit.Failure(ctx, w, "the policy failed", cause)
	}
	return []*pb.Violation{{Rule: "policy", Message: "the policy could not decide: " + cause, Fix: "Tell the person who looks after the policy."}}
}

// decideAtOnce judges a call that cannot wait for a person, so that a hold refuses it.
func (p *Pipeline) decideAtOnce(ctx context.Context, w *facts.World, about *pb.Input) (audit.Decision, error) {
	decision := audit.Decision{Input: w.InputWith(about)}
	decision.Verdict = p.decide(ctx, w, decision.Input)
	if ResultOf(decision.Verdict) != store.Allowed {
		return decision, p.denyHolds(ctx, w, decision)
	}
	return decision, nil
}

// deny refuses a write. If the refusal shows the caller the whole of someone's edit, that counts as reading it.
func (p *Pipeline) deny(ctx context.Context, w *facts.World, decision audit.Decision) error {
	key, deny := decision.Input.GetTarget().GetUnseenEdit().GetKey(), decision.Verdict.GetDeny()
	at := slices.IndexFunc(deny, func(v *pb.Violation) bool { return key != "" && v.GetKey() == key })
	switch {
	case at < 0:
	case slices.ContainsFunc(fault.Brief(deny), func(shown *pb.Violation) bool { return shown.GetMessage() == deny[at].GetMessage() }):
		if err := p.Sources.NoteVersionsRead(ctx, w, strings.Fields(key)...); err != nil {
			return err
		}
	default:
		deny[at].Message = "someone has edited this since you wrote or read it, and its text is too long to show here"
		deny[at].Fix = "Read it with get_issue or get_pull_request, keep their changes in your new text, and send it again."
	}
	return p.Audit.Deny(ctx, w, decision)
}

func (p *Pipeline) denyHolds(ctx context.Context, w *facts.World, decision audit.Decision) error {
	decision.Verdict = &pb.Verdict{Deny: slices.Concat(decision.Verdict.GetDeny(), decision.Verdict.GetHold()), Warn: decision.Verdict.GetWarn()}
	return p.Audit.Deny(ctx, w, decision)
}

// ResultOf returns what a verdict comes to: refused, held or allowed.
func ResultOf(verdict *pb.Verdict) string {
	switch {
	case len(verdict.GetDeny()) > 0:
		return store.Refused
	case len(verdict.GetHold()) > 0:
		return store.Held
	}
	return store.Allowed
}

// warnings returns a verdict's warnings as sentences, in brief.
func warnings(verdict *pb.Verdict) []string {
	return names.Of(fault.Brief(verdict.GetWarn()), func(v *pb.Violation) string {
		return strings.TrimSpace(strings.TrimSuffix(v.GetMessage(), ".") + ". " + v.GetFix())
	})
}
