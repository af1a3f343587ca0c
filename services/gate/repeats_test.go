package gate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	pb "forgegate/proto/forgegate/v1"
)

// repeated reports whether a write was answered with the result of an earlier one.
func (w *world) repeated(result *pb.WriteResult, err error) bool {
	w.t.Helper()
	return strings.Contains(w.done(result, err).GetNote(), "repeats an earlier call")
}

func TestACommentIsNoRetryAfterTheCallersNextWriteToTheIssue(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.openPull()
	again, earlier := comment(app, "Please look again."), w.held(w.AddComment(w.claude, comment(app, "/lgtm")))
	w.done(w.AddComment(w.claude, again))
	w.approve(earlier)
	w.done(w.AddComment(w.claude, &pb.AddCommentRequest{Repo: app, IssueNumber: 2, Body: "Elsewhere"}))
	w.done(w.AddComment(w.agent("codex"), comment(app, "By another")))
	assert.True(t, w.repeated(w.AddComment(w.claude, again)))

	w.done(w.AddComment(w.claude, comment(app, "Fixed.")))
	assert.False(t, w.repeated(w.AddComment(w.claude, again)))
	last, err := w.AddComment(w.claude, again)
	assert.True(t, w.repeated(last, err))

	w.done(w.UpdateComment(w.claude, &pb.UpdateCommentRequest{Repo: app, CommentId: last.GetCommentId(), Body: "Never mind."}))
	assert.False(t, w.repeated(w.AddComment(w.claude, again)))
}

func TestAPullRequestIsOpenedAgainAfterItsCallerClosedIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.openPull()
	open := &pb.CreatePullRequestRequest{Repo: app, Head: "work", Title: "Work"}
	assert.True(t, w.repeated(w.CreatePullRequest(w.claude, open)))
	w.done(w.UpdatePullRequest(w.claude, &pb.UpdatePullRequestRequest{Repo: app, PullNumber: 2, State: "closed"}))
	assert.EqualValues(t, 3, w.done(w.CreatePullRequest(w.claude, open)).GetNumber())
}

func TestACommitIsNoRetryAfterTheCallersNextToTheSameFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.done(w.CommitFiles(w.claude, setFlag("off", "on")))
	w.done(w.CommitFiles(w.claude, addFile("work", "other.txt")))
	assert.True(t, w.repeated(w.CommitFiles(w.claude, setFlag("off", "on"))))
	w.done(w.CommitFiles(w.claude, setFlag("on", "half")))
	w.done(w.CommitFiles(w.claude, setFlag("half", "off")))
	assert.False(t, w.repeated(w.CommitFiles(w.claude, setFlag("off", "on"))))
}

func TestACommandIsNewAgainAfterACommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	for _, path := range []string{"a", "b"} {
		w.done(w.AddComment(w.claude, comment(app, "/retest")))
		w.done(w.CommitFiles(w.claude, addFile("work", path)))
	}
	assert.Len(t, w.app.Issues()[0].Comments, 2)
}
