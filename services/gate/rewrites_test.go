package gate_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

func (c *clone) amend(message string) *clone {
	c.git("commit", "--quiet", "--amend", "--allow-empty", "-m", message)
	return c
}

func (c *clone) at(branch string) *clone {
	c.git("fetch", "--quiet", "--prune")
	c.git("checkout", "--quiet", "--detach", "origin/"+branch)
	return c
}

func (c *clone) rebase(args ...string) *clone {
	c.git("fetch", "--quiet")
	c.git(append([]string{"rebase", "--quiet"}, args...)...)
	return c
}

func TestWhoseACommitIsComesFromTheStore(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.clone(app).commit("First", map[string]string{"a": "1"})
	c.git("commit", "--quiet", "--amend", "--no-edit", "--author", "A Person <person@example.com>")
	first := w.done(c.push(w.claude, "work")).GetCommit()
	assert.Contains(t, w.done(c.amend("Reworded").push(w.claude, "work")).GetNote(), first)
	assert.Equal(t, first, w.records("done")[0].GetPayload().GetChange().GetReplaced().GetCommit())

	w.clone(app).at("work").commit("A fix under the agent's name", map[string]string{"b": "2"}).pushAsPerson("work")
	theirs := w.app.Head("work")
	w.done(c.at("work").commit("On top", map[string]string{"c": "3"}).push(w.claude, "work"))
	w.done(c.amend("Only my own").push(w.claude, "work"))

	w.person("main", map[string]string{"d": "4"})
	held := w.expect("held rewrites")(c.rebase("origin/main").push(w.claude, "work"))
	assert.Equal(t, "this would drop or change others' commits: "+theirs[:10]+" A fix under the agent's name", held.GetHolds()[0].GetMessage())
	w.expect("held branch_ownership rewrites")(c.push(w.agent("codex"), "work"))
	require.Equal(t, "done", w.approve(held.GetApprovalId()).GetState())
	w.person("main", map[string]string{"e": "5"})
	w.done(c.rebase("origin/main").amend("Nobody is asked twice").push(w.claude, "work"))
	c.git("reset", "--quiet", "--hard", "HEAD~")
	w.done(c.push(w.claude, "work"))
	c.git("rm", "--quiet", "a")
	w.expect("held rewrites")(c.amend("A fix under the agent's name").push(w.claude, "work"))
	c.git("reset", "--quiet", "--hard", "HEAD~")
	w.expect("held rewrites")(c.push(w.claude, "work"))
}

func TestUpdateBranchDoesNotEndRewriting(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ base, extra, want string }{
		"a plain merge":       {"main", "", "done"},
		"from another base":   {"stable", "", "done"},
		"a merge with a fix":  {"main", "fixed", "held rewrites"},
		"from a third branch": {"theirs", "", "held rewrites"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, nil)
			w.person("stable", map[string]string{"s": "1"})
			mine := w.clone(app).commit("Mine", map[string]string{"a": "1"})
			w.done(mine.push(w.claude, "work"))
			w.done(w.CreatePullRequest(w.claude, &pb.CreatePullRequestRequest{Repo: app, Head: "work", Base: "stable", Title: "Work"}))
			w.person(c.base, map[string]string{"b": "2"})
			reviewer := w.clone(app).at("work")
			reviewer.git("merge", "--no-commit", "origin/"+c.base)
			reviewer.commit("Update branch", map[string]string{"c": c.extra}).pushAsPerson("work")

			w.expect(c.want)(mine.amend("Better").push(w.claude, "work"))
		})
	}
}

func TestOthersCommitsThatTheCallerTookInMustStayOnTheForge(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.personsPull("reviewed", practice.Pull{})
	w.person("draft", map[string]string{"d": "1"})
	for _, base := range []string{"reviewed", "draft"} {
		w.done(w.CommitFiles(w.claude, from(base, addFile("on-"+base, "mine"))))
	}
	w.done(w.CreateBranch(w.claude, &pb.CreateBranchRequest{Repo: app, Branch: "copy", Base: "on-draft"}))
	c := w.clone(app)
	c.git("push", "--quiet", "--delete", "origin", "reviewed", "draft")

	w.done(c.at("on-reviewed").rebase("--onto", "origin/main", "HEAD~").push(w.claude, "on-reviewed"))
	w.done(c.at("on-draft").rebase("--onto", "origin/main", "HEAD~").push(w.claude, "on-draft"))
	w.expect("held rewrites")(c.push(w.claude, "copy"))
	w.expect("held branch_deletion")(w.DeleteBranch(w.claude, &pb.DeleteBranchRequest{Repo: app, Branch: "copy"}))
}

