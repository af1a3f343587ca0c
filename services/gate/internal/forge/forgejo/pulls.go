package forgejo

import (
	"cmp"
	"context"
	"regexp"
	"slices"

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

// Conflicts are never known: the forge also calls a pull request unmergeable while it is checking, and if it is a draft.
func (*backEnd) Conflicts(p *rest.Pull) (has, unknown bool) {
	return false, p.Mergeable != nil && !*p.Mergeable
}

// Pull leaves out those who have answered or only commented, whom the forge lists as requested reviewers.
func (f *backEnd) Pull(ctx context.Context, r forge.Repo, number int32) (*pb.PullRequest, error) {
	found, err := f.ReadPull(ctx, r, number)
	if err != nil {
		return nil, err
	}
	if len(found.Reviewers) > 0 {
		reviews, err := transport.ListAll[rest.Review](ctx, f.Client, rest.PullRequest(r, number, "/reviews"))
		if err != nil {
			return nil, err
		}
		// A request is a review too. It is open until a later one approves or asks for changes.
		slices.SortFunc(reviews, func(a, b rest.Review) int { return cmp.Compare(a.ID, b.ID) })
		awaited := map[rest.User]bool{}
		for _, v := range reviews {
			if v.State != "COMMENT" && v.State != "PENDING" {
				awaited[v.User] = v.State == "REQUEST_REVIEW"
			}
		}
		found.Reviewers = slices.DeleteFunc(found.Reviewers, func(user rest.User) bool { return !awaited[user] })
	}
	return f.PullProto(found), nil
}

// Pulls finds the open ones from a head in the index. The forge cannot filter by head, and /pulls/{base}/{head} may give a closed one.
func (f *backEnd) Pulls(ctx context.Context, r forge.Repo, filter forge.PullFilter, page int) (forge.Page[*pb.PullRequest], error) {
	if filter.Head == "" || cmp.Or(filter.State, "open") != "open" {
		found, err := transport.ListPage[rest.Pull](ctx, f.Client, rest.PullsRequest(r, filter.State).WithQuery("base_branch", filter.Base), page)
		return f.PullPage(ctx, r, found, filter), err
	}
	numbers, err := f.pullsFrom(ctx, r, filter.Head)
	pulls := make([]rest.Pull, len(numbers))
	for i, number := range numbers {
		if err == nil {
			err = f.Call(ctx, rest.PullRequest(r, number, ""), &pulls[len(pulls)-1-i])
		}
	}
	return f.PullPage(ctx, r, transport.Paginate(pulls, page), filter), err
}

func (f *backEnd) Discussion(ctx context.Context, r forge.Repo, number int32) ([]*pb.Review, []*pb.Thread, error) {
	reviews, err := f.SubmittedReviews(ctx, r, number)
	if err != nil {
		return nil, nil, err
	}
	open, err := f.openThreads(ctx, r, number, reviews)
	if err != nil {
		return nil, nil, err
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
