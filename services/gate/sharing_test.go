package gate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

// twoForges returns gates that share a data folder, and give their different forges one name.
func twoForges(t *testing.T) (first, second *world) {
	first = newWorld(t, nil)
	return first, newWorld(t, nil, func(w *world) { w.config.DataDir = first.config.DataDir })
}

func TestAPrivateReadTaintsWritesToItsNamesakeOnAnotherForge(t *testing.T) {
	t.Parallel()
	private, public := twoForges(t)
	private.app.SetPrivate(true)
	private.read(app)

	id := public.held(public.AddComment(public.claude, comment(app, "From inside")))
	assert.Equal(t, []string{private.forge.URL + "/" + app}, public.show(id).GetPrivateRepos())
	private.done(private.AddComment(private.claude, comment(app, "At home")))

	_, err := public.Approve(public.admin, &pb.ApproveRequest{Id: id, Sha256: public.show(id).GetSha256(), ClearHours: 1})
	require.NoError(t, err)
	public.done(public.AddComment(public.claude, comment(app, "Cleared")))
}

func TestOwnershipDoesNotCrossToANamesakeOnAnotherForge(t *testing.T) {
	t.Parallel()
	first, second := twoForges(t)
	issue, retitle := &pb.CreateIssueRequest{Repo: app, Title: "Mine"}, &pb.UpdateIssueRequest{Repo: app, IssueNumber: 2, Title: new("Changed")}
	first.done(first.CreateIssue(first.claude, issue))
	second.done(second.CreateIssue(second.agent("codex"), issue))
	first.done(first.CommitFiles(first.claude, addFile("work", "a")))
	second.done(second.CommitFiles(second.agent("codex"), addFile("work", "b")))

	assert.Contains(t, failure(first.UpdateIssue(first.agent("codex"), retitle)), "[own_text]")
	first.done(first.UpdateIssue(first.claude, retitle))
	first.done(first.CommitFiles(first.claude, addFile("work", "c")))
}

func TestRenamingAForgeLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.done(w.CommitFiles(w.claude, addFile("work", "a")))
	w.config.Forges[0].Name = "renamed"
	w.reopen()
	w.done(w.CommitFiles(w.claude, addFile("work", "b")))
}

func TestAnApprovedWriteGoesToTheRepositoryThatWasShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, func(w *world) { w.config.Forges[0].Owner = "acme" })
	id := w.held(w.AddComment(w.claude, comment("app", "/lgtm")))
	namesake, err := w.forge.AddRepo(practice.Repo{Owner: "other", Name: "app"})
	require.NoError(t, err)
	namesake.AddIssue(practice.Issue{Title: "Another", Author: "bot"})
	w.config.Forges[0].Owner, w.config.Policy.Repos = "other", []string{"*/*"}
	w.reopen()

	assert.Equal(t, "done", w.approve(id).GetState())
	assert.Len(t, w.app.Issues()[0].Comments, 1)
	assert.Empty(t, namesake.Issues()[0].Comments)
}

func TestAnApprovedWriteKeepsToItsAccountOnAForgeThatIsListedTwice(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, func(w *world) {
		second := w.config.Forges[0]
		second.Name, second.Token = "second", gate.Secret(w.forge.AddUser("other"))
		w.config.Forges = append(w.config.Forges, second)
	})
	assert.Equal(t, "done", w.approve(w.held(w.AddComment(w.claude, comment("second:"+app, "/lgtm")))).GetState())
	assert.Equal(t, "other", w.app.Issues()[0].Comments[0].Author)
	assert.Contains(t, failure(w.AddComment(w.claude, comment("second:else/where", "Hello"))), "second:else/where is outside")
}

func TestAClearanceSurvivesAChangeOfNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.read(vault)
	id := w.held(w.AddComment(w.claude, comment(app, "One")))
	w.config.Forges = append(w.config.Forges, newWorld(t, nil).config.Forges[0])
	w.config.Forges[0].Name = "renamed"
	w.reopen()
	_, err := w.Approve(w.admin, &pb.ApproveRequest{Id: id, Sha256: w.show(id).GetSha256(), ClearHours: 1})
	require.NoError(t, err)
	w.done(w.AddComment(w.claude, comment("renamed:"+app, "Two")))
}
