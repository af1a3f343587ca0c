package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

const actionsApp = "github-actions"

// checkRun is also a job of Actions, which has the same id and the same first fields.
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
	Suite struct {
		ID int64 `json:"id"`
	} `json:"check_suite"`
}

type checkRuns struct {
	Runs []checkRun `json:"check_runs"`
	Jobs []checkRun `json:"jobs"`
}

func (c checkRuns) List() []checkRun { return append(c.Runs, c.Jobs...) }

// workflowRun is one run of a workflow, which has a check suite of its own.
type workflowRun struct {
	trigger
	ID         int64  `json:"id"`
	Suite      int64  `json:"check_suite_id"`
	Name       string `json:"name"`
	Conclusion string `json:"conclusion"`
	URL        string `json:"html_url"`
	// Started is when its last attempt did. A run that is repeated by hand keeps its id.
	Started time.Time `json:"run_started_at"`
}

// trigger is what a run shares with those that it supersedes.
type trigger struct {
	Workflow int64  `json:"workflow_id"`
	Event    string `json:"event"`
	Branch   string `json:"head_branch"`
}

type workflowRuns struct {
	Runs []workflowRun `json:"workflow_runs"`
}

func (w workflowRuns) List() []workflowRun { return w.Runs }

// report is all that CI has said of a commit.
type report struct {
	statuses []*pb.Check
	checks   []checkRun
	// runs are oldest first, and runOfSuite has their indexes.
	runs       []workflowRun
	runOfSuite map[int64]int
	// noChecks and noRuns are GitHub's refusals. No fine-grained token can read check runs.
	noChecks, noRuns error
}

func (g *backEnd) readReport(ctx context.Context, r forge.Repo, commit string) (*report, error) {
	var found report
	var lookups errgroup.Group
	lookups.Go(func() (err error) {
		found.statuses, err = g.Statuses(ctx, r, commit)
		return err
	})
	lookups.Go(func() (err error) {
		q := transport.Get(r, "the checks of commit "+commit, "/commits/"+transport.Escape(commit)+"/check-runs")
		if found.checks, err = transport.ListUntil[checkRuns](ctx, g.Client, q, nil); transport.HasStatus(err, http.StatusForbidden, "not accessible") {
			found.noChecks, err = err, nil
		}
		return err
	})
	lookups.Go(func() (err error) {
		q := transport.Get(r, "the workflow runs of commit "+commit, "/actions/runs").WithQuery("head_sha", commit)
		if found.runs, err = transport.ListUntil[workflowRuns](ctx, g.Client, q, nil); transport.IsClientError(err) {
			found.noRuns, err = err, nil
		}
		return err
	})
	err := lookups.Wait()
	slices.SortFunc(found.runs, func(a, b workflowRun) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID)) })
	found.runOfSuite = map[int64]int{}
	for at, run := range found.runs {
		found.runOfSuite[run.Suite] = at
	}
	if err == nil && found.noChecks != nil {
		found.checks, err = g.jobsOf(ctx, r, found.runs)
	}
	return &found, err
}

// jobsOf returns the jobs of each run's last attempt, as check runs.
func (g *backEnd) jobsOf(ctx context.Context, r forge.Repo, runs []workflowRun) ([]checkRun, error) {
	lists := make([][]checkRun, len(runs))
	var lookups errgroup.Group
	lookups.SetLimit(10)
	for i, run := range runs {
		lookups.Go(func() (err error) {
			lists[i], err = transport.ListUntil[checkRuns](ctx, g.Client, transport.Get(r, "the jobs of "+run.Name, fmt.Sprint("/actions/runs/", run.ID, "/jobs")), nil)
			for j := range lists[i] {
				lists[i][j].App.Slug, lists[i][j].Suite.ID = actionsApp, run.Suite
			}
			return err
		})
	}
	err := lookups.Wait()
	return slices.Concat(lists...), err
}

