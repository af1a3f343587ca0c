package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

func (*backEnd) SplitDraft(title string) (prefix, plain string) { return "", title }

func (*backEnd) HeadBranch(p *rest.Pull) string { return p.Head.Ref }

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

func (g *backEnd) OpenPull(ctx context.Context, r forge.Repo, head, base string) (*pb.PullRequest, error) {
	pulls, err := g.pullsFrom(ctx, r, head)
	if i := slices.IndexFunc(pulls, func(p rest.Pull) bool { return p.Base.Ref == base }); i >= 0 {
		return g.PullProto(ctx, r, &pulls[i]), nil
	}
	return nil, err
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
	var open []*pb.Thread
	for _, t := range rest.GroupThreads(comments, func(c *rest.LineComment) int64 { return cmp.Or(c.InReplyTo, c.ID) }) {
		if !states[t.ID()].IsResolved {
			open = append(open, g.ThreadProto(ctx, r, t, cmp.Or(t[0].Line, t[0].OriginalLine)))
		}
	}
	return reviews, open, nil
}

// reviewsWithTrust trusts an approval or a request for changes only from a user with write access:
// a collaborator may have read access alone, and a private member looks like an outsider. If GitHub does not tell the permission,
// an approval is untrusted and a request for changes is trusted.
func (g *backEnd) reviewsWithTrust(ctx context.Context, r forge.Repo, number int32) ([]*pb.Review, error) {
	submitted, err := g.SubmittedReviews(ctx, r, number)
	if err != nil {
		return nil, err
	}
	reviews, permissions := g.ReviewProtos(ctx, r, submitted), map[string]string{}
	for _, v := range reviews {
		if v.GetState() == "commented" {
			continue
		}
		login := v.GetComment().GetAuthor()
		if _, asked := permissions[login]; !asked {
			var access struct{ Permission string }
			err := g.Call(ctx, transport.Get(r, "a reviewer's permission", "/collaborators/"+url.PathEscape(login)+"/permission"), &access)
			if err != nil && !transport.IsClientError(err) {
				return nil, err
			}
			permissions[login] = access.Permission
		}
		has := permissions[login]
		v.Comment.Untrusted = has != "write" && has != "admin" && (has != "" || v.GetState() == "approved")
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

type checkRun struct {
	ID         int64  `json:"id"`
	Name       string `json:"name"`
	Conclusion string `json:"conclusion"`
	URL        string `json:"html_url"`
	Output     struct {
		Title string `json:"title"`
	} `json:"output"`
	App struct {
		Slug string `json:"slug"`
	} `json:"app"`
}

type checkRuns struct {
	Runs []checkRun `json:"check_runs"`
}

func (c checkRuns) List() []checkRun { return c.Runs }

func (g *backEnd) Checks(ctx context.Context, r forge.Repo, commit, detail string) ([]*pb.Check, error) {
	statuses, err := g.Statuses(ctx, r, commit)
	if err != nil {
		return nil, err
	}
	q := transport.Get(r, "the checks of commit "+commit, "/commits/"+transport.Escape(commit)+"/check-runs")
	runs, err := transport.ListUntil[checkRuns](ctx, g.Client, q, nil)
	if transport.HasStatus(err, http.StatusForbidden, "not accessible") {
		// Fine-grained personal tokens cannot read them. A pending check in their place stops a merge that requires checks.
		statuses = append(statuses, &pb.Check{Name: "check runs", State: "pending", Url: g.RepoURL(r, "/commit/"+transport.Escape(commit)+"/checks"), Note: err.Error()})
	} else if err != nil {
		return nil, err
	}
	checks := append(rest.Map(runs, func(run *checkRun) *pb.Check {
		return &pb.Check{Name: run.Name, State: rest.CheckState(run.Conclusion), Description: run.Output.Title, Url: run.URL}
	}), statuses...)
	switch i := rest.IndexOfCheck(checks, detail); {
	case i >= len(runs):
		rest.NoteNoLog(checks[i], "it runs outside GitHub")
	case i >= 0:
		err = g.addCheckDetail(ctx, r, runs[i], checks[i])
	}
	return checks, err
}

// addCheckDetail adds a run's first annotations and its log.
func (g *backEnd) addCheckDetail(ctx context.Context, r forge.Repo, run checkRun, check *pb.Check) error {
	type annotation struct {
		Path    string `json:"path"`
		Line    int32  `json:"start_line"`
		Level   string `json:"annotation_level"`
		Message string `json:"message"`
	}
	annotations, err := transport.ListPage[annotation](ctx, g.Client, transport.Get(r, "check "+run.Name, "/check-runs/"+fmt.Sprint(run.ID)+"/annotations"), 1)
	if err != nil {
		return err
	}
	check.Annotations = rest.Map(annotations.Items, func(a *annotation) *pb.Annotation {
		return &pb.Annotation{Path: a.Path, Line: a.Line, Level: a.Level, Message: a.Message}
	})
	if run.App.Slug == "github-actions" {
		g.AddLog(ctx, r, run.ID, check) // A job has the id of its check run.
	} else {
		rest.NoteNoLog(check, "it runs outside GitHub Actions")
	}
	if annotations.More {
		check.Note = strings.TrimSuffix("more annotations are at "+run.URL+"; "+check.GetNote(), "; ")
	}
	return nil
}
