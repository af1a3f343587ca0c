package gate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

func asking[R proto.Message](request R) R { return with(request, "ask", "The issue asks for it.").(R) }

func TestAskTurnsSomeRefusalsIntoHolds(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil, func(w *world) {
		var err error
		w.app, err = w.forge.AddRepo(practice.Repo{Owner: "acme", Name: "labelled", Files: map[string]string{"a": "1"}, Labels: []string{"hold", "lgtm"}})
		require.NoError(t, err)
	})
	const repo = "acme/labelled"
	w.app.AddIssue(practice.Issue{Title: "Theirs", Author: "bot", Labels: []string{"hold"}})
	old := w.person("main", map[string]string{workflow: "old"})
	w.person("main", map[string]string{workflow: "new"})
	w.person("theirs", map[string]string{"b": "2"})
	for rule, request := range map[string]proto.Message{
		"key_files":       with(put("env", ".env", "PORT=80\n"), "repo", repo),
		"own_text":        &pb.UpdateIssueRequest{Repo: repo, IssueNumber: 1, Title: new("Better")},
		"guarded_labels":  &pb.UpdateIssueRequest{Repo: repo, IssueNumber: 1, RemoveLabels: []string{"hold"}},
		"branch_deletion": &pb.DeleteBranchRequest{Repo: repo, Branch: "theirs"},
		"stale_start":     &pb.CreateBranchRequest{Repo: repo, Branch: "backport", Base: old},
	} {
		send := func(request proto.Message) (*pb.WriteResult, error) {
			result, name := &pb.WriteResult{}, string(proto.MessageName(request).Name())
			return result, w.gate.Conn().Invoke(w.claude, "/forgegate.v1.GateService/"+name[:len(name)-len("Request")], request, result)
		}
		assert.Contains(t, failure(send(request)), "`ask`", rule)
		w.expect("refused " + rule)(send(with(request, "ask", " ")))
		id := w.expect("held " + rule)(send(asking(request))).GetApprovalId()
		assert.Equal(t, id, w.held(send(with(request, "ask", "In other words."))))
		assert.Equal(t, "The issue asks for it.", w.show(id).GetAsk())
		assert.Equal(t, "done", w.approve(id).GetState(), rule)
	}
	assert.NotContains(t, failure(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: repo, IssueNumber: 1, AddLabels: []string{"lgtm"}})), "`ask`")
	w.expect("refused guarded_labels")(w.UpdateIssue(w.claude, asking(&pb.UpdateIssueRequest{Repo: repo, IssueNumber: 1, AddLabels: []string{"lgtm"}})))
	w.expect("refused key_files")(w.CommitFiles(w.claude, asking(put("work", "cert.p12", "\x00\x01"))))
	w.expect("refused key_files")(w.CommitFiles(w.claude, asking(&pb.CommitFilesRequest{Repo: app, Branch: "work", Message: "Key", Files: []*pb.FileChange{{Path: "aes.key", ContentBase64: new("/+7dzA==")}}})))
	assert.NotContains(t, failure(w.CommitFiles(w.claude, put("main", ".env", "PORT=80\n"))), "`ask`")
	w.expect("refused protected_branches")(w.CommitFiles(w.claude, asking(put("main", ".env", "PORT=80\n"))))
	w.expect("refused secrets")(w.CommitFiles(w.claude, asking(put("work", ".env", "TOKEN="+w.botToken))))
	w.expect("refused secrets")(w.CommitFiles(w.claude, with(put("work", ".env", "PORT=80\n"), "ask", w.botToken).(*pb.CommitFilesRequest)))
	w.done(w.CommitFiles(w.claude, asking(addFile("work", "plain"))))
}

