package pipeline

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/store"
)

const (
	// firstLook is how long a call that lost its answer looks for the write, before it leaves that to recovery.
	firstLook = 8 * time.Second
	// giveUpAfter ends the search in a repository or with a credential that is gone for good.
	giveUpAfter = 7 * 24 * time.Hour
)

var errStillUnknown = fault.Later(firstLook,
	"the forge's answer was lost, and the gate does not know yet whether the write landed; the same call is safe to repeat, and will not make it twice")

// findOut asks the forge what became of a write. It never sends it again. A busy forge
// goes on with a request after the connection is gone, so absence proves nothing until Settle has passed.
func (d *Draft) findOut(ctx context.Context, write *store.Write, cause error) (result *pb.WriteResult, err error) {
	lease := max(d.Settle, firstLook+store.Lease/3)
	if errors.Is(cause, context.DeadlineExceeded) {
		lease *= 2
	}
	d.conclude(write, store.Unknown, &pb.Payload{Detail: d.Mask(cause.Error())}, func(tx *store.Tx) error { return tx.Extend(write, lease) })
	ctx, cancel := context.WithTimeout(ctx, firstLook+store.Lease/3-time.Second)
	defer cancel()
	var lookErr error
	_, err = AwaitForge(ctx, firstLook, 2*time.Second, func() (bool, error) {
		result, lookErr = d.find(ctx, d.Repo, write)
		return result != nil, nil
	})
	switch {
	case result != nil:
		return result, nil
	case !forge.Finished(cause) || err != nil || lookErr != nil:
		return nil, errStillUnknown
	}
	return nil, fault.Later(time.Second, "the forge failed, and the write did not land")
}

// Recover settles the writes that a dead gate left in flight or that a live one could
// not settle, and performs the approved writes that nobody is performing.
func (p *Pipeline) Recover(ctx context.Context, spawn func(func())) error {
	orphans, err := p.Store.Orphans()
	for _, write := range orphans {
		r := p.served(write.Decision.GetPayload().GetInput().GetCaller(), write.Decision.GetRepo(), write.RepoURL)
		if (r != nil || p.age(write) > giveUpAfter) && p.Store.Change(func(tx *store.Tx) error { return tx.Adopt(write) }) == nil {
			spawn(func() { p.settle(ctx, r, write) })
		}
	}
	return errors.Join(err, p.resumeApproved(ctx, spawn))
}

func (p *Pipeline) settle(ctx context.Context, r *Repo, write *store.Write) {
	ctx, cancel := context.WithTimeout(ctx, store.Lease-time.Second)
	defer cancel()
	var result *pb.WriteResult
	age := p.age(write) // Before the look, which may be slow.
	err := errors.New("no gate serves its repository any more")
	if r != nil {
		err = p.authorize(ctx, write.Decision.GetPayload().GetInput().GetCaller(), r)
	}
	if err == nil {
		result, err = p.find(ctx, r, write)
	}
	switch {
	case result != nil:
		p.complete(write, result)
	case err == nil && age < p.Settle+store.Lease/3:
		// Its gate died, and the forge may still be at work on it.
		again := min(store.Lease, p.Settle+store.Lease/3-age)
		_ = p.Store.Change(func(tx *store.Tx) error { return tx.Extend(write, again) }) // Otherwise the full lease passes first.
	case err == nil:
		p.fail(write, "the write was cut off, and the forge does not bear it out")
	case age > giveUpAfter:
		p.conclude(write, store.Unknown, &pb.Payload{Detail: "gave up looking: " + p.Secrets.Mask(err.Error())}, func(tx *store.Tx) error { return tx.Release(write) })
	case age < time.Hour:
		_ = p.Store.Change(func(tx *store.Tx) error { return tx.Extend(write, 2*time.Second) }) // Otherwise the full lease passes first.
	}
}

func (p *Pipeline) age(write *store.Write) time.Duration {
	return p.Now().Sub(write.Decision.GetTime().AsTime())
}

