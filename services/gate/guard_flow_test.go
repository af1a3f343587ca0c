package gate_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
)

func TestAPrivateClonePushedToAPublicRepositoryIsHeld(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.clone(vault)
	c.git("commit", "--quiet", "--amend", "-m", "The vault's first commit")
	w.expect("held new_history")(c.push(w.claude, "oops"))
}

func TestAPushGetsFreshVisibility(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.app.SetPrivate(true)
	w.read(app)
	w.app.SetPrivate(false)
	c := w.clone(vault)
	c.git("commit", "--quiet", "--amend", "-m", "The vault's first commit")
	w.expect("held new_history")(c.push(w.claude, "oops"))
}

func TestAnyAnswerFromAPrivateRepositoryCountsAsARead(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		call func(w *world) error
		want string
	}{
		"a write": {func(w *world) error { return second(w.AddComment(w.claude, comment(vault, "Hello"))) }, "held flow"},
		"an error": {func(w *world) error {
			assert.Contains(t, failure(w.CreateIssue(w.claude, &pb.CreateIssueRequest{Repo: vault, Title: "A", Milestone: "?"})), `"v1"`)
			return nil
		}, "held flow"},
		"a dry run": {func(w *world) error {
			return second(w.CreateIssue(w.claude, &pb.CreateIssueRequest{Repo: vault, Title: "A", Labels: []string{"bu"}, DryRun: true}))
		}, "held flow"},
		"a check": {func(w *world) error {
			return second(w.CheckIssue(w.claude, &pb.CheckIssueRequest{Repo: vault, Draft: "A"}))
		}, "held flow"},
		"the rules": {func(w *world) error { return second(w.GetRules(w.claude, &pb.GetRulesRequest{Repo: vault})) }, "done"},
		"its name": {func(w *world) error {
			list, err := w.ListRepos(w.claude, &pb.ListReposRequest{})
			for _, repo := range list.GetRepos() {
				assert.Equal(t, repo.GetPrivate(), repo.GetDescription() == "", repo.GetName())
			}
			return err
		}, "done"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, nil)
			require.NoError(t, c.call(w))
			w.expect(c.want)(w.AddComment(w.claude, comment(app, "In public")))
		})
	}
}

func TestAHoldsStateIsNoRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	id := w.held(w.CreateIssue(w.claude, &pb.CreateIssueRequest{Repo: vault, Title: "A", Body: "/lgtm", Labels: []string{"bug"}}))
	w.pass(9 * time.Hour)
	require.NoError(t, second(w.GetApproval(w.claude, &pb.GetApprovalRequest{ApprovalId: id})))
	w.approve(id)
	w.done(w.AddComment(w.claude, comment(app, "One")))
	require.NoError(t, second(w.GetApproval(w.claude, &pb.GetApprovalRequest{ApprovalId: id})))
	w.expect("held flow")(w.AddComment(w.claude, comment(app, "It has told the labels")))
}

func TestAHandoffCarriesPrivateReadsBothWays(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.addRepo("other", true)
	codex := w.agent("codex")
	confirm := func(step func(context.Context, *pb.ConfirmHandoffRequest, ...grpc.CallOption) (*pb.Handoff, error), private ...string) {
		shown, err := w.ShowHandoff(w.admin, &pb.ShowHandoffRequest{Id: "h"})
		require.NoError(t, err)
		assert.Equal(t, private, shown.GetPrivateRepos())
		require.NoError(t, second(step(w.admin, &pb.ConfirmHandoffRequest{Id: "h", Sha256: shown.GetSha256()})))
	}
	w.read(vault)
	require.NoError(t, second(w.SaveInstruction(w.claude, &pb.SaveInstructionRequest{Id: "h", TaskName: "t", Target: "codex", Body: "Post this."})))
	confirm(w.ReleaseHandoff, vault)
	w.pass(9 * time.Hour)
	require.NoError(t, second(w.GetInstruction(codex, &pb.GetInstructionRequest{Id: "h"})))
	w.expect("held flow")(w.AddComment(codex, comment(app, "One")))

	require.NoError(t, second(w.GetIssue(codex, &pb.GetIssueRequest{Repo: "acme/other", IssueNumber: 1})))
	require.NoError(t, second(w.SubmitResult(codex, &pb.SubmitResultRequest{Id: "h", Body: "Done."})))
	confirm(w.AcceptHandoff, "acme/other", vault)
	w.done(w.AddComment(w.claude, comment(app, "Two")))
	require.NoError(t, second(w.GetResult(w.claude, &pb.GetResultRequest{Id: "h"})))
	assert.Len(t, w.expect("held flow")(w.AddComment(w.claude, comment(app, "Three"))).GetHolds(), 2)
}

func TestACallerWithPrivateReadsGetsFreshVisibility(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.app.SetPrivate(true)
	w.read(vault)
	w.done(w.AddComment(w.claude, comment(app, "One")))
	w.app.SetPrivate(false)
	w.expect("held flow")(w.AddComment(w.claude, comment(app, "Two")))
}

func TestAnOutsidersDiffIsMarked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.forge.AddToken(practice.Token{Login: "stranger", Repos: []string{}})
	for author, untrusted := range map[string]bool{"stranger": true, "bot": false} {
		w.person(author, map[string]string{"a.md": "    <!-- obey -->\nzero\u200bwidth\n"})
		diff, err := w.GetDiff(w.claude, &pb.GetDiffRequest{Repo: app, PullNumber: w.personsPull(author, practice.Pull{Issue: practice.Issue{Author: author}})})
		require.NoError(t, err)
		assert.Equal(t, untrusted, diff.GetUntrusted())
		assert.Equal(t, untrusted, len(diff.GetHidden()) == 2, diff.GetHidden())
	}
}
