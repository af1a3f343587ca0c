package github

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

func (*backEnd) SplitDraft(title string) (prefix, plain string) { return "", title }

func (*backEnd) HeadBranch(p *rest.Pull) string { return p.Head.Ref }

// Conflicts are unknown while GitHub is working them out. A list says nothing of them.
func (*backEnd) Conflicts(p *rest.Pull) (has, unknown bool) {
	return p.Mergeable != nil && !*p.Mergeable, p.Mergeable == nil && p.MergeableState != ""
}

// Pull reads the head from the branch, because a pull request follows a push only after a while.
func (g *backEnd) Pull(ctx context.Context, r forge.Repo, number int32) (*pb.PullRequest, error) {
	found, err := g.ReadPull(ctx, r, number)
	if err != nil {
		return nil, err
	}
	pull := g.PullProto(found)
	if pull.GetState() != "open" || pull.GetHead() != found.Head.Ref {
		return pull, nil
	}
	var branch pointer
	err = g.Call(ctx, refRequest(r, "branch "+pull.GetHead(), "heads/"+pull.GetHead()), &branch)
	if err != nil && !transport.IsClientError(err) {
		return nil, err
	}
	if head := branch.Object.SHA; head != "" && head != pull.GetHeadCommit() {
		pull.HeadCommit, pull.HasConflicts, pull.ConflictsUnknown = head, false, true
	}
	return pull, nil
}

// pointer is a ref or an annotated tag.
type pointer struct {
	Object struct{ Type, SHA string }
}

func refRequest(r forge.Repo, what, name string) transport.Request {
	return transport.Get(r, what, "/git/ref/"+transport.Escape(name))
}

func (g *backEnd) pullsFrom(ctx context.Context, r forge.Repo, branch string) ([]rest.Pull, error) {
	pulls, err := transport.ListAll[rest.Pull](ctx, g.Client, rest.PullsRequest(r, "open").WithQuery("head", r.Owner+":"+branch))
	return slices.DeleteFunc(pulls, func(p rest.Pull) bool { return g.HeadName(&p) != branch }), err
}

func (g *backEnd) AutoMerges(ctx context.Context, r forge.Repo, branch string) (bool, error) {
	pulls, err := g.pullsFrom(ctx, r, branch)
	return slices.ContainsFunc(pulls, func(p rest.Pull) bool { return p.AutoMerge != nil }), err
}

// BlocksMerge never holds, since no dependency stops a merge on GitHub.
func (*backEnd) BlocksMerge(context.Context, forge.Repo, int32) (bool, error) { return false, nil }

func (g *backEnd) WillMerge(ctx context.Context, r forge.Repo, number int32) (bool, error) {
	var pull rest.Pull
	err := g.Call(ctx, rest.PullRequest(r, number, ""), &pull)
	return pull.AutoMerge != nil, err
}

func (g *backEnd) Pulls(ctx context.Context, r forge.Repo, filter forge.PullFilter, page int) (forge.Page[*pb.PullRequest], error) {
	head := filter.Head
	if head != "" && !strings.Contains(head, ":") {
		head = r.Owner + ":" + head // GitHub ignores one without its owner.
	}
	found, err := transport.ListPage[rest.Pull](ctx, g.Client, rest.PullsRequest(r, filter.State).WithQuery("head", head, "base", filter.Base), page)
	return g.PullPage(ctx, r, found, filter), err
}

func (g *backEnd) LineComments(ctx context.Context, r forge.Repo, number int32) ([]rest.LineComment, error) {
	return transport.ListAll[rest.LineComment](ctx, g.Client, rest.PullRequest(r, number, "/comments"))
}

func (g *backEnd) Discussion(ctx context.Context, r forge.Repo, number int32) ([]*pb.Review, []*pb.Thread, error) {
	reviews, err := g.reviewsWithTrust(ctx, r, number)
	if err != nil {
		return nil, nil, err
	}
	comments, err := g.LineComments(ctx, r, number)
	if err != nil || len(comments) == 0 {
		return reviews, nil, err
	}
	states, err := g.threadStates(ctx, r, number)
	if err != nil {
		return nil, nil, err
	}
	g.Vet(ctx, r, rest.TextsOf(comments)...)
	var open []*pb.Thread
	for _, t := range rest.GroupThreads(comments, func(c *rest.LineComment) int64 { return cmp.Or(c.InReplyTo, c.ID) }) {
		if !states[t.ID()].IsResolved {
			open = append(open, g.threadProto(t))
		}
	}
	return reviews, open, nil
}

func (g *backEnd) threadProto(t rest.Thread) *pb.Thread {
	thread, first := g.ThreadProto(t), t[0]
	thread.StartLine, thread.Line, thread.Commit = first.StartLine, first.Line, first.Commit
	if first.Line == 0 {
		thread.StartLine, thread.Line, thread.Commit = first.OriginalStartLine, first.OriginalLine, first.OriginalCommit
	}
	if first.Side == "LEFT" {
		thread.Side, thread.Commit = forge.OldSide, ""
	}
	// A range may start among removed lines and end among new ones.
	if first.StartSide != first.Side {
		thread.StartLine = 0
	}
	return thread
}

// reviewsWithTrust trusts an approval or a request for changes only from a user who has write access now:
// a collaborator may have read access alone. If GitHub does not tell the permission,
// an approval is untrusted and a request for changes is trusted.
func (g *backEnd) reviewsWithTrust(ctx context.Context, r forge.Repo, number int32) ([]*pb.Review, error) {
	submitted, err := g.SubmittedReviews(ctx, r, number)
	if err != nil {
		return nil, err
	}
	reviews, permissions := g.ReviewProtos(ctx, r, submitted), map[string]permission{}
	for _, v := range reviews {
		if v.GetState() == "commented" {
			continue
		}
		login := v.GetComment().GetAuthor()
		if _, asked := permissions[login]; !asked {
			if permissions[login], err = g.permission(ctx, collaborator{r, login}); err != nil {
				return nil, err
			}
		}
		has := permissions[login]
		v.Comment.Untrusted = !has.writes() && (has != "" || v.GetState() == "approved")
	}
	return reviews, nil
}

const threadsQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}`

type threadState struct {
	ID         string
	IsResolved bool
	Comments   transport.Connection[struct{ FullDatabaseID string }]
}

// threadStates returns a pull request's threads by the id of their first comment. Callers never
// name GitHub's own thread ids, which would reach any repository.
func (g *backEnd) threadStates(ctx context.Context, r forge.Repo, number int32) (map[string]threadState, error) {
	type data struct {
		Repository struct {
			PullRequest struct {
				ReviewThreads transport.Connection[threadState]
			}
		}
	}
	what := fmt.Sprint("pull request ", number)
	threads, err := transport.ListNodes(ctx, g.Client, r, what, threadsQuery, object{"number": number}, func(d *data) transport.Connection[threadState] {
		return d.Repository.PullRequest.ReviewThreads
	})
	states := make(map[string]threadState, len(threads))
	for _, t := range threads {
		if len(t.Comments.Nodes) > 0 {
			states[t.Comments.Nodes[0].FullDatabaseID] = t
		}
	}
	return states, err
}
