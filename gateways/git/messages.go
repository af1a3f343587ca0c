package git

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "forgegate/proto/forgegate/v1"
)

// outcomes returns what git prints of a push, and for each ref that is not updated, why.
func outcomes(commands []*pb.PushCommand, answer *pb.PushResponse, err error) (message string, reasons map[string]string) {
	message, reason := outcome(nil, err)
	reasons = map[string]string{}
	for _, command := range commands {
		reasons[command.GetRef()] = reason
	}
	for _, branch := range answer.GetBranches() {
		var text string
		if text, reasons[branch.GetRef()] = outcome(branch.GetResult(), failureOf(branch)); text != "" && len(commands) > 1 {
			message += "== " + oneLine(strings.TrimPrefix(branch.GetRef(), "refs/heads/")) + "\n"
		}
		message += text
	}
	return message, reasons
}

// failureOf returns the error that a push of that branch alone would have had.
func failureOf(branch *pb.BranchResult) error {
	switch {
	case branch.GetRefusal() != nil:
		refused, _ := status.New(codes.PermissionDenied, "").WithDetails(branch.GetRefusal()) // It fails only for the code OK.
		return refused.Err()
	case branch.GetResult() == nil:
		return status.Error(codes.Unknown, branch.GetError())
	}
	return nil
}

func outcome(result *pb.WriteResult, err error) (message, reason string) {
	switch {
	case status.Code(err) == codes.PermissionDenied:
		return explain(err), "refused by forgegate"
	case err != nil:
		return explain(err), "failed at forgegate: see the message above"
	}
	var out strings.Builder
	if result.GetStatus() == "held" {
		reason = "held for approval: " + oneLine(result.GetApprovalUrl())
		if len(result.GetHolds()) == 0 {
			fmt.Fprintf(&out, "forgegate: %s\n", oneLine(result.GetNote()))
		} else {
			out.WriteString("forgegate: nothing is pushed yet. A person must approve this push, and it lands when they do.\n" + list(result.GetHolds()))
		}
		fmt.Fprintf(&out, "Approval %s: %s\n", oneLine(result.GetApprovalId()), oneLine(result.GetApprovalUrl()))
	} else if result.GetNote() != "" {
		fmt.Fprintf(&out, "forgegate: %s\n", oneLine(result.GetNote()))
	}
	for _, warning := range result.GetWarnings() {
		fmt.Fprintf(&out, "warning: %s\n", oneLine(warning))
	}
	return out.String(), reason
}

// explain words an error for a terminal, a refusal with each violation and its fix.
func explain(err error) string {
	s := status.Convert(err)
	for _, detail := range s.Details() {
		if refusal, ok := detail.(*pb.Refusal); ok && len(refusal.GetViolations()) > 0 {
			return "forgegate: refused, and nothing was done.\n" + list(refusal.GetViolations())
		}
	}
	lines := slices.Collect(strings.Lines(s.Message()))
	for i, line := range lines {
		lines[i] = oneLine(strings.TrimSuffix(line, "\n"))
	}
	return "forgegate: " + strings.Join(lines, "\n") + "\n"
}

func list(violations []*pb.Violation) string {
	var out strings.Builder
	for _, v := range violations {
		fmt.Fprintf(&out, "- %s: %s\n", oneLine(v.GetRule()), oneLine(v.GetMessage()))
		if v.GetFix() != "" {
			fmt.Fprintf(&out, "  Fix: %s\n", oneLine(v.GetFix()))
		}
	}
	return out.String()
}

// oneLine spells out the characters that would move a terminal's cursor or reorder its text.
// Messages quote paths and commit messages, and git prints them as they come.
func oneLine(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
