package forge

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

const draftMark = "WIP: "

func (f *forgejo) EditIssue(ctx context.Context, r Repo, edit *pb.IssueEdit) (*pb.WriteResult, error) {
	e := f.newEditor(r, edit)
	fields := e.textFields()
	if edit.GetMilestone() != nil {
		fields["milestone"] = edit.GetMilestone().GetId()
	}
	retitles := edit.GetIsPullRequest() && (edit.Title != nil || edit.Draft != nil)
	reassigns := len(edit.GetAddAssignees())+len(edit.GetRemoveAssignees()) > 0
	if retitles || reassigns {
		var now issue
		if err := f.call(ctx, e.at(""), &now); err != nil {
			return nil, err
		}
		if retitles {
			fields["title"] = f.pullTitle(now.Title, edit)
		}
		if reassigns {
			assignees := logins(now.Assignees)
			assignees = append(assignees, absent(edit.GetAddAssignees(), assignees)...)
			// Never null, which would leave them as they are.
			fields["assignees"] = append([]string{}, absent(assignees, edit.GetRemoveAssignees())...)
		}
	}
	// The state goes alone: the forge saves the other fields even when it then refuses to close.
	if edit.GetState() != "" {
		e.patch("changing the state", object{"state": edit.GetState()})
	}
	e.relabel(func(l *pb.Label) string { return fmt.Sprint(l.GetId()) })
	e.patch("changing the title, body, assignees or milestone", fields)
	result, err := e.perform(ctx)
	if reason := edit.GetCloseReason(); err == nil && reason != "" && reason != "completed" {
		warn(result, "this forge keeps no close reason: say %q in a comment or with a label on %s", reason, result.GetUrl())
	}
	return result, err
}

// pullTitle is the title to store after an edit, with the mark of a draft if it is one.
func (f *forgejo) pullTitle(stored string, edit *pb.IssueEdit) string {
	mark, title := f.splitDraft(stored)
	if edit.Title != nil {
		_, title = f.splitDraft(edit.GetTitle())
	}
	if edit.Draft == nil && mark != "" || edit.GetDraft() {
		return draftMark + title
	}
	if edit.Draft == nil {
		return edit.GetTitle()
	}
	return title
}

func (f *forgejo) AddComment(ctx context.Context, r Repo, plan *pb.NewComment) (*pb.WriteResult, error) {
	if plan.GetThreadId() == "" {
		return f.addComment(ctx, r, plan)
	}
	comments, err := f.lineComments(ctx, r, plan.GetNumber())
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(comments, func(c lineComment) bool { return fmt.Sprint(c.ID) == plan.GetThreadId() })
	if i < 0 {
		return nil, noThread(r, plan)
	}
	// A review with one comment on the same line is the only reply that both forges take.
	first := comments[i]
	reply := object{"path": first.Path, "new_position": first.Position, "old_position": first.OldPosition, "body": plan.GetBody()}
	result, err := f.review(ctx, r, &pb.NewReview{Number: plan.GetNumber()}, "", []object{reply})
	if err == nil && plan.GetResolve() {
		warn(result, "this forge's API cannot resolve a thread: a person can at %s", first.URL)
	}
	return result, err
}

func (f *forgejo) CreatePull(ctx context.Context, r Repo, plan *pb.NewPullRequest) (*pb.WriteResult, error) {
	body := object{"title": plan.GetTitle(), "labels": f.labelRefs(plan.GetLabels())}
	if plan.GetDraft() {
		_, title := f.splitDraft(plan.GetTitle())
		body["title"] = draftMark + title
	}
	made, err := f.createPull(ctx, r, plan, body)
	if err != nil {
		return nil, err
	}
	return f.finishPull(ctx, r, plan, made), nil
}

func (f *forgejo) Review(ctx context.Context, r Repo, plan *pb.NewReview) (*pb.WriteResult, error) {
	return f.review(ctx, r, plan, "APPROVED", convert(plan.GetComments(), func(c **pb.InlineComment) object {
		return object{"path": (*c).GetPath(), "new_position": (*c).GetLine(), "body": (*c).GetBody()}
	}))
}

func (f *forgejo) Merge(ctx context.Context, r Repo, plan *pb.Merge) (*pb.WriteResult, error) {
	p, err := f.pullToMerge(ctx, r, plan)
	if err != nil {
		return nil, err
	}
	q := pullRequest(r, plan.GetNumber(), "/merge").post(object{
		"Do": mergeMethod(plan), "head_commit_id": plan.GetHeadCommit(), "delete_branch_after_merge": false,
	})
	if err := f.call(ctx, q, nil); answered(err, http.StatusMethodNotAllowed, "try again later") {
		return nil, fault.Later(2*time.Second, "%s has conflicts, or the forge is still checking for them", q.subject())
	} else if err != nil {
		return nil, err
	}
	result := &pb.WriteResult{Number: p.Number, Url: p.URL}
	warnFailed(result, "reading the merge commit", f.call(ctx, pullRequest(r, p.Number, ""), p))
	result.Commit = p.MergeCommit
	return result, nil
}

func (f *forgejo) CreateRelease(ctx context.Context, r Repo, plan *pb.NewRelease) (*pb.WriteResult, error) {
	var tag struct {
		Commit struct {
			SHA string `json:"sha"`
		} `json:"commit"`
	}
	err := f.call(ctx, repoGet(r, "tag "+plan.GetTag(), "/tags/"+segments(plan.GetTag())), &tag)
	if err != nil && !answered(err, http.StatusNotFound, "") {
		return nil, err
	}
	return f.createRelease(ctx, r, plan, tag.Commit.SHA)
}
