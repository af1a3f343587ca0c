package store

import (
	"strings"

	pb "forgegate/proto/forgegate/v1"
)

// Without a request_id, an identical request is taken for a retry. That ends when the caller has had
// its answer and then written to the same thing, or to what the first call made.

// target is the issue, pull request, comment, branch or files that a write changes or adds to, if there is one.
func (w *Write) target() Thing {
	switch change := w.Plan.GetChange().(type) {
	case *pb.Plan_NewComment:
		return w.Repo.Issue(change.NewComment.GetNumber())
	case *pb.Plan_NewReview:
		return w.Repo.Issue(change.NewReview.GetNumber())
	case *pb.Plan_Merge:
		return w.Repo.Issue(change.Merge.GetNumber())
	}
	if w.paths != "" {
		// Conversations that share a token may share a branch too, and a commit to other files undoes nothing.
		return w.Subject + Thing(" "+w.paths)
	}
	return w.Subject
}

// code stands for all of a repository's branches.
func (r RepoKey) code() Thing { return Thing(r + " code") }

// freedBy returns the things to which a later write frees the key of this one, which has just landed.
func (w *Write) freedBy(made Made) (target, product Thing) {
	if w.Explicit() || w.Awaited == nil || !w.Awaited() {
		return "", ""
	}
	switch change := w.Plan.GetChange().(type) {
	case *pb.Plan_NewPullRequest:
		return w.Repo.Branch(change.NewPullRequest.GetHead()), made.Thing // Deleting its branch closes it.
	case *pb.Plan_RefUpdate:
		return w.target(), ""
	case *pb.Plan_NewComment:
		// A command to a bot, such as /retest, means something new once there is new code.
		if strings.IndexAny(change.NewComment.GetBody(), "/@") == 0 {
			return w.target(), w.Repo.code()
		}
	}
	return w.target(), made.Thing
}

// freeEarlierKeys frees the keys of the writes that had ended before this one, which has just landed, was decided.
func (tx *Tx) freeEarlierKeys(w *Write, made Made) (err error) {
	caller := w.Decision.GetCaller()
	// A person chooses when an approved write lands, so it says nothing of what the caller has heard.
	if target := w.target(); target != "" && !w.Approved() {
		also := target
		if w.Plan.GetRefUpdate() != nil {
			also = w.Repo.code()
		}
		_, err = tx.Exec(`DELETE FROM writes WHERE (caller = $1 AND target = $2 AND target <> '' OR caller = $1 AND product IN ($2, $4) AND product <> '')
			AND keep_until - keep_for <= $3`, caller, target, w.Decision.GetTime().AsTime().UnixMicro(), also)
	}
	if err == nil && made.From != "" {
		// A commit that was reverted, or whose branch was deleted, is no longer there, even if its caller never had the answer.
		_, err = tx.Exec(`DELETE FROM writes WHERE caller = $1 AND branch = $2 AND branch <> '' AND retry_key = fingerprint AND lease_until IS NULL
			AND ($3 OR undo = $4)`, caller, made.Thing, made.deletes(), w.effect)
	}
	return err
}
