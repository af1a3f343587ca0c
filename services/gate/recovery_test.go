package gate_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
)

// pastLease is long enough for a lease to run out, and short enough for a repeat to count as one.
const pastLease = 30 * time.Second

func TestACommitIsNewAgainAfterARecoveredRevert(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.done(w.CommitFiles(w.claude, setFlag("off", "on")))
	w.losingOutcomes(func() { w.done(w.CommitFiles(w.claude, setFlag("on", "off"))) })
	assert.Equal(t, codes.Unavailable, code(w.CommitFiles(w.claude, setFlag("off", "on"))), "until the revert is recorded")
	w.pass(pastLease)

	w.done(w.CommitFiles(w.claude, setFlag("off", "on")))
	flag, err := w.app.File("work", "flag")
	require.NoError(t, err)
	assert.Equal(t, "on\n", flag)
}

func TestWhatACallerHasJustMadeIsNeverTakenForAnothers(t *testing.T) {
	t.Parallel()
	type write func(w *world, made *pb.WriteResult) (*pb.WriteResult, error)
	for name, c := range map[string]struct{ create, change write }{
		"issue": {
			func(w *world, _ *pb.WriteResult) (*pb.WriteResult, error) {
				return w.CreateIssue(w.claude, &pb.CreateIssueRequest{Repo: app, Title: "Mine"})
			},
			func(w *world, made *pb.WriteResult) (*pb.WriteResult, error) {
				return w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: app, IssueNumber: made.GetNumber(), Title: new("Changed")})
			},
		},
		"comment": {
			func(w *world, _ *pb.WriteResult) (*pb.WriteResult, error) {
				return w.AddComment(w.claude, comment(app, "Mine"))
			},
			func(w *world, made *pb.WriteResult) (*pb.WriteResult, error) {
				return w.UpdateComment(w.claude, &pb.UpdateCommentRequest{Repo: app, CommentId: made.GetCommentId(), Body: "Changed"})
			},
		},
		"branch": {
			func(w *world, _ *pb.WriteResult) (*pb.WriteResult, error) {
				return w.CommitFiles(w.claude, addFile("work", "a"))
			},
			func(w *world, _ *pb.WriteResult) (*pb.WriteResult, error) {
				return w.DeleteBranch(w.claude, &pb.DeleteBranchRequest{Repo: app, Branch: "work"})
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, nil)
			var made *pb.WriteResult
			w.losingOutcomes(func() { made = w.done(c.create(w, nil)) })
			assert.Equal(t, codes.Unavailable, code(c.change(w, made)))
			w.pass(pastLease)
			w.done(c.change(w, made))
		})
	}
}

func TestAWriteIsNotTakenForLostWhileTheForgeHidesItsRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.losingOutcomes(func() { w.done(w.AddComment(w.claude, comment(app, "Hello"))) })
	w.forge.Inject(practice.Fault{Status: http.StatusNotFound})
	w.pass(pastLease)
	assert.Empty(t, w.records("failed"))

	w.forge.Heal()
	w.pass(pastLease)
	assert.Len(t, w.records("done"), 1)
}

func TestNoWriteCoversUpTheCallersOwnUnrecordedOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	id := w.done(w.AddComment(w.claude, comment(app, "One"))).GetCommentId()
	w.done(w.CommitFiles(w.claude, addFile("work", "a")))
	w.losingOutcomes(func() {
		w.done(w.UpdateComment(w.claude, &pb.UpdateCommentRequest{Repo: app, CommentId: id, Body: "Two"}))
		w.done(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: app, IssueNumber: 1, State: "closed"}))
		w.done(w.DeleteBranch(w.claude, &pb.DeleteBranchRequest{Repo: app, Branch: "work"}))
	})
	assert.Equal(t, codes.Unavailable, code(w.UpdateComment(w.claude, &pb.UpdateCommentRequest{Repo: app, CommentId: id, Body: "Three"})))
	assert.Equal(t, codes.Unavailable, code(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: app, IssueNumber: 1, State: "open"})))
	assert.Equal(t, codes.Unavailable, code(w.CommitFiles(w.claude, addFile("work", "b"))))
	w.pass(pastLease)
	assert.Empty(t, w.records("failed"))
	assert.Len(t, w.records("done"), 5)
}

func TestAnApprovedEditThatSomeoneHasUndoneIsNotSentAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, rule(`hold contains "closing" if input.state == "closed"`))
	id := w.held(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: app, IssueNumber: 1, State: "closed"}))
	w.losingOutcomes(func() { w.approve(id) })
	w.done(w.UpdateIssue(w.agent("codex"), &pb.UpdateIssueRequest{Repo: app, IssueNumber: 1, State: "open"}))
	w.pass(pastLease)
	w.pass(pastLease)
	assert.Equal(t, "stopped", w.show(id).GetState())
	assert.False(t, w.app.Issues()[0].Closed)
}
