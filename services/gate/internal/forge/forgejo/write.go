package forgejo

import (
	"context"
	"fmt"
	"net/http"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
	"forgegate/services/gate/internal/names"
)

const draftPrefix = "WIP: "

func (f *backEnd) EditIssue(ctx context.Context, r forge.Repo, edit *pb.IssueEdit) (*pb.WriteResult, error) {
	e := f.NewEditor(r, edit)
	fields := e.TextFields()
	if edit.GetMilestone() != nil {
		fields["milestone"] = edit.GetMilestone().GetId()
	}
	retitles := edit.GetIsPullRequest() && (edit.Title != nil || edit.Draft != nil)
	reassigns := len(edit.GetAddAssignees())+len(edit.GetRemoveAssignees()) > 0
	if retitles || reassigns {
		var now rest.Issue
		if err := f.Call(ctx, e.Request(""), &now); err != nil {
			return nil, err
		}
		if retitles {
			fields["title"] = f.pullTitle(now.Title, edit)
		}
		if reassigns {
			assignees := rest.Logins(now.Assignees)
			assignees = append(assignees, names.Without(edit.GetAddAssignees(), assignees)...)
			// Never null, which would leave them as they are.
			fields["assignees"] = append([]string{}, names.Without(assignees, edit.GetRemoveAssignees())...)
		}
	}
	// The state is a request of its own: the forge saves the other fields even when it then refuses to close.
	if edit.GetState() != "" {
		e.AddPatch("changing the state", object{"state": edit.GetState()})
	}
	e.AddLabelSteps(func(l *pb.Label) string { return fmt.Sprint(l.GetId()) })
	e.AddPatch("changing the title, body, assignees or milestone", fields)
	result, err := e.Run(ctx)
	if reason := edit.GetCloseReason(); err == nil && reason != "" && reason != "completed" {
		rest.Warn(result, "this forge keeps no close reason: say %q in a comment or with a label on %s", reason, result.GetUrl())
	}
	return result, err
}

// pullTitle is the title to store after an edit, with the draft prefix if it is a draft.
func (f *backEnd) pullTitle(stored string, edit *pb.IssueEdit) string {
	prefix, title := f.SplitDraft(stored)
	if edit.Title != nil {
		_, title = f.SplitDraft(edit.GetTitle())
	}
	if edit.Draft == nil && prefix != "" || edit.GetDraft() {
		return draftPrefix + title
	}
	if edit.Draft == nil {
		return edit.GetTitle()
	}
	return title
}

func (f *backEnd) AddComment(ctx context.Context, r forge.Repo, plan *pb.NewComment) (*pb.WriteResult, error) {
	if plan.GetThreadId() == "" {
		return f.PostComment(ctx, r, plan)
	}
	return f.reply(ctx, r, plan)
}

func (f *backEnd) CreatePull(ctx context.Context, r forge.Repo, plan *pb.NewPullRequest) (*pb.WriteResult, error) {
	body := object{"title": plan.GetTitle(), "labels": f.LabelRefs(plan.GetLabels())}
	if plan.GetDraft() {
		_, title := f.SplitDraft(plan.GetTitle())
		body["title"] = draftPrefix + title
	}
	made, err := f.PostPull(ctx, r, plan, body)
	if err != nil {
		return nil, err
	}
	return f.FinishPull(ctx, r, plan, made), nil
}

func (f *backEnd) Merge(ctx context.Context, r forge.Repo, plan *pb.Merge) (*pb.WriteResult, error) {
	p, err := f.PullToMerge(ctx, r, plan)
	if err != nil {
		return nil, err
	}
	q := rest.PullRequest(r, plan.GetNumber(), "/merge").Post(object{
		"Do": rest.MergeMethod(plan), "head_commit_id": plan.GetHeadCommit(), "delete_branch_after_merge": false,
	})
	if err := f.Call(ctx, q, nil); transport.HasStatus(err, http.StatusMethodNotAllowed, "try again later") {
		return nil, fault.Later(2*time.Second, "%s has conflicts, or the forge is still checking for them", q.Subject())
	} else if err != nil {
		return nil, err
	}
	result := &pb.WriteResult{Number: p.Number, Url: p.URL}
	rest.WarnFailed(result, "reading the merge commit", f.Call(ctx, rest.PullRequest(r, p.Number, ""), p))
	result.Commit = p.MergeCommit
	return result, nil
}

func (f *backEnd) CreateRelease(ctx context.Context, r forge.Repo, plan *pb.NewRelease) (*pb.WriteResult, error) {
	var tag struct {
		Commit struct {
			SHA string `json:"sha"`
		} `json:"commit"`
	}
	err := f.Call(ctx, transport.Get(r, "tag "+plan.GetTag(), "/tags/"+escapePath(plan.GetTag())), &tag)
	if err != nil && !transport.HasStatus(err, http.StatusNotFound, "") {
		return nil, err
	}
	return f.PostRelease(ctx, r, plan, tag.Commit.SHA)
}
