package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/footer"
	"forgegate/services/gate/internal/forge"
)

var mergePullRequest = operation[*pb.MergePullRequestRequest]{
	describe: func(*pb.MergePullRequestRequest) (Intent, error) { return Intent{Action: "merge_pull_request"}, nil },
	plan:     planMerge,
	step:     step[*pb.Merge]{apply: viaAPI(forge.Writer.Merge), find: findMerge},
}

func planMerge(ctx context.Context, w *facts.World, req *pb.MergePullRequestRequest, d Draft) (*Write, error) {
	write, number, method := newWrite(d), req.GetPullNumber(), cmp.Or(req.GetMethod(), "merge")
	pull, err := write.lookAtPull(ctx, w, number)
	switch {
	case err != nil:
		return nil, err
	case req.GetHeadCommit() != "" && req.GetHeadCommit() != pull.GetHeadCommit():
		return nil, fault.Conflict("the head of #%d is %s, not %.64s: read it again before you merge", number, pull.GetHeadCommit(), req.GetHeadCommit())
	case pull.GetState() == "merged":
		write.Unchanged = merged(pull)
		write.Unchanged.Note = "It is merged already."
	case pull.GetState() != "open":
		return nil, fault.Conflict("#%d is closed: reopen it first", number)
	}
	if err := write.lookAtMergeability(ctx, w, pull); err != nil {
		return nil, err
	}
	write.Facts.Pull.MergeMethod, write.Facts.Draft = method, pull.GetDraft()
	write.Content.Closes = pull.GetTitle() + "\n\n" + pull.GetBody()
	write.Replaced = &pb.FormerState{State: &pull.State}
	write.Summary = fmt.Sprintf("Merge #%d at %.10s into %s (%s)", number, pull.GetHeadCommit(), pull.GetBase(), method)
	write.Plan = &pb.Plan{Change: &pb.Plan_Merge{Merge: &pb.Merge{Number: number, HeadCommit: pull.GetHeadCommit(), Base: pull.GetBase(), Method: method}}}
	return write, nil
}

func (w *Write) lookAtMergeability(ctx context.Context, world *facts.World, pull *pb.PullRequest) error {
	found := w.Facts.GetPull()
	checks, err := world.Forge.Checks(ctx, world.Repo, forge.CheckQuery{Commit: pull.GetHeadCommit(), Pull: pull.GetNumber()})
	if err != nil {
		return err
	}
	for _, check := range checks {
		found.Checks = append(found.Checks, &pb.CheckFacts{Name: check.GetName(), State: check.GetState()})
	}
	return w.lookAtReviews(ctx, world, pull)
}

func (w *Write) lookAtReviews(ctx context.Context, world *facts.World, pull *pb.PullRequest) error {
	found := w.Facts.GetPull()
	reviews, _, err := world.Forge.Discussion(ctx, world.Repo, pull.GetNumber())
	last := map[string]*pb.Review{}
	for _, review := range reviews {
		agentApproves := review.GetState() == "approved" && footer.Signed(review.GetComment().GetBody())
		if review.GetState() != "commented" && !review.GetComment().GetUntrusted() && !agentApproves {
			last[review.GetComment().GetAuthor()] = review
		}
	}
	for _, login := range slices.Sorted(maps.Keys(last)) {
		switch review := last[login]; {
		case review.GetState() == "approved" && review.GetCommit() == pull.GetHeadCommit():
			found.ApprovedBy = append(found.ApprovedBy, login)
		case review.GetState() == "changes_requested":
			found.ChangesRequestedBy = append(found.ChangesRequestedBy, login)
		}
	}
	return err
}

func findMerge(ctx context.Context, w *facts.World, merge *pb.Merge, _ forge.Marker) (*pb.WriteResult, error) {
	pull, err := w.Forge.Pull(ctx, w.Repo, merge.GetNumber())
	if err != nil || pull.GetState() != "merged" {
		return nil, err
	}
	return merged(pull), nil
}

func merged(pull *pb.PullRequest) *pb.WriteResult {
	return &pb.WriteResult{Number: pull.GetNumber(), Url: pull.GetUrl(), Commit: pull.GetMergeCommit()}
}
