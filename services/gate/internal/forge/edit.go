package forge

import (
	"context"
	"fmt"
	"net/http"

	pb "forgegate/proto/forgegate/v1"
)

// step is one request of an edit that takes several.
type step struct {
	// name completes "… failed".
	name string
	run  func(context.Context) error
}

// editor performs an edit of an issue or a pull request, for which neither forge has one call.
type editor struct {
	*shared
	repo  Repo
	edit  *pb.IssueEdit
	steps []step
	// latest is the issue as the last step left it, or nil if that step's answer did not say.
	latest *issue
}

// newEditor puts the reviewers first: they are the likeliest to be refused, and then nothing has changed.
func (s *shared) newEditor(r Repo, edit *pb.IssueEdit) *editor {
	e := &editor{shared: s, repo: r, edit: edit}
	if len(edit.GetAddReviewers()) > 0 {
		e.send("asking for reviews", reviewersRequest(r, edit.GetNumber(), edit.GetAddReviewers()))
	}
	return e
}

func (e *editor) at(below string) request { return issueRequest(e.repo, e.edit.GetNumber(), below) }

func (e *editor) add(name string, run func(context.Context) error) {
	e.steps = append(e.steps, step{name, run})
}

func (e *editor) send(name string, q request) {
	e.add(name, func(ctx context.Context) error { return e.call(ctx, q, nil) })
}

func (e *editor) patch(name string, fields object) {
	if len(fields) == 0 {
		return
	}
	e.add(name, func(ctx context.Context) error {
		var edited issue
		err := e.call(ctx, e.at("").as(http.MethodPatch, fields), &edited)
		if err == nil {
			e.latest = &edited
		}
		return err
	})
}

// textFields has the parts of the edit that both forges take in the same way.
func (e *editor) textFields() object {
	fields := object{}
	if e.edit.Title != nil {
		fields["title"] = e.edit.GetTitle()
	}
	if e.edit.Body != nil {
		fields["body"] = e.edit.GetBody()
	}
	return fields
}

// relabel adds and removes single labels, so that it cannot undo somebody else's change.
func (e *editor) relabel(pathName func(*pb.Label) string) {
	for _, l := range e.edit.GetRemoveLabels() {
		e.add("removing the label "+l.GetName(), func(ctx context.Context) error {
			err := e.call(ctx, e.at("/labels/"+pathName(l)).as(http.MethodDelete, nil), nil)
			if answered(err, http.StatusNotFound, "label does not exist") {
				return nil
			}
			return err
		})
	}
	if labels := e.edit.GetAddLabels(); len(labels) > 0 {
		e.send("adding labels", e.at("/labels").post(object{"labels": e.own.labelRefs(labels)}))
	}
}

func (e *editor) perform(ctx context.Context) (*pb.WriteResult, error) {
	problems := &pb.WriteResult{Number: e.edit.GetNumber(), Url: e.page(e.repo, "/issues/"+fmt.Sprint(e.edit.GetNumber()))}
	for i, s := range e.steps {
		e.latest = nil
		err := s.run(ctx)
		if err != nil && i == 0 {
			return nil, err
		}
		warnFailed(problems, s.name, err)
	}
	if e.latest == nil {
		if err := e.call(ctx, e.at(""), &e.latest); e.latest == nil || err != nil {
			if len(e.steps) == 0 && err != nil {
				return nil, err
			}
			warnFailed(problems, "reading the labels back", err)
			return problems, nil
		}
	}
	result := e.latest.result(e.edit.GetAddLabels(), e.edit.GetAddAssignees(), e.edit.GetMilestone())
	assignees := logins(e.latest.Assignees)
	for _, login := range e.edit.GetRemoveAssignees() {
		if hasName(assignees, login) {
			dropped(result, "unassign", login)
		}
	}
	result.Warnings = append(problems.Warnings, result.Warnings...)
	return result, nil
}
