package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/footer"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

// This file has what update_issue and update_pull_request share. A field that already
// has the value asked for is no change, so it is neither judged nor sent.

var editStep = step[*pb.IssueEdit]{apply: viaAPI(forge.Writer.EditIssue), find: findEdit}

type editRequest interface {
	GetBody() string
	GetState() string
	GetAddLabels() []string
	GetRemoveLabels() []string
}

func describeEdit(action string, number int32, req editRequest, title, body *string) (Intent, error) {
	intent := Intent{Action: action, Issue: number, Draft: Draft{Title: title, Body: body, Labels: req.GetAddLabels()}}
	for _, label := range req.GetAddLabels() {
		if names.Spelling(req.GetRemoveLabels(), label) != "" {
			return intent, fault.Invalid("the label %.100q is in both add_labels and remove_labels", label)
		}
	}
	return intent, checkTitle(title)
}

// planEdit plans the texts, the state and the labels.
func (w *Write) planEdit(ctx context.Context, world *facts.World, req editRequest, d Draft, issue *pb.Issue) (edit *pb.IssueEdit, err error) {
	edit = &pb.IssueEdit{Number: issue.GetNumber(), IsPullRequest: issue.GetIsPullRequest()}
	if d.Title != nil && *d.Title != issue.GetTitle() {
		edit.Title, w.Content.Title = d.Title, d.Title
		w.sets("title", true)
	}
	if old := footer.Strip(issue.GetBody()); d.Body != nil && *d.Body != old && req.GetBody() != old {
		edit.Body, w.Content.Body = new(sign(world, *d.Body)), d.Body
		w.sets("body", true)
	}
	if req.GetState() != issue.GetState() {
		edit.State = req.GetState()
	}
	edit.AddLabels, edit.RemoveLabels, err = w.planLabels(ctx, world, d, issue.GetLabels(), req.GetRemoveLabels())
	return edit, err
}

// finishEdit makes the edit the write's plan. The pull request is nil for an issue.
func (w *Write) finishEdit(ctx context.Context, world *facts.World, edit *pb.IssueEdit, issue *pb.Issue, pull *pb.PullRequest) (*Write, error) {
	w.Facts.State = edit.GetState()
	w.sets("state", edit.GetState() != "")
	if len(w.Facts.GetChanges()) == 0 {
		w.Unchanged = &pb.WriteResult{Number: issue.GetNumber(), Url: issue.GetUrl(), Labels: issue.GetLabels(), Note: "Nothing would change."}
	}
	w.Replaced = formerState(w.Facts.GetChanges(), issue, pull)
	w.Summary = fmt.Sprintf("Change the %s of #%d", strings.Join(w.Facts.GetChanges(), ", "), issue.GetNumber())
	if edit.GetBase() != "" {
		w.Summary += fmt.Sprintf(", so that it merges into %s and not %s", edit.GetBase(), pull.GetBase())
	}
	w.Plan = &pb.Plan{Change: &pb.Plan_IssueEdit{IssueEdit: edit}}
	if w.Unchanged != nil {
		return w, nil
	}
	if err := cmp.Or(w.lookAtReplacedTexts(ctx, world, world.Key.Issue(issue.GetNumber())), w.lookAtConsequences(ctx, world, issue)); err != nil {
		return nil, err
	}
	return w, nil
}

// lookAtConsequences tells the policy whether the edit could set off a merge, or is one of many that close others' issues.
func (w *Write) lookAtConsequences(ctx context.Context, world *facts.World, issue *pb.Issue) (err error) {
	closes := w.Facts.GetState() == "closed" && issue.GetState() == "open"
	if closes {
		if w.Facts.Target.BlocksMerge, err = world.Forge.BlocksMerge(ctx, world.Repo, issue.GetNumber()); err != nil {
			return err
		}
	}
	switch {
	case issue.GetIsPullRequest():
		w.Facts.Pull.AutoMerge, err = world.Forge.WillMerge(ctx, world.Repo, issue.GetNumber())
	case closes && !w.Facts.GetTarget().GetOwn():
		w.History = append(w.History, store.ClosedOthers(world.Call.Caller.GetId(), world.Key.Issue(issue.GetNumber())))
		w.Facts.History = &pb.History{}
		w.Facts.History.ClosedOfOthers, err = world.ClosedLately(ctx)
	}
	return err
}

func formerState(changes []string, issue *pb.Issue, pull *pb.PullRequest) *pb.FormerState {
	former := &pb.FormerState{}
	for _, field := range changes {
		switch field {
		case "title":
			former.Title = &issue.Title
		case "body":
			former.Body = &issue.Body
		case "state":
			former.State, former.CloseReason = &issue.State, &issue.CloseReason
		case "labels":
			former.Labels = &pb.Names{Names: issue.GetLabels()}
		case "assignees":
			former.Assignees = &pb.Names{Names: issue.GetAssignees()}
		case "milestone":
			former.Milestone = &issue.Milestone
		case "draft":
			former.Draft = new(pull.GetDraft())
		case "base":
			former.Base = new(pull.GetBase())
		case "reviewers":
			former.Reviewers = &pb.Names{Names: pull.GetReviewers()}
		}
	}
	return former
}

// findEdit returns a result if the forge shows all of an edit. One that takes several
// requests and was cut off between them counts as failed: it is safe to repeat.
func findEdit(ctx context.Context, w *facts.World, edit *pb.IssueEdit, _ forge.Marker) (*pb.WriteResult, error) {
	issue, err := w.Forge.Issue(ctx, w.Repo, edit.GetNumber())
	if err != nil || !shows(issue, edit) {
		return nil, err
	}
	if edit.Draft != nil || len(edit.GetAddReviewers()) > 0 || edit.GetBase() != "" {
		pull, err := w.Forge.Pull(ctx, w.Repo, edit.GetNumber())
		if err != nil || !pullShows(pull, edit) {
			return nil, err
		}
	}
	return &pb.WriteResult{Number: issue.GetNumber(), Url: issue.GetUrl(), Labels: issue.GetLabels()}, nil
}

func shows(issue *pb.Issue, edit *pb.IssueEdit) bool {
	return (edit.Title == nil || issue.GetTitle() == edit.GetTitle()) &&
		(edit.Body == nil || issue.GetBody() == edit.GetBody()) &&
		(edit.GetState() == "" || issue.GetState() == edit.GetState()) &&
		(edit.GetMilestone() == nil || issue.GetMilestone() == edit.GetMilestone().GetTitle()) &&
		hasChanged(issue.GetLabels(), facts.Labels(edit.GetAddLabels()).Names(), facts.Labels(edit.GetRemoveLabels()).Names()) &&
		hasChanged(issue.GetAssignees(), edit.GetAddAssignees(), edit.GetRemoveAssignees())
}

func pullShows(pull *pb.PullRequest, edit *pb.IssueEdit) bool {
	return (edit.Draft == nil || pull.GetDraft() == edit.GetDraft()) &&
		(edit.GetBase() == "" || pull.GetBase() == edit.GetBase()) &&
		hasChanged(pull.GetReviewers(), edit.GetAddReviewers(), nil)
}

// hasChanged reports whether a list has all the added names and none of the removed.
func hasChanged(list, added, removed []string) bool {
	has := func(name string) bool { return slices.Contains(list, name) }
	return !slices.ContainsFunc(added, func(name string) bool { return !has(name) }) && !slices.ContainsFunc(removed, has)
}