func TestWhatIsAskableIsASetting(t *testing.T) {
	t.Parallel()
	files := rule(`deny contains "no" if input.action == "add_comment"`)
	files["settings.yaml"] = "approvals: {askable: [own]}"
	w := newWorld(t, files)
	w.expect("held own")(w.AddComment(w.claude, asking(comment(app, "Hello"))))
	w.expect("refused key_files")(w.CommitFiles(w.claude, asking(put("work", ".env", "PORT=80\n"))))

	for name, want := range map[string]string{"secrets": "overrule", "protected_branches": "overrule", "repos": "overrule", "approving": "overrule", "key_file": `did you mean "key_files"`} {
		w.setPolicy(policy{"settings.yaml": "\napprovals: {askable: [" + name + "]}"})
		_, err := gate.Open(t.Context(), w.config)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "settings.yaml:2")
	}
}

func TestApprovedContentIsNotHeldAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.clone(app).commit("One", map[string]string{workflow: "1"}).commit("Two", map[string]string{workflow: "2"})
	require.Equal(t, "done", w.approve(w.held(c.push(w.claude, "work"))).GetState())
	w.done(c.amend("Reworded").push(w.claude, "work"))
	w.person("main", map[string]string{"b": "2"})
	w.done(c.rebase("origin/main").push(w.claude, "work"))
	c.git("reset", "--quiet", "--soft", "origin/main")
	w.done(c.commit("Squashed", nil).push(w.claude, "work"))
	assert.Equal(t, "held_files", w.records("")[0].GetPayload().GetVerdict().GetApproved()[0].GetRule())

	w.expect("held held_files")(c.amend("On another branch").push(w.claude, "other"))
	w.expect("held branch_ownership held_files rewrites")(c.push(w.agent("codex"), "work"))
	w.expect("held held_files")(c.commit("Three", map[string]string{workflow: "3"}).commit("Back", map[string]string{workflow: "2"}).push(w.claude, "work"))
	w.expect("held held_files")(c.at("main").commit("Elsewhere", map[string]string{workflow + ".yml": "2"}).push(w.claude, "work"))
	w.pass(73 * time.Hour)
	w.expect("held held_files")(c.at("work").amend("Too late").push(w.claude, "work"))
}

func TestOnlyWhatAnApprovedWriteLeftIsApproved(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.clone(app).commit("Bad", map[string]string{workflow: "bad"}).commit("Good", map[string]string{workflow: "good"})
	w.approve(w.held(c.push(w.claude, "work")))
	c.git("reset", "--quiet", "--hard", "HEAD~")
	w.expect("held gained_files")(c.push(w.claude, "work"))
	w.expect("held held_files")(c.amend("Reworded").push(w.claude, "work"))

	w.approve(w.held(c.at("work").commit("Better", map[string]string{workflow: "better"}).push(w.claude, "work")))
	c.git("reset", "--quiet", "--soft", "origin/main")
	w.done(c.commit("Two approvals, squashed", nil).push(w.claude, "work"))

	w.person("work", map[string]string{workflow: "good"})
	w.expect("held held_files")(c.at("work").commit("Overrule the reviewer", map[string]string{workflow: "better"}).push(w.claude, "work"))
	w.done(c.at("work").commit("Mine", map[string]string{"a": "1"}).push(w.claude, "work"))
	w.done(c.amend("The reviewer's workflow is no gain").push(w.claude, "work"))
	c.git("reset", "--quiet", "--soft", "HEAD~")
	w.expect("held held_files")(c.commit("Overrule by amending", map[string]string{workflow: "better"}).push(w.claude, "work"))
}

func TestARejectionTakesApprovedContentBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.clone(app).commit("One", map[string]string{workflow: "1"})
	id := w.held(c.push(w.claude, "work"))
	require.NoError(t, second(w.Pause(w.admin, &pb.PauseRequest{})))
	require.Equal(t, "approved", w.approve(id).GetState())
	require.NoError(t, second(w.Reject(w.admin, &pb.RejectRequest{Id: id, Reason: "On second thought."})))
	require.NoError(t, second(w.Pause(w.admin, &pb.PauseRequest{Resume: true})))
	w.expect("held held_files")(c.amend("Reworded").push(w.claude, "work"))
}