func (g *backEnd) Checks(ctx context.Context, r forge.Repo, query forge.CheckQuery) ([]*pb.Check, error) {
	found, err := g.readReport(ctx, r, query.Commit)
	if err != nil {
		return nil, err
	}
	runs := found.current()
	checks := slices.Concat(rest.Map(runs, func(run *checkRun) *pb.Check {
		return &pb.Check{Name: run.Name, State: rest.CheckState(run.Conclusion), Description: run.Output.Title, Url: run.URL}
	}), found.unlisted(), found.statuses)
	if doubt, err := g.doubt(ctx, r, query.Pull, found, checks); err != nil {
		return nil, err
	} else if doubt != "" {
		// That stops a merge which requires all checks.
		checks = append(checks, &pb.Check{Name: "check runs", State: "pending", Note: doubt, Url: g.RepoURL(r, "/commit/"+transport.Escape(query.Commit)+"/checks")})
	}
	switch i := rest.IndexOfCheck(checks, query.Detail); {
	case i >= len(runs):
		rest.NoteNoLog(checks[i], "it is no job of GitHub Actions")
	case i >= 0:
		err = g.addCheckDetail(ctx, r, runs[i], checks[i])
	}
	return checks, err
}

// doubt says why something that the credential cannot read may not have passed, or returns "".
func (g *backEnd) doubt(ctx context.Context, r forge.Repo, number int32, found *report, checks []*pb.Check) (string, error) {
	if found.noRuns != nil && (found.noChecks != nil || transport.HasStatus(found.noRuns, http.StatusForbidden, "")) {
		return found.noRuns.Error(), nil
	}
	unfinished := func(c *pb.Check) bool { return c.GetState() == "pending" || c.GetState() == "failure" }
	if found.noChecks == nil || number == 0 || slices.ContainsFunc(checks, unfinished) {
		return "", nil
	}
	var pull rest.Pull
	switch err := g.Call(ctx, rest.PullRequest(r, number, ""), &pull); {
	case err != nil || pull.State != "open":
		return "", err
	case pull.MergeableState == "unknown":
		return "GitHub has not worked out yet whether the checks that the gate's token cannot read have passed. Ask again in a moment.", nil
	case pull.MergeableState != "unstable":
		return "", nil
	}
	const notPassed = "GitHub says that a check has not passed. It may run outside Actions, where the gate's token cannot read it."
	if at := slices.IndexFunc(found.checks, func(c checkRun) bool { return rest.CheckState(c.Conclusion) == "failure" }); at >= 0 {
		return notPassed + " Or it is the superseded " + found.checks[at].URL + ", which a person can run again.", nil
	}
	return notPassed, nil
}

// addCheckDetail adds a run's log and, if the token may read them, its first annotations.
func (g *backEnd) addCheckDetail(ctx context.Context, r forge.Repo, run checkRun, check *pb.Check) error {
	type annotation struct {
		Path    string `json:"path"`
		Line    int32  `json:"start_line"`
		Level   string `json:"annotation_level"`
		Message string `json:"message"`
	}
	annotations, err := transport.ListPage[annotation](ctx, g.Client, transport.Get(r, "check "+run.Name, "/check-runs/"+fmt.Sprint(run.ID)+"/annotations"), 1)
	if err != nil && !transport.HasStatus(err, http.StatusForbidden, "not accessible") {
		return err
	}
	check.Annotations = rest.Map(annotations.Items, func(a *annotation) *pb.Annotation {
		return &pb.Annotation{Path: a.Path, Line: a.Line, Level: a.Level, Message: a.Message}
	})
	if run.App.Slug == actionsApp {
		g.AddLog(ctx, r, run.ID, check)
	} else {
		rest.NoteNoLog(check, "it runs outside GitHub Actions")
	}
	if annotations.More || err != nil {
		check.Note = strings.TrimSuffix("further annotations, if any, are at "+run.URL+"; "+check.GetNote(), "; ")
	}
	return nil
}
