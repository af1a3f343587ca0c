package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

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
	// runs are newest first.
	runs []workflowRun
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
	slices.SortFunc(found.runs, func(a, b workflowRun) int { return cmp.Compare(b.ID, a.ID) })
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

// current leaves out the checks that a later run of their workflow has repeated or cancelled.
// GitHub's own filter works only within a suite. Two jobs of one run may have the same name.
func (p *report) current() []checkRun {
	type job struct {
		trigger
		app, name string
	}
	runOf, latest, newest := map[int64]workflowRun{}, map[trigger]int64{}, map[job]int64{}
	for _, run := range p.runs {
		runOf[run.Suite], latest[run.trigger] = run, max(latest[run.trigger], run.ID)
	}
	// identify also returns what makes one instance of a job newer than another.
	identify := func(c checkRun) (job, int64) {
		if run, ok := runOf[c.Suite.ID]; ok {
			return job{run.trigger, actionsApp, c.Name}, run.ID
		}
		if c.App.Slug == actionsApp {
			return job{}, 0 // Its workflow is not known, so nothing supersedes it.
		}
		return job{app: c.App.Slug, name: c.Name}, c.ID
	}
	for _, c := range p.checks {
		id, age := identify(c)
		newest[id] = max(newest[id], age)
	}
	return slices.DeleteFunc(slices.Clone(p.checks), func(c checkRun) bool {
		id, age := identify(c)
		return age < newest[id] || c.Conclusion == "cancelled" && age < latest[id.trigger]
	})
}

// unlisted has a check for each workflow whose latest run waits or has failed, though none of its jobs shows that.
func (p *report) unlisted() (checks []*pb.Check) {
	seen := map[trigger]bool{}
	for _, run := range p.runs {
		state := rest.CheckState(run.Conclusion)
		shows := func(c checkRun) bool { return c.Suite.ID == run.Suite && rest.CheckState(c.Conclusion) == state }
		if !seen[run.trigger] && (state == "pending" || state == "failure") && !slices.ContainsFunc(p.checks, shows) {
			checks = append(checks, &pb.Check{Name: run.Name, State: state, Description: run.Conclusion, Url: run.URL})
		}
		seen[run.trigger] = true
	}
	return checks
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
	if found.noChecks != nil {
		if checks, err = g.withUnreadable(ctx, r, query, checks, found.noRuns); err != nil {
			return nil, err
		}
	}
	switch i := rest.IndexOfCheck(checks, query.Detail); {
	case i >= len(runs):
		rest.NoteNoLog(checks[i], "it is no job of GitHub Actions")
	case i >= 0:
		err = g.addCheckDetail(ctx, r, runs[i], checks[i])
	}
	return checks, err
}

// withUnreadable adds a pending check in place of check runs that the token cannot read and that may not have passed.
// That stops a merge which requires all checks.
func (g *backEnd) withUnreadable(ctx context.Context, r forge.Repo, query forge.CheckQuery, checks []*pb.Check, noRuns error) ([]*pb.Check, error) {
	unreadable := &pb.Check{Name: "check runs", State: "pending", Url: g.RepoURL(r, "/commit/"+transport.Escape(query.Commit)+"/checks")}
	if noRuns != nil {
		unreadable.Note = noRuns.Error()
		return append(checks, unreadable), nil
	}
	if query.Pull == 0 || slices.ContainsFunc(checks, func(c *pb.Check) bool { return c.GetState() == "pending" || c.GetState() == "failure" }) {
		return checks, nil
	}
	var pull rest.Pull
	if err := g.Call(ctx, rest.PullRequest(r, query.Pull, ""), &pull); err != nil || pull.MergeableState != "unstable" {
		return checks, err
	}
	unreadable.Note = "GitHub says that a check has not passed. It runs outside Actions, and the gate's token cannot read such checks."
	return append(checks, unreadable), nil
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
