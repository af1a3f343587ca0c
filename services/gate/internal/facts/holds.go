package facts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

// This file tells what waits for a person, and what one has approved.

// FileVersion names a file's content on a branch of the repository.
func (w *World) FileVersion(branch string, file *pb.PlannedFile) string {
	return hashOf(string(w.Key.Branch(branch)), file.GetPath(), file.GetNewMode(), file.GetNewBlob())
}

// Contents name a path's content before and after a change.
func Contents(file *pb.PlannedFile) (from, to string) {
	return hashOf(file.GetPath(), file.GetOldMode(), file.GetOldBlob()), hashOf(file.GetPath(), file.GetNewMode(), file.GetNewBlob())
}

// LastChanges returns the last change that some commits make to each path.
func LastChanges(update *pb.RefUpdate) map[string]*pb.PlannedFile {
	last := map[string]*pb.PlannedFile{}
	for _, commit := range update.GetCommits() {
		for _, file := range commit.GetFiles() {
			last[file.GetPath()] = file
		}
	}
	return last
}

func hashOf(parts ...string) string { return store.SHA256([]byte(strings.Join(parts, "\x00")))[:32] }

// Settled reports whether a person has approved a file's content for one of the branches, earlier or with this very write.
func (w *World) Settled(ctx context.Context, branches []string, file *pb.PlannedFile) (bool, error) {
	for _, branch := range branches {
		version := w.FileVersion(branch, file)
		if w.Call.ByPerson() && slices.Contains(w.Call.Approved.Approval.GetSettles(), version) {
			return true, nil
		}
		if at, err := w.sources.Store.Recall(ctx, store.Settled(version)); err != nil || !at.IsZero() {
			return err == nil, err
		}
	}
	return false, nil
}

// OpenHolds returns the caller's other writes to a branch that wait for approval, oldest first.
func (w *World) OpenHolds(ctx context.Context, branch string) ([]*pb.Approval, error) {
	if branch == "" || w.host == nil {
		return nil, nil
	}
	holds, err := w.sources.Store.OpenHolds(ctx, w.Call.Caller.GetId(), w.Key.Branch(branch))
	return slices.DeleteFunc(holds, func(held *pb.Approval) bool { return held.GetId() == w.Call.Operation }), err
}

// NotLanded returns a sentence on open holds of a branch.
func NotLanded(branch string, holds []*pb.Approval) string {
	return fmt.Sprintf("An earlier write to %s is not on the forge yet: it waits for approval %s.", branch, strings.Join(names.Of(holds, (*pb.Approval).GetId), ", "))
}

// BlameHolds adds to an error about a branch the caller's open holds on it, which may be its cause.
func (w *World) BlameHolds(ctx context.Context, branch string, failure error) error {
	f, ok := errors.AsType[*fault.Error](failure)
	if !ok || !fault.IsCallers(failure) || w.Call.Approved != nil {
		return failure
	}
	if holds, _ := w.OpenHolds(ctx, branch); len(holds) > 0 { // Without the hint, the failure still stands.
		return fault.Conflict("%s. %s Wait for it with get_approval.", strings.TrimSuffix(f.Message, "."), NotLanded(branch, holds))
	}
	return failure
}
