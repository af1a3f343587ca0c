package practice

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// A run is one of a workflow, on a commit. Those that it supersedes stay listed, with their checks.
type run struct {
	id, suite        int64
	commit, workflow string
	// branch is empty for a run that was started on a commit.
	branch, event string
	attempt       int
	// started is a time in seconds, which only orders the runs.
	started int64
}

// StartRun starts another run of a workflow on a branch's head or a commit. It waits until AddCheck gives it a job.
func (r *Repository) StartRun(ref, workflow string) {
	defer r.lock()()
	r.startRun(ref, workflow)
}

// Rerun repeats a workflow's first run on a branch's head or a commit. That run keeps its id, and is now the latest.
func (r *Repository) Rerun(ref, workflow string) {
	defer r.lock()()
	runs := where(r.runs, func(n *run) bool { return n.commit == r.resolve(ref) && n.workflow == workflow })
	slices.MinFunc(runs, func(a, b *run) int { return cmp.Compare(a.id, b.id) }).started = r.forge.nextID()
}

// Dispatch is StartRun by a person's hand.
func (r *Repository) Dispatch(ref, workflow string) {
	defer r.lock()()
	r.startRun(ref, workflow).event = "workflow_dispatch"
}

func (r *Repository) startRun(ref, workflow string) *run {
	n := &run{id: r.forge.nextID(), suite: r.forge.nextID(), commit: r.resolve(ref), workflow: workflow, event: "push", attempt: 1, started: r.forge.nextID()}
	if r.head(ref) != "" {
		n.branch = ref
	}
	r.runs = slices.Insert(r.runs, 0, n)
	return n
}

func (r *Repository) latestRun(ref, workflow string) *run {
	commit := r.resolve(ref)
	if runs := where(r.runs, func(n *run) bool { return n.commit == commit && n.workflow == workflow }); runs != nil {
		return slices.MaxFunc(runs, func(a, b *run) int { return cmp.Compare(a.started, b.started) })
	}
	return r.startRun(ref, workflow)
}

func (r *Repository) jobsOf(id int64) []*check {
	return where(r.checks, func(k *check) bool { return k.run != nil && k.run.id == id })
}

func (c *call) listRuns() answer {
	runs := where(c.repo.runs, func(n *run) bool { return n.commit == cmp.Or(c.query("head_sha"), n.commit) })
	return ok(object{"total_count": len(runs), "workflow_runs": page(c, runs, c.renderRun)})
}

func (c *call) renderRun(n *run) object {
	below := "/actions/runs/" + strconv.FormatInt(n.id, 10)
	o := object{
		"name": n.workflow, "display_title": n.workflow, "path": ".github/workflows/" + n.workflow + ".yml", "workflow_id": c.accountID(n.workflow),
		"head_sha": n.commit, "head_branch": orNull(n.branch), "head_commit": nil, "event": n.event, "run_attempt": n.attempt, "run_number": 1, "check_suite_id": n.suite,
		"status": "completed", "conclusion": "success", "pull_requests": []object{}, "run_started_at": time.Unix(n.started, 0).UTC(),
	}
	jobs := c.repo.jobsOf(n.id)
	switch conclusions := each(jobs, func(k *check) string { return k.Conclusion }); {
	case len(jobs) == 0 || slices.Contains(conclusions, ""):
		o["status"], o["conclusion"] = "in_progress", nil
	case slices.Contains(conclusions, "failure") || slices.Contains(conclusions, "timed_out"):
		o["conclusion"] = "failure"
	}
	fill(o, c.renderRepo(c.repo), "repository head_repository")
	fill(o, epoch, "created_at updated_at")
	withLinks(o, c.repo.apiURL()+below, "jobs logs check_suite cancel rerun artifacts workflow")
	return entity(n.id, c.repo.apiURL()+below, c.repo.htmlURL()+below, o)
}

func (c *call) listJobs() answer {
	jobs := c.repo.jobsOf(c.number("id"))
	return ok(object{"total_count": len(jobs), "jobs": page(c, jobs, func(k *check) object {
		o := c.renderCheck(k)
		for _, key := range []string{"app", "check_suite", "output", "details_url", "external_id", "pull_requests"} {
			delete(o, key)
		}
		o["run_id"], o["workflow_name"], o["labels"], o["created_at"] = k.run.id, k.run.workflow, []string{}, k.created
		fill(o, nil, "head_branch runner_id runner_name runner_group_id runner_group_name")
		return withLinks(o, c.repo.apiURL(), "run check_run")
	})})
}

func (c *call) rerunFailedJobs() answer {
	return c.rerun(where(c.repo.jobsOf(c.number("id")), func(k *check) bool { return k.Conclusion != "success" }))
}

func (c *call) rerunJob() answer {
	return c.rerun(where(c.repo.checks, func(k *check) bool { return k.id == c.number("id") && k.run != nil }))
}

// rerun leaves the jobs running, until AddCheck reports them again.
func (c *call) rerun(jobs []*check) answer {
	if len(jobs) == 0 {
		return notFound()
	}
	n := jobs[0].run
	if first(c.repo.jobsOf(n.id), func(k *check) bool { return k.Conclusion == "" }) != nil {
		return failure(http.StatusForbidden, "This workflow is already running")
	}
	for _, k := range jobs {
		k.Conclusion = ""
	}
	n.attempt, n.started = n.attempt+1, c.nextID()
	return created(object{})
}
