package rest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/transport"
)

// Run is one run of a workflow, or one of its jobs.
type Run struct {
	ID         int64  `json:"id"`
	Name       string `json:"name"`
	Conclusion string `json:"conclusion"`
	Attempt    int32  `json:"run_attempt"`
	Event      string `json:"event"`
	Branch     string `json:"head_branch"`
	// Path is the workflow's file. On Gitea, "@" and the ref follow.
	Path string `json:"path"`
	// Started is GitHub's.
	Started  time.Time          `json:"run_started_at"`
	Repo     struct{ ID int64 } `json:"repository"`
	HeadRepo struct{ ID int64 } `json:"head_repository"`
}

type runList struct {
	Runs []Run `json:"workflow_runs"`
	Jobs []Run `json:"jobs"`
}

func (l runList) List() []Run { return append(l.Runs, l.Jobs...) }

// failed leaves out a run that waits for a person's approval.
func (r Run) failed() bool {
	return slices.Contains([]string{"failure", "timed_out", "cancelled"}, r.Conclusion)
}

// RunRequest returns a read of a run, or of a path below it.
func RunRequest(r forge.Repo, run *pb.FailedRun, below string) transport.Request {
	return transport.Get(r, "the run of "+run.GetName(), fmt.Sprint("/actions/runs/", run.GetId(), below))
}

// FailedRunsWhere returns each workflow's last run on a commit, if it is on the branch and has failed. It leaves
// out those that no push can start, such as one by hand: they would run again with their starter's rights.
func (a *API) FailedRunsWhere(ctx context.Context, r forge.Repo, commit, check string, onBranch func(Run) bool) (failed []*pb.FailedRun, err error) {
	runs, err := transport.ListUntil[runList](ctx, a.Client, transport.Get(r, "the workflow runs of commit "+commit, "/actions/runs").WithQuery("head_sha", commit), nil)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(b.ID, a.ID)) })
	seen := map[string]bool{}
	for _, run := range runs {
		workflow, byPush := run.Path+" "+run.Event, run.Event == "push" || strings.HasPrefix(run.Event, "pull_request")
		if !byPush || !onBranch(run) || seen[workflow] || run.Conclusion == "skipped" {
			continue
		}
		if seen[workflow] = true; !run.failed() {
			continue
		}
		file, _, _ := strings.Cut(run.Path, "@")
		found := &pb.FailedRun{Name: cmp.Or(run.Name, file), Id: run.ID, Attempt: run.Attempt}
		if check != "" && !strings.EqualFold(check, run.Name) {
			if found.JobId, err = a.failedJob(ctx, r, found, check); err != nil {
				return nil, err
			} else if found.Name = check; found.GetJobId() == 0 {
				continue
			}
		}
		failed = append(failed, found)
	}
	return failed, nil
}

// failedJob returns 0 if the run has none behind that check. Gitea names a check "WORKFLOW / JOB (EVENT)".
func (a *API) failedJob(ctx context.Context, r forge.Repo, run *pb.FailedRun, check string) (int64, error) {
	jobs, err := transport.ListUntil[runList](ctx, a.Client, RunRequest(r, run, "/jobs"), nil)
	for _, job := range jobs {
		if job.failed() && (strings.EqualFold(check, job.Name) || strings.Contains(check, " / "+job.Name+" (")) {
			return job.ID, err
		}
	}
	return 0, err
}

// PostReruns starts each run or job again. The forges differ in the request for a job.
func (a *API) PostReruns(ctx context.Context, r forge.Repo, plan *pb.Rerun, forJob func(*pb.FailedRun) transport.Request) (*pb.WriteResult, error) {
	result := &pb.WriteResult{Commit: plan.GetCommit(), Note: "They have started again: get_checks waits for them."}
	for i, run := range plan.GetRuns() {
		q := RunRequest(r, run, "/rerun-failed-jobs")
		if run.GetJobId() != 0 {
			q = forJob(run)
		}
		err := a.Call(ctx, q.Post(object{}), nil)
		if err != nil && i == 0 {
			return nil, err
		}
		WarnFailed(result, "starting "+run.GetName(), err)
	}
	return result, nil
}
