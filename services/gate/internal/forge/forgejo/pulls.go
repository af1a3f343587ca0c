package forgejo

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

// draftPrefixes are the default WORK_IN_PROGRESS_PREFIXES, which the forge matches in any letter case.
var draftPrefixes = regexp.MustCompile(`^(?i:(WIP:|\[WIP\]) *)+`)

func (*backEnd) SplitDraft(title string) (prefix, plain string) {
	prefix = draftPrefixes.FindString(title)
	return prefix, title[len(prefix):]
}

// HeadBranch reads the label, since the ref turns into refs/pull/N/head once the branch is deleted.
func (*backEnd) HeadBranch(p *rest.Pull) string { return cmp.Or(p.Head.Label, p.Head.Ref) }

// OpenPull does not ask /pulls/{base}/{head}, which may give a closed one in place of the open one.
func (f *backEnd) OpenPull(ctx context.Context, r forge.Repo, head, base string) (*pb.PullRequest, error) {
	numbers, err := f.pullsFrom(ctx, r, head)
	if err != nil {
		return nil, err
	}
	for _, number := range numbers {
		found, err := f.Pull(ctx, r, number)
		if err != nil || found.GetState() == "open" && found.GetBase() == base {
			return found, err
		}
	}
	return nil, nil
}

func (f *backEnd) Discussion(ctx context.Context, r forge.Repo, number int32) ([]*pb.Review, []*pb.Thread, error) {
	reviews, err := f.SubmittedReviews(ctx, r, number)
	if err != nil {
		return nil, nil, err
	}
	comments, err := f.commentsOf(ctx, r, number, reviews)
	if err != nil {
		return nil, nil, err
	}
	var open []*pb.Thread
	for _, t := range threadsByLine(comments) {
		if t[0].Resolver == nil {
			open = append(open, f.ThreadProto(ctx, r, t, cmp.Or(t[0].Position, t[0].OldPosition)))
		}
	}
	protos := f.ReviewProtos(ctx, r, reviews)
	for i, v := range protos {
		// An account that can only read can be assigned too, so being trusted is not enough to approve.
		// A review stays official after its author has lost write access.
		if official := reviews[i].Official; v.GetState() == "approved" {
			v.Comment.Untrusted = v.GetComment().GetUntrusted() || !official
		} else if official {
			v.Comment.Untrusted = false
		}
	}
	if slices.ContainsFunc(protos, func(v *pb.Review) bool { return v.GetState() == "changes_requested" && v.GetComment().GetUntrusted() }) {
		// A passing failure must not make a writer's request for changes look like an outsider's, which stops no merge.
		if _, err := f.writersOf(ctx, r); err != nil && !transport.IsClientError(err) {
			return nil, nil, cmp.Or(ctx.Err(), err)
		}
	}
	return protos, open, nil
}

// threadsByLine groups comments as the forge's page of changed files does. The forge itself stores no threads.
func threadsByLine(comments []rest.LineComment) []rest.Thread {
	type place struct {
		path          string
		line, oldLine int32
	}
	return rest.GroupThreads(comments, func(c *rest.LineComment) place { return place{c.Path, c.Position, c.OldPosition} })
}

func (f *backEnd) LineComments(ctx context.Context, r forge.Repo, number int32) ([]rest.LineComment, error) {
	reviews, err := f.SubmittedReviews(ctx, r, number)
	if err != nil {
		return nil, err
	}
	return f.commentsOf(ctx, r, number, reviews)
}

func (f *backEnd) commentsOf(ctx context.Context, r forge.Repo, number int32, reviews []rest.Review) ([]rest.LineComment, error) {
	lists := make([][]rest.LineComment, len(reviews))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i, v := range reviews {
		if v.CommentCount > 0 {
			group.Go(func() error {
				return f.Call(ctx, rest.PullRequest(r, number, "/reviews/"+fmt.Sprint(v.ID)+"/comments"), &lists[i])
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	comments := slices.Concat(lists...)
	slices.SortFunc(comments, func(a, b rest.LineComment) int { return cmp.Compare(a.ID, b.ID) })
	return comments, nil
}