// find returns the result of a write that landed, or nil.
func (p *Pipeline) find(ctx context.Context, r *Repo, write *store.Write) (result *pb.WriteResult, err error) {
	m := forge.Marker{Text: marker(write.Decision.GetOperationId()), Since: time.Now().Add(-p.age(write))}
	switch change := write.Plan.GetChange().(type) {
	case *pb.Plan_RefUpdate:
		result, err = p.findRefUpdate(ctx, r, change.RefUpdate)
	case *pb.Plan_IssueEdit:
		result, err = findEdit(ctx, r, change.IssueEdit)
	case *pb.Plan_CommentEdit:
		var comment *pb.Comment
		comment, _, err = r.Forge.Comment(ctx, r.Repo, change.CommentEdit.GetCommentId())
		if strings.Contains(comment.GetBody(), marker(write.Decision.GetOperationId())) {
			result = &pb.WriteResult{CommentId: comment.GetId()}
		}
	case *pb.Plan_Merge:
		var pull *pb.PullRequest
		if pull, err = r.Forge.Pull(ctx, r.Repo, change.Merge.GetNumber()); pull.GetState() == "merged" {
			result = &pb.WriteResult{Number: pull.GetNumber(), Url: pull.GetUrl(), Commit: pull.GetMergeCommit()}
		}
	case *pb.Plan_NewStatus:
		var checks []*pb.Check
		checks, err = r.Forge.Checks(ctx, r.Repo, change.NewStatus.GetCommit(), "")
		if slices.ContainsFunc(checks, func(c *pb.Check) bool { return c.GetDescription() == change.NewStatus.GetDescription() }) {
			result = &pb.WriteResult{Commit: change.NewStatus.GetCommit()}
		}
	case *pb.Plan_NewIssue:
		result, err = r.Forge.FindIssue(ctx, r.Repo, change.NewIssue, m)
	case *pb.Plan_NewPullRequest:
		result, err = r.Forge.FindPull(ctx, r.Repo, change.NewPullRequest, m)
	case *pb.Plan_NewComment:
		result, err = r.Forge.FindComment(ctx, r.Repo, change.NewComment, m)
	case *pb.Plan_NewReview:
		result, err = r.Forge.FindReview(ctx, r.Repo, change.NewReview, m)
	case *pb.Plan_NewRelease:
		result, err = r.Forge.FindRelease(ctx, r.Repo, change.NewRelease, m)
	default:
		err = fault.Conflict("this write creates nothing that could be found again on the forge")
	}
	if fault.Is(err, codes.NotFound) {
		return nil, nil //nolint:nilnil // what it would have changed is gone
	}
	return result, err
}

func (p *Pipeline) findRefUpdate(ctx context.Context, r *Repo, update *pb.RefUpdate) (*pb.WriteResult, error) {
	view, err := p.view(ctx, r)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	head := view.Head(update.GetBranch())
	landed := head == update.GetNewCommit()
	if !landed && head != "" && head != update.GetOldCommit() && update.GetNewCommit() != "" {
		landed, err = view.Contains(ctx, head, update.GetNewCommit())
	}
	if !landed {
		return nil, err
	}
	return r.moved(update), nil
}

// findEdit returns a result if the forge bears out all of an edit. One that takes
// several requests and was cut off between them counts as failed: it is safe to repeat.
func findEdit(ctx context.Context, r *Repo, edit *pb.IssueEdit) (*pb.WriteResult, error) {
	issue, err := r.Forge.Issue(ctx, r.Repo, edit.GetNumber())
	if err != nil || !shows(issue, edit) {
		return nil, err
	}
	if edit.Draft != nil || len(edit.GetAddReviewers()) > 0 {
		pull, err := r.Forge.Pull(ctx, r.Repo, edit.GetNumber())
		asked := func(login string) bool { return slices.Contains(pull.GetReviewers(), login) }
		if err != nil || edit.Draft != nil && pull.GetDraft() != edit.GetDraft() || !all(edit.GetAddReviewers(), asked) {
			return nil, err
		}
	}
	return &pb.WriteResult{Number: issue.GetNumber(), Url: issue.GetUrl(), Labels: issue.GetLabels()}, nil
}

func shows(issue *pb.Issue, edit *pb.IssueEdit) bool {
	has := func(l *pb.Label) bool { return slices.Contains(issue.GetLabels(), l.GetName()) }
	assigned := func(login string) bool { return slices.Contains(issue.GetAssignees(), login) }
	return (edit.Title == nil || issue.GetTitle() == edit.GetTitle()) &&
		(edit.Body == nil || issue.GetBody() == edit.GetBody()) &&
		(edit.GetState() == "" || issue.GetState() == edit.GetState()) &&
		(edit.GetMilestone() == nil || issue.GetMilestone() == edit.GetMilestone().GetTitle()) &&
		all(edit.GetAddLabels(), has) && !slices.ContainsFunc(edit.GetRemoveLabels(), has) &&
		all(edit.GetAddAssignees(), assigned) && !slices.ContainsFunc(edit.GetRemoveAssignees(), assigned)
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
