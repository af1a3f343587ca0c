package ops

import (
	"context"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/footer"
)

// These judge work that was made outside the gate as the write that would have made it.

var checkIssue = operation[*pb.CheckIssueRequest]{
	describe: func(req *pb.CheckIssueRequest) (Intent, error) {
		title, body, _ := strings.Cut(pasted(req), "\n")
		draft := Draft{Title: &title, Body: new(strings.TrimLeft(body, "\n")), Labels: req.GetLabels()}
		return Intent{Action: "create_issue", Draft: draft}, checkTitle(&title)
	},
	plan: func(ctx context.Context, w *facts.World, req *pb.CheckIssueRequest, d Draft) (*Write, error) {
		write := newWrite(d)
		write.Facts.Pasted = pasted(req)
		_, _, err := write.planLabels(ctx, w, d, nil, nil)
		return write, err
	},
}

func pasted(req *pb.CheckIssueRequest) string {
	return strings.Trim(strings.ReplaceAll(strings.TrimPrefix(req.GetDraft(), "\uFEFF"), "\r\n", "\n"), "\n")
}

var checkOpening = operation[*pb.CheckOpening]{
	describe: func(req *pb.CheckOpening) (Intent, error) {
		pull := req.GetPull()
		draft := Draft{Title: new(pull.GetTitle()), Body: new(footer.Strip(pull.GetBody())), Labels: pull.GetLabels()}
		return Intent{Action: ActionCreatePull, Branch: headBranch(pull), Draft: draft}, nil
	},
	plan: func(ctx context.Context, w *facts.World, req *pb.CheckOpening, d Draft) (*Write, error) {
		write := newWrite(d)
		if _, _, err := write.planLabels(ctx, w, d, nil, nil); err != nil {
			return nil, err
		}
		return write, write.lookAtHead(ctx, w, req.GetPull())
	},
}

var checkCommits = operation[*pb.CheckCommits]{
	describe: func(req *pb.CheckCommits) (Intent, error) {
		return Intent{Action: actionCommit, Branch: headBranch(req.GetPull())}, nil
	},
	plan: func(ctx context.Context, w *facts.World, req *pb.CheckCommits, d Draft) (*Write, error) {
		write, pull := newWrite(d), req.GetPull()
		view, err := w.View(ctx)
		if err != nil {
			return nil, err
		}
		if err := write.lookAtHead(ctx, w, pull); err != nil {
			return nil, err
		}
		if write.Content.Objects, err = view.Pull(ctx, pull.GetNumber(), pull.GetBase(), pull.GetHeadCommit()); err != nil {
			return nil, err
		}
		// A fork's branch is no branch of this repository, whatever it is called.
		if headBranch(pull) == pull.GetHead() {
			write.Facts.Branch.Change = "create"
		}
		return write, nil
	},
}

// headBranch drops the "owner:" of a fork.
func headBranch(pull *pb.PullRequest) string {
	return pull.GetHead()[strings.Index(pull.GetHead(), ":")+1:]
}

// lookAtHead presents a pull request's branch as the caller's own.
func (w *Write) lookAtHead(ctx context.Context, world *facts.World, pull *pb.PullRequest) error {
	w.Facts.Pull = &pb.PullFacts{Base: pull.GetBase(), HeadCommit: pull.GetHeadCommit()}
	return w.lookAtBranch(ctx, world, &pb.BranchFacts{Name: headBranch(pull), Own: true, SoleWriter: true})
}