func TestFollowingWhatOthersDidToTheBase(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	number := w.personsPull("base", practice.Pull{})
	w.done(w.CommitFiles(w.claude, from("base", addFile("work", "mine"))))
	person, c := w.clone(app).at("base"), w.clone(app)
	person.git("commit", "--quiet", "--amend", "--no-edit")
	person.pushAsPerson("base")
	w.done(c.at("work").rebase("--onto", "origin/base", "HEAD~").push(w.claude, "work"))

	w.person("base", map[string]string{"more": "1"})
	w.merge(number, "squash")
	c.git("push", "--quiet", "--delete", "origin", "base")
	w.done(c.rebase("--onto", "origin/main", "HEAD~").push(w.claude, "work"))

	w.person("work", map[string]string{"fix": "1"})
	person.at("work").pushAsPerson("main")
	w.done(w.DeleteBranch(w.claude, &pb.DeleteBranchRequest{Repo: app, Branch: "work"}))
}

func TestAPullRequestThatWasMergedIntoTheBranchIsOthersWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.clone(app).commit("Mine", map[string]string{"a": "1"})
	w.done(c.push(w.claude, "work"))
	w.clone(app).at("work").commit("A fix", map[string]string{"b": "2"}).pushAsPerson("fix")
	w.merge(w.personsPull("fix", practice.Pull{Base: "work"}), "merge")
	w.expect("held rewrites")(c.amend("Reworded").push(w.claude, "work"))
}

func TestACopyOfAnothersCommitStaysTheirs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	const lines = "1\n2\n3\n4\n"
	w.person("main", map[string]string{"f": lines})
	w.done(w.CommitFiles(w.claude, addFile("lower", "a")))
	w.clone(app).at("lower").commit("Her fix", map[string]string{"f": lines + "  5\n"}).pushAsPerson("lower")
	w.done(w.CommitFiles(w.claude, from("lower", addFile("upper", "b"))))
	w.person("main", map[string]string{"c": "1"})
	c := w.clone(app).at("upper").rebase("origin/main")
	w.done(c.push(w.claude, "upper"))
	c.git("reset", "--quiet", "--hard", "HEAD~")
	require.Equal(t, "done", w.approve(w.expect("held rewrites")(c.push(w.claude, "lower")).GetApprovalId()).GetState())

	w.person("main", map[string]string{"f": "1\ntwo\n3\n4\n"})
	w.done(c.rebase("origin/main").push(w.claude, "lower"))
	require.NoError(t, os.WriteFile(filepath.Join(c.dir, "f"), []byte("1\ntwo\n3\n4\n5\n"), 0o600))
	c.git("commit", "--quiet", "--all", "--amend", "--no-edit")
	w.expect("held rewrites")(c.push(w.claude, "lower"))
	c.git("reset", "--quiet", "--hard", "HEAD~")
	w.expect("held rewrites")(c.push(w.claude, "lower"))
	w.expect("held rewrites")(c.push(w.claude, "upper"))
}

func (w *world) merge(number int32, method string) {
	(&rig.PracticeServer{Forge: w.forge}).API(w.t, w.botToken, "PUT", fmt.Sprint("/repos/", app, "/pulls/", number, "/merge"), rig.Object{"merge_method": method}, nil)
}

func TestRewriteOwnOffStillRefuses(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy{"settings.yaml": "branches: {rewrite_own: false}"})
	c := w.clone(app).commit("First", map[string]string{"a": "1"})
	w.done(c.push(w.claude, "work"))
	w.expect("refused rewrites")(c.amend("Reworded").push(w.claude, "work"))
}

func TestABranchFromAnOlderStoreIsItsSoleWritersToRewrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.clone(app).commit("First", map[string]string{"a": "1"})
	w.done(c.push(w.claude, "work"))
	w.sql(`DELETE FROM marks WHERE kind = 'commit'`)
	w.expect("held rewrites")(c.amend("Reworded").push(w.claude, "work"))
	w.sql(`UPDATE owned SET commits_known = FALSE`)
	w.done(c.amend("Reworded again").push(w.claude, "work"))
}

func TestACutBackWhoseAnswerIsLostIsNotTakenForDoneByALaterCommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy{"settings.yaml": "branches: {hold: [work]}"})
	c := w.clone(app).commit("First", map[string]string{"a": "1"}).commit("Second", map[string]string{"b": "2"})
	w.approve(w.held(c.push(w.claude, "work")))
	c.git("reset", "--quiet", "--hard", "HEAD~")
	id := w.held(c.push(w.claude, "work"))
	w.person("work", map[string]string{"c": "3"})
	assert.Equal(t, "stopped", w.approve(id).GetState())
}

