package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
)

func (*github) splitDraft(title string) (mark, rest string) { return "", title }

func (*github) headBranch(p *pull) string { return p.Head.Ref }

func (g *github) pullsFrom(ctx context.Context, r Repo, branch string) ([]pull, error) {
	pulls, err := all[pull](ctx, g.client, pullsRequest(r, "open").with("head", r.Owner+":"+branch))
	return slices.DeleteFunc(pulls, func(p pull) bool { return g.head(&p) != branch }), err
}

func (g *github) AutoMerges(ctx context.Context, r Repo, branch string) (bool, error) {
	pulls, err := g.pullsFrom(ctx, r, branch)
	return slices.ContainsFunc(pulls, func(p pull) bool { return p.AutoMerge != nil }), err
}

func (g *github) OpenPull(ctx context.Context, r Repo, head, base string) (*pb.PullRequest, error) {
	pulls, err := g.pullsFrom(ctx, r, head)
	if i := slices.IndexFunc(pulls, func(p pull) bool { return p.Base.Ref == base }); i >= 0 {
		return g.pull(ctx, r, &pulls[i]), nil
	}
	return nil, err
}

func (g *github) lineComments(ctx context.Context, r Repo, number int32) ([]lineComment, error) {
	return all[lineComment](ctx, g.client, pullRequest(r, number, "/comments"))
}

func (g *github) Discussion(ctx context.Context, r Repo, number int32) ([]*pb.Review, []*pb.Thread, error) {
	reviews, err := g.weighedReviews(ctx, r, number)
	if err != nil {
		return nil, nil, err
	}
	comments, err := g.lineComments(ctx, r, number)
	if err != nil || len(comments) == 0 {
		return reviews, nil, err
	}
	states, err := g.threadStates(ctx, r, number)
	if err != nil {
		return nil, nil, err
	}
	var open []*pb.Thread
	for _, t := range threadsBy(comments, func(c *lineComment) int64 { return cmp.Or(c.InReplyTo, c.ID) }) {
		if !states[t.id()].IsResolved {
			open = append(open, g.thread(ctx, r, t, cmp.Or(t[0].Line, t[0].OriginalLine)))
		}
	}
	return reviews, open, nil
}

// weighedReviews trusts a verdict only from one who can write: a member or collaborator may
// have read access alone. If GitHub will not say, an approval does not count, and an objection does.
func (g *github) weighedReviews(ctx context.Context, r Repo, number int32) ([]*pb.Review, error) {
	submitted, err := g.submittedReviews(ctx, r, number)
	if err != nil {
		return nil, err
	}
	reviews, permissions := g.reviews(ctx, r, submitted), map[string]string{}
	for _, v := range reviews {
		if v.GetState() == "commented" || v.GetComment().GetUntrusted() {
			continue
		}
		login := v.GetComment().GetAuthor()
		if _, asked := permissions[login]; !asked {
			var access struct{ Permission string }
			err := g.call(ctx, repoGet(r, "a reviewer's permission", "/collaborators/"+url.PathEscape(login)+"/permission"), &access)
			if err != nil && !wasRefused(err) {
				return nil, err
			}
			permissions[login] = access.Permission
		}
		if has := permissions[login]; has != "write" && has != "admin" {
			v.Comment.Untrusted = has != "" || v.GetState() == "approved"
		}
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
	Comments   connection[struct{ FullDatabaseID string }]
}

// threadStates has a pull request's threads by the id of their first comment. Callers never
// name GitHub's own thread ids, which would reach any repository.
func (g *github) threadStates(ctx context.Context, r Repo, number int32) (map[string]threadState, error) {
	type data struct {
		Repository struct {
			PullRequest struct{ ReviewThreads connection[threadState] }
		}
	}
	threads, err := allNodes(ctx, g.client, r, "pull request "+fmt.Sprint(number), threadsQuery, object{"number": number}, func(d *data) connection[threadState] {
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

func (g *github) Checks(ctx context.Context, r Repo, commit, detail string) ([]*pb.Check, error) {
	statuses, err := g.statuses(ctx, r, commit)
	if err != nil {
		return nil, err
	}
	runs, err := allUntil[checkRuns](ctx, g.client, repoGet(r, "the checks of commit "+commit, "/commits/"+segment(commit)+"/check-runs"), nil)
	if answered(err, http.StatusForbidden, "not accessible") {
		// Fine-grained personal tokens cannot read them. Pending, so that nothing merges on a guess.
		statuses = append(statuses, &pb.Check{Name: "check runs", State: "pending", Url: g.page(r, "/commit/"+segment(commit)+"/checks"), Note: err.Error()})
	} else if err != nil {
		return nil, err
	}
	checks := append(convert(runs, func(run *checkRun) *pb.Check {
		return &pb.Check{Name: run.Name, State: checkState(run.Conclusion), Description: run.Output.Title, Url: run.URL}
	}), statuses...)
	switch i := named(checks, detail); {
	case i >= len(runs):
		noLog(checks[i], "it runs outside GitHub")
	case i >= 0:
		err = g.explain(ctx, r, runs[i], checks[i])
	}
	return checks, err
}

// explain adds a run's first annotations and its log.
func (g *github) explain(ctx context.Context, r Repo, run checkRun, check *pb.Check) error {
	type annotation struct {
		Path    string `json:"path"`
		Line    int32  `json:"start_line"`
		Level   string `json:"annotation_level"`
		Message string `json:"message"`
	}
	annotations, err := onePage[annotation](ctx, g.client, repoGet(r, "check "+run.Name, "/check-runs/"+fmt.Sprint(run.ID)+"/annotations"), 1)
	if err != nil {
		return err
	}
	check.Annotations = convert(annotations.Items, func(a *annotation) *pb.Annotation {
		return &pb.Annotation{Path: a.Path, Line: a.Line, Level: a.Level, Message: a.Message}
	})
	if run.App.Slug == "github-actions" {
		g.addLog(ctx, r, run.ID, check) // A job has the id of its check run.
	} else {
		noLog(check, "it runs outside GitHub Actions")
	}
	if annotations.More {
		check.Note = strings.TrimSuffix("more annotations are at "+run.URL+"; "+check.GetNote(), "; ")
	}
	return nil
}
