package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/names"
)

var reviewPullRequest = operation[*pb.ReviewPullRequestRequest]{
	describe: func(req *pb.ReviewPullRequestRequest) (Intent, error) {
		intent := Intent{Action: "review_pull_request", Creates: true, Draft: Draft{Body: &req.Body}}
		if req.GetEvent() != "approve" && req.GetBody() == "" && len(req.GetComments()) == 0 {
			return intent, fault.Invalid("a review needs a body or comments")
		}
		return intent, nil
	},
	plan: planReview,
	step: step[*pb.NewReview]{apply: viaAPI(forge.Writer.Review), find: byMarker(forge.Finder.FindReview)},
}

func planReview(ctx context.Context, w *facts.World, req *pb.ReviewPullRequestRequest, d Draft) (*Write, error) {
	write, number, event := newWrite(d), req.GetPullNumber(), cmp.Or(req.GetEvent(), "comment")
	pull, err := write.lookAtPull(ctx, w, number)
	if err != nil {
		return nil, err
	}
	if err := checkInDiff(ctx, w, pull, req.GetComments()); err != nil {
		return nil, err
	}
	review := &pb.NewReview{Number: number, Commit: pull.GetHeadCommit(), Event: event, Body: sign(w, *d.Body)}
	for _, comment := range req.GetComments() {
		review.Comments = append(review.Comments, &pb.InlineComment{Path: comment.GetPath(), Line: comment.GetLine(), Body: sign(w, comment.GetBody())})
		write.Content.Texts = append(write.Content.Texts, comment.GetBody())
	}
	write.Facts.Pull.Review = event
	// Any review answers a request for one, which a merge may wait for.
	if event == "comment" && len(pull.GetReviewers()) > 0 {
		if write.Facts.Pull.AutoMerge, err = w.Forge.WillMerge(ctx, w.Repo, number); err != nil {
			return nil, err
		}
	}
	write.Summary = fmt.Sprintf("Review #%d (%s)", number, strings.ReplaceAll(event, "_", " "))
	write.Plan = &pb.Plan{Change: &pb.Plan_NewReview{NewReview: review}}
	return write, nil
}

// checkInDiff refuses a comment that the forge would reject halfway through the review, or hide.
func checkInDiff(ctx context.Context, w *facts.World, pull *pb.PullRequest, comments []*pb.InlineComment) error {
	if len(comments) == 0 {
		return nil
	}
	view, err := w.View(ctx)
	if err != nil {
		return err
	}
	hunks, err := view.DiffLines(ctx, pull.GetNumber(), pull.GetBase(), pull.GetHeadCommit())
	if err != nil {
		return err
	}
	for _, comment := range comments {
		ranges, line := hunks[comment.GetPath()], comment.GetLine()
		if len(ranges) == 0 {
			return names.Unknown("file with new lines in the diff named", comment.GetPath(), slices.Sorted(maps.Keys(hunks)))
		}
		if !slices.ContainsFunc(ranges, func(r [2]int32) bool { return r[0] <= line && line <= r[1] }) {
			valid := names.Of(ranges, func(r [2]int32) string { return fmt.Sprintf("%d-%d", r[0], r[1]) })
			return fault.Invalid("line %d of %s is outside the diff: comment on lines %s", line, comment.GetPath(), strings.Join(valid, ", "))
		}
	}
	return nil
}
