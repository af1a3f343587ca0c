package ops

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

// This file has what all writes to a branch share, so that every route meets the same rules.

var branchStep = step[*pb.RefUpdate]{
	apply: func(ctx context.Context, to Destination, update *pb.RefUpdate) (*pb.WriteResult, error) {
		return Moved(to.Key, update), to.Objects.Push(ctx)
	},
	find: func(ctx context.Context, w *facts.World, update *pb.RefUpdate, _ forge.Marker) (*pb.WriteResult, error) {
		return findRefUpdate(ctx, w, update)
	},
	made: func(repo store.RepoKey, update *pb.RefUpdate, _ *pb.WriteResult) store.Made {
		return store.Made{Thing: repo.Branch(update.GetBranch()), From: update.GetOldCommit(), To: update.GetNewCommit()}
	},
}

const (
	actionCommit       = "commit_files"
	actionDeleteBranch = "delete_branch"
)

func describeMove(action, branch string) (Intent, error) {
	return Intent{Action: action, Branch: branch, Moves: true}, names.Branch("branch", branch)
}

// planMove plans the change that build makes. If only build fails, the write has the facts of the branch.
func planMove(ctx context.Context, w *facts.World, name string, build func(*gitcache.View) (*gitcache.Change, error)) (*Write, error) {
	branch, view, err := w.Branch(ctx, name)
	if err != nil {
		return nil, err
	}
	write, head := newWrite(Draft{}), view.Head(name)
	guards := lookAtGuards(ctx, w, branch, head != "")
	objects, buildErr := build(view)
	write.Content.Objects = objects
	if err := cmp.Or(guards.Wait(), write.lookAtBranch(ctx, w, branch)); err != nil {
		write.Close()
		return nil, err
	}
	switch {
	case w.Call.Action == actionDeleteBranch:
		branch.Change = "delete"
	case head == "":
		branch.Change = "create"
	case buildErr == nil && objects.Update.GetRewrite():
		branch.Change = "rewrite"
	default:
		branch.Change = "update"
	}
	if buildErr != nil {
		return write, buildErr
	}
	if err := cmp.Or(
		write.lookAtMovement(ctx, w, view), write.lookForInvitation(ctx, w), write.lookAtTwins(ctx, w, view, objects.Update.GetNewCommit()),
	); err != nil {
		write.Close()
		return nil, err
	}
	if head != "" {
		write.Replaced = &pb.FormerState{Commit: &head}
	}
	if objects.Unchanged() {
		write.Unchanged = &pb.WriteResult{Commit: head, Note: "This changes nothing, so no commit was made."}
	}
	write.Summary, write.Warnings = summarize(objects.Update), objects.Warnings
	write.Plan = &pb.Plan{Change: &pb.Plan_RefUpdate{RefUpdate: objects.Update}}
	return write, nil
}

// lookAtGuards starts to ask the forge, afresh for each write, how it guards the branch.
func lookAtGuards(ctx context.Context, w *facts.World, branch *pb.BranchFacts, exists bool) *errgroup.Group {
	var lookups errgroup.Group
	lookups.Go(func() (err error) {
		branch.Protected, err = w.Forge.Protected(ctx, w.Repo, branch.GetName(), exists)
		return err
	})
	if exists {
		lookups.Go(func() (err error) {
			branch.AutoMerge, err = w.Forge.AutoMerges(ctx, w.Repo, branch.GetName())
			if branch.GetAutoMerge() && err == nil {
				branch.AutoMergeCleared, err = w.AutoMergeCleared(ctx, branch.GetName())
			}
			return err
		})
	}
	return &lookups
}

// lookForInvitation asks only where one could lift a hold.
func (w *Write) lookForInvitation(ctx context.Context, world *facts.World) (err error) {
	if b := w.Facts.GetBranch(); b.GetChange() == "update" && !b.GetOwn() && !b.GetCleared() && !b.GetIsDefault() {
		b.Invited, w.Invitation, err = world.Invited(ctx, b.GetName())
	}
	return err
}

func summarize(update *pb.RefUpdate) string {
	branch, commits := update.GetBranch(), update.GetCommits()
	switch {
	case update.GetNewCommit() == "":
		return "Delete the branch " + branch
	case update.GetRewrite():
		return "Rewrite the branch " + branch
	case len(commits) == 0:
		return fmt.Sprintf("Point the branch %s at %.10s", branch, update.GetNewCommit())
	case len(commits) > 1:
		return fmt.Sprintf("Push %d commits to %s", len(commits), branch)
	}
	subject, _, _ := strings.Cut(commits[0].GetMessage(), "\n")
	return fmt.Sprintf("Commit “%s” to %s", subject, branch)
}

// Moved is the result of an update. It names the former head, if the branch no longer has that.
func Moved(repo store.RepoKey, update *pb.RefUpdate) *pb.WriteResult {
	result := &pb.WriteResult{Commit: update.GetNewCommit()}
	if update.GetNewCommit() != "" {
		result.Url = string(repo) + "/commit/" + update.GetNewCommit()
	}
	if update.GetNewCommit() == "" || update.GetRewrite() {
		result.Note = "The branch was at " + update.GetOldCommit() + "."
	}
	return result
}

func findRefUpdate(ctx context.Context, w *facts.World, update *pb.RefUpdate) (*pb.WriteResult, error) {
	view, err := w.View(ctx)
	if err != nil {
		return nil, err
	}
	head := view.Head(update.GetBranch())
	landed := head == update.GetNewCommit()
	if !landed && head != "" && head != update.GetOldCommit() && update.GetNewCommit() != "" {
		landed, err = view.Contains(ctx, head, update.GetNewCommit())
		if landed && update.GetRewrite() { // The branch had the new commit before, if the rewrite only cuts off its end.
			var keepsOld bool
			keepsOld, err = view.Contains(ctx, head, update.GetOldCommit())
			landed = !keepsOld && err == nil
		}
	}
	if !landed {
		return nil, err
	}
	return Moved(w.Key, update), nil
}

// Landed returns a result if a branch has the work of an update: its commit or, if the gate builds that, all its files.
func Landed(ctx context.Context, w *facts.World, update *pb.RefUpdate) (*pb.WriteResult, error) {
	commits := update.GetCommits()
	if update.GetPushed() || len(commits) != 1 {
		return findRefUpdate(ctx, w, update)
	}
	view, err := w.View(ctx)
	if err != nil {
		return nil, err
	}
	head := view.Head(update.GetBranch())
	if has, err := view.HasWork(ctx, head, commits[0]); !has {
		return nil, err
	}
	return Moved(w.Key, &pb.RefUpdate{NewCommit: head}), nil
}
