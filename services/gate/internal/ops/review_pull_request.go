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
	"forgegate/services/gate/internal/footer"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/prose"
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
	if event == "request_changes" {
		if own, err := isAccountsOwn(ctx, w, pull); err != nil {
			return nil, err
		} else if own {
			review.Event, review.Body = "comment", sign(w, prose.Paragraphs(changesRequested, *d.Body))
			write.warn("The forge lets no account request changes on its own pull request, so this is a comment that says so. It blocks no merge.")
		}
	}
	for _, comment := range req.GetComments() {
		signed := &pb.InlineComment{Path: comment.GetPath(), Line: comment.GetLine(), Side: comment.GetSide(), Body: sign(w, comment.GetBody())}
		if comment.GetStartLine() != comment.GetLine() {
			signed.StartLine = comment.GetStartLine()
		}
		review.Comments = append(review.Comments, signed)
		write.Content.Texts = append(write.Content.Texts, comment.GetBody())
	}
	write.Facts.Pull.Review = event
	// Any review answers a request for one, which a merge may wait for.
	if review.GetEvent() == "comment" && len(pull.GetReviewers()) > 0 {
		if write.Facts.Pull.AutoMerge, err = w.Forge.WillMerge(ctx, w.Repo, number); err != nil {
			return nil, err
		}
	}
	write.Summary = fmt.Sprintf("Review #%d (%s)", number, strings.ReplaceAll(event, "_", " "))
	write.Plan = &pb.Plan{Change: &pb.Plan_NewReview{NewReview: review}}
	return write, nil
}

const changesRequested = "**Changes requested.** This review is a comment, because its account also opened the pull request."

// isAccountsOwn reports whether the account that the caller writes as opened a pull request. If the forge
// does not say which that is, it is the one that the gate opens pull requests with.
func isAccountsOwn(ctx context.Context, w *facts.World, pull *pb.PullRequest) (bool, error) {
	login, err := w.Login(ctx)
	if login == "" {
		return footer.Signed(pull.GetBody()) && !pull.GetUntrusted(), err
	}
	return strings.EqualFold(login, pull.GetAuthor()), nil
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
	hunks, err := view.Hunks(ctx, pull)
	for _, comment := range comments {
		err = cmp.Or(err, checkInHunk(comment, hunks))
	}
	return err
}

func checkInHunk(comment *pb.InlineComment, hunks map[string][]gitcache.Hunk) error {
	path, side, last := comment.GetPath(), cmp.Or(comment.GetSide(), forge.NewSide), comment.GetLine()
	first := cmp.Or(comment.GetStartLine(), last)
	switch {
	case hunks[path] == nil:
		return names.Unknown("file with changed lines in the diff named", path, slices.Sorted(maps.Keys(hunks)))
	case first > last:
		return fault.Invalid("start_line %d of %s comes after line %d, which ends the range", first, path, last)
	}
	var valid []string
	for _, hunk := range hunks[path] {
		lines := hunk.New
		if side == forge.OldSide {
			lines = hunk.Old
		}
		if lines.First <= first && last <= lines.Last() {
			return nil
		}
		if lines.Count > 0 {
			valid = append(valid, fmt.Sprintf("%d-%d", lines.First, lines.Last()))
		}
	}
	switch {
	case valid == nil:
		return fault.Invalid("%s has no %s lines in the diff: comment on the other side", path, side)
	case first < last:
		return fault.Invalid("%s lines %d-%d of %s are not in one part of the diff: comment within lines %s", side, first, last, path, strings.Join(valid, ", "))
	}
	return fault.Invalid("%s line %d of %s is outside the diff: comment on lines %s", side, last, path, strings.Join(valid, ", "))
}
