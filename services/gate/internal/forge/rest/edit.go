package rest

import (
	"context"
	"fmt"
	"net/http"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/transport"
	"forgegate/services/gate/internal/names"
)

// step is one request of an edit that takes several.
type step struct {
	// name describes the step in a warning, as in "adding labels failed".
	name string
	run  func(context.Context) error
}

// Editor performs an edit of an issue or a pull request, for which neither forge has one call.
type Editor struct {
	*API
	repo  forge.Repo
	edit  *pb.IssueEdit
	steps []step
	// Latest is the issue after the last step, or nil if the forge's answer did not include it.
	Latest *Issue
}

// NewEditor starts with the steps that change the base and request reviews. Those are the likeliest to be refused,
// and when the first step is refused nothing has changed.
func (a *API) NewEditor(r forge.Repo, edit *pb.IssueEdit) *Editor {
	e := &Editor{API: a, repo: r, edit: edit}
	if base := edit.GetBase(); base != "" {
		e.AddRequest("changing the base", PullRequest(r, edit.GetNumber(), "").Write(http.MethodPatch, object{"base": base}))
	}
	if len(edit.GetAddReviewers()) > 0 {
		e.AddRequest("asking for reviews", reviewersRequest(r, edit.GetNumber(), edit.GetAddReviewers()))
	}
	return e
}

// Request returns a read of the issue, or of a path below it.
func (e *Editor) Request(below string) transport.Request {
	return IssueRequest(e.repo, e.edit.GetNumber(), below)
}

// AddStep appends a step.
func (e *Editor) AddStep(name string, run func(context.Context) error) {
	e.steps = append(e.steps, step{name, run})
}

// AddRequest appends a step that sends q.
func (e *Editor) AddRequest(name string, q transport.Request) {
	e.AddStep(name, func(ctx context.Context) error { return e.Call(ctx, q, nil) })
}

// AddPatch appends a step that changes fields of the issue, if there are any.
func (e *Editor) AddPatch(name string, fields map[string]any) {
	if len(fields) == 0 {
		return
	}
	e.AddStep(name, func(ctx context.Context) error {
		var edited Issue
		err := e.Call(ctx, e.Request("").Write(http.MethodPatch, fields), &edited)
		if err == nil {
			e.Latest = &edited
		}
		return err
	})
}

// TextFields returns the title and body, if the edit changes them, as fields for AddPatch.
func (e *Editor) TextFields() map[string]any {
	fields := object{}
	if e.edit.Title != nil {
		fields["title"] = e.edit.GetTitle()
	}
	if e.edit.Body != nil {
		fields["body"] = e.edit.GetBody()
	}
	return fields
}

// AddLabelSteps adds and removes single labels, since replacing the list could undo somebody
// else's change. pathName gives the path segment by which the forge identifies a label.
func (e *Editor) AddLabelSteps(pathName func(*pb.Label) string) {
	for _, l := range e.edit.GetRemoveLabels() {
		e.AddStep("removing the label "+l.GetName(), func(ctx context.Context) error {
			err := e.Call(ctx, e.Request("/labels/"+pathName(l)).Write(http.MethodDelete, nil), nil)
			if transport.HasStatus(err, http.StatusNotFound, "label does not exist") {
				return nil
			}
			return err
		})
	}
	if labels := e.edit.GetAddLabels(); len(labels) > 0 {
		e.AddRequest("adding labels", e.Request("/labels").Post(object{"labels": e.dialect.LabelRefs(labels)}))
	}
}

// Run performs the steps in order. A failure of the first is an error, and any later one a warning.
func (e *Editor) Run(ctx context.Context) (*pb.WriteResult, error) {
	problems := &pb.WriteResult{Number: e.edit.GetNumber(), Url: e.RepoURL(e.repo, "/issues/"+fmt.Sprint(e.edit.GetNumber()))}
	for i, s := range e.steps {
		e.Latest = nil
		err := s.run(ctx)
		if err != nil && i == 0 {
			return nil, err
		}
		WarnFailed(problems, s.name, err)
	}
	if e.Latest == nil {
		err := e.Call(ctx, e.Request(""), &e.Latest)
		if e.Latest == nil || err != nil {
			if len(e.steps) == 0 && err != nil {
				return nil, err
			}
			WarnFailed(problems, "reading the labels back", err)
			return problems, nil
		}
	}
	result := e.Latest.result(e.edit.GetAddLabels(), e.edit.GetAddAssignees(), e.edit.GetMilestone())
	assignees := Logins(e.Latest.Assignees)
	for _, login := range e.edit.GetRemoveAssignees() {
		if names.Spelling(assignees, login) != "" {
			warnIgnored(result, "unassign", login)
		}
	}
	result.Warnings = append(problems.Warnings, result.Warnings...)
	return result, nil
}
