package forgejo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

func (f *backEnd) Checks(ctx context.Context, r forge.Repo, query forge.CheckQuery) ([]*pb.Check, error) {
	checks, err := f.Statuses(ctx, r, query.Commit)
	if i := rest.IndexOfCheck(checks, query.Detail); i >= 0 {
		if job := f.findJob(ctx, r, query.Commit, checks[i].GetUrl()); job != 0 {
			f.AddLog(ctx, r, job, checks[i])
		} else {
			rest.NoteNoLog(checks[i], "this forge's API gives neither log nor annotations for the check")
		}
	}
	return checks, err
}

// jobList is an array on Forgejo, and an object around one on Gitea.
type jobList struct{ Jobs []rest.Text }

func (j jobList) List() []rest.Text { return j.Jobs }

func (j *jobList) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, &j.Jobs)
	}
	type wrapped jobList
	return json.Unmarshal(data, (*wrapped)(j))
}

// findJob finds the job behind a status's link. It returns 0 for outside CI, and on versions that list no jobs.
func (f *backEnd) findJob(ctx context.Context, r forge.Repo, commit, link string) int64 {
	_, place, isJob := strings.Cut(link, "/actions/runs/")
	var list struct {
		Runs []struct {
			ID    int64
			Index int64 `json:"index_in_repo"`
		} `json:"workflow_runs"`
	}
	q := transport.Get(r, "the list of runs", "/actions/runs").WithQuery("head_sha", commit, "page", "1", "limit", fmt.Sprint(transport.PageSize))
	if !isJob || f.Call(ctx, q, &list) != nil {
		return 0
	}
	for _, run := range list.Runs {
		jobs, err := transport.ListUntil[jobList](ctx, f.Client, transport.Get(r, "the list of jobs", "/actions/runs/"+fmt.Sprint(run.ID)+"/jobs"), nil)
		if err != nil {
			return 0
		}
		slices.SortFunc(jobs, func(a, b rest.Text) int { return cmp.Compare(a.ID, b.ID) })
		for position, job := range jobs {
			// Forgejo's jobs have no link. Either link may go on to name an attempt.
			_, own, _ := strings.Cut(job.URL, "/actions/runs/")
			own = cmp.Or(own, fmt.Sprint(run.Index, "/jobs/", position))
			if strings.HasPrefix(own+"/", place+"/") || strings.HasPrefix(place, own+"/") {
				return job.ID
			}
		}
	}
	return 0
}

// FailedRuns also takes those of the branch's pull requests, which name no branch.
func (f *backEnd) FailedRuns(ctx context.Context, r forge.Repo, branch, commit, check string) ([]*pb.FailedRun, error) {
	v, err := f.version(ctx, r)
	if err != nil || !v.reruns() {
		return nil, cmp.Or(err, fault.Conflict("this forge (version %s) has no API to run checks again: ask a person, or push a new commit to the branch", v))
	}
	pulls, err := f.pullsFrom(ctx, r, branch)
	if err != nil && !fault.Is(err, codes.NotFound) {
		return nil, err
	}
	return f.FailedRunsWhere(ctx, r, commit, check, func(run rest.Run) bool {
		return strings.HasSuffix(run.Path, "@refs/heads/"+branch) ||
			slices.ContainsFunc(pulls, func(number int32) bool {
				return strings.HasSuffix(run.Path, fmt.Sprint("@refs/pull/", number, "/head"))
			})
	})
}

func (f *backEnd) Rerun(ctx context.Context, r forge.Repo, plan *pb.Rerun) (*pb.WriteResult, error) {
	return f.PostReruns(ctx, r, plan, func(run *pb.FailedRun) transport.Request {
		return rest.RunRequest(r, run, fmt.Sprint("/jobs/", run.GetJobId(), "/rerun"))
	})
}