func TestAnInvitation(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.forge.AddUser("alice")
	number := int(w.personsPull("theirs", practice.Pull{Issue: practice.Issue{Author: "alice"}}))
	say := func(author, body string) { w.app.AddComment(number, practice.Comment{Author: author, Body: body}) }
	write := func(want string) {
		t.Helper()
		w.expect(want)(w.CommitFiles(w.claude, addFile("theirs", time.Now().Format("150405.000000"))))
	}
	say("bot", "@claude is called by someone else")
	for _, body := range []string{"Ask @claude", "> @claude fix this", "@claude-2 fix this", "@claude/team fix this", "`@claude` fix", "@claude.ai is a site", "@claude's commit broke it", "    @claude fix"} {
		say("alice", body)
	}
	early := w.held(w.CommitFiles(w.claude, addFile("theirs", "early")))
	assert.Equal(t, early, w.held(w.CommitFiles(w.claude, addFile("theirs", "early"))))

	say("alice", "@Claude, fix this")
	require.NoError(t, second(w.Pause(w.admin, &pb.PauseRequest{})))
	assert.Equal(t, "pending", w.show(w.held(w.CommitFiles(w.claude, addFile("theirs", "early")))).GetState())
	require.NoError(t, second(w.Pause(w.admin, &pb.PauseRequest{Resume: true})))
	w.done(w.CommitFiles(w.claude, addFile("theirs", "early")))
	assert.Equal(t, "done", w.show(early).GetState())
	w.expect("held branch_ownership")(w.CommitFiles(w.agent("codex"), addFile("theirs", "a")))
	write("done")
	write("done")
	w.expect("held held_files")(w.CommitFiles(w.claude, addFile("theirs", workflow)))
	w.expect("held branch_ownership")(w.clone(app).at("theirs").amend("Reworded").push(w.claude, "theirs"))
	w.expect("refused branch_deletion")(w.DeleteBranch(w.claude, &pb.DeleteBranchRequest{Repo: app, Branch: "theirs"}))

	list, err := w.ListClearances(w.admin, &pb.ListClearancesRequest{})
	require.NoError(t, err)
	require.Len(t, list.GetClearances(), 1)
	assert.Equal(t, "alice", list.GetClearances()[0].GetGrantedBy())
	require.NoError(t, second(w.EndClearance(w.admin, &pb.EndClearanceRequest{Id: list.GetClearances()[0].GetId()})))
	write("held branch_ownership")

	say("alice", "@claude go on")
	write("done")
	w.app.EditIssue(number, func(i *practice.Issue) { i.Closed = true })
	write("held branch_ownership")
	w.app.EditIssue(number, func(i *practice.Issue) { i.Closed = false })
	write("done")
	w.pass(25 * time.Hour)
	write("held branch_ownership")
}

func TestAnInvitationIsAPersonsAndForOneCaller(t *testing.T) {
	t.Parallel()
	w := newWorld(t, policy{"settings.yaml": "text: {except: ['@claude*']}"})
	number := w.personsPull("production", practice.Pull{})
	w.done(w.AddComment(w.agent("codex"), &pb.AddCommentRequest{Repo: app, IssueNumber: number, Body: "@claude fix this"}))
	w.expect("held branch_ownership")(w.CommitFiles(w.claude, addFile("production", "a")))

	token := func(name string) *pb.CreateTokenResponse {
		made, err := pb.NewAdminServiceClient(w.gate.Conn()).CreateToken(w.admin, &pb.CreateTokenRequest{Name: name, Agent: "claude"})
		require.NoError(t, err)
		return made
	}
	named, other := w.as(token("claude").GetSecret()), w.as(token("claude-ci").GetSecret())
	w.app.AddComment(int(number), practice.Comment{Author: "bot", Body: "@claude fix this"})
	w.expect("held branch_ownership")(w.CommitFiles(other, addFile("production", "b")))
	w.expect("held branch_ownership")(w.CommitFiles(w.claude, addFile("production", "b")))
	w.expect("held branch_names")(w.CommitFiles(named, addFile("production", "b")))
}

func TestAHoldThatGoesOnWithoutAPersonStopsIfItsReasonReturns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	number := int(w.personsPull("theirs", practice.Pull{}))
	id := w.held(w.CommitFiles(w.claude, addFile("theirs", "a")))
	w.app.AddComment(number, practice.Comment{Author: "bot", Body: "@claude fix this"})
	w.forge.Inject(practice.Fault{Path: "/git-receive-pack", Status: http.StatusTooManyRequests})
	w.held(w.CommitFiles(w.claude, addFile("theirs", "a")))
	require.Equal(t, "approved", w.show(id).GetState())
	w.forge.Heal()
	w.app.EditIssue(number, func(i *practice.Issue) { i.Closed = true })
	w.pass(time.Minute)
	assert.Equal(t, "stopped", w.show(id).GetState())
}
