package e2e_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

func TestAHoldStoresNoSecretThatItWouldRemove(t *testing.T) {
	t.Parallel()
	w, secret := newWorld(t, ""), fakeSecret()
	r := w.app(map[string]string{workflow: "token: " + secret + "\n"})
	claude := w.agent("claude", r)
	claude.fails("commit_files", commit("fix", edit(workflow, secret, "gone")), "[secrets]", "old_text", "whole new content")
	held := claude.isHeld("held_files", "commit_files", with(commit("fix", file(workflow, "token: gone\n")), "based_on", r.head("main")))
	assert.Equal(t, "done", w.approve(held, 0).GetState())
	assert.NotContains(t, w.stored(), secret)
}

func TestWhatIsARetryAndWhatIsNot(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.repo(rig.Repo{Name: "app", Files: map[string]string{"flag": "off\n"}})
	claude, on := w.agent("claude", r), commit("work", edit("flag", "off", "on"))
	first := claude.does("commit_files", on)
	claude.does("commit_files", commit("work", file("other", "x")))
	assert.Equal(t, first.GetCommit(), claude.does("commit_files", on).GetCommit())
	claude.does("commit_files", commit("work", edit("flag", "on", "off")))
	claude.does("commit_files", on)
	assert.Equal(t, "on\n", claude.readFile("work", "flag").GetContent(), "after an undo it is a new write")

	// The same words, with a bare name, at a gate on the same store that has another default owner.
	other := newWorld(t, "", func(o *world) { o.config.DataDir = w.config.DataDir })
	theirs, args := other.repo(rig.Repo{Name: "app"}), obj{"repo": "app", "title": "Add CI"}
	claude.does("create_issue", args)
	claude.at(other).does("create_issue", args)
	assert.Len(t, theirs.list("/issues"), 1)
}

func TestUpdateIssueShowsThePolicyAPullRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "custom: {}\n", func(w *world) {
		w.policyFile("main_pulls.rego", `# METADATA
# description: People close what is aimed at main.
package forgegate.rules.main_pulls

hold contains {"message": "it is aimed at main", "fix": "Wait."} if {
	input.pull.base == "main"
	input.state == "closed"
}
`)
	})
	r := w.app(nil)
	claude := w.agent("claude", r)
	claude.does("commit_files", commit("work", file("a", "x")))
	claude.does("create_pull_request", obj{"head": "work", "title": "Work", "draft": true})
	w.wire.onceFor(http.MethodPatch, "/1", loseAnswer)
	claude.does("update_pull_request", obj{"pull_number": 1, "draft": false})

	closing := obj{"issue_number": 1, "state": "closed", "request_id": "close"}
	w.approve(claude.isHeld("main_pulls", "update_issue", closing), 0)
	claude.does("update_issue", closing)
	assert.Equal(t, "closed", r.get("/pulls/1").State)
}

func TestAnApprovalCoversOnlyTheReasonsShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.app(nil)
	r.post("/contents/theirs", obj{"new_branch": "theirs", "content": "eAo="})
	r.post("/branch_protections", obj{"rule_name": "main", "enable_status_check": true, "status_check_contexts": []string{"ci"}})
	r.post("/pulls", obj{"head": "theirs", "base": "main", "title": "Theirs"})
	held := w.agent("claude", r).isHeld("branch_ownership", "commit_files", commit("theirs", file("a", "x")))
	require.Eventually(t, func() bool {
		return w.gitea.Call(w.token, http.MethodPost, "/repos/"+r.name+"/pulls/1/merge", obj{"Do": "merge", "merge_when_checks_succeed": true}, nil) == nil
	}, eventually, poll)
	assert.Contains(t, w.approve(held, 0).GetReason(), "now also held")
}

func TestLiftingTheLastBlockOfAScheduledMergeIsHeld(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.app(nil)
	r.post("/contents/theirs", obj{"new_branch": "theirs", "content": "eAo="})
	r.post("/branch_protections", obj{"rule_name": "main", "enable_status_check": true, "status_check_contexts": []string{"ci"}})
	r.post("/pulls", obj{"head": "theirs", "base": "main", "title": "Theirs"})
	r.api(http.MethodPost, "/pulls/1/requested_reviewers", obj{"reviewers": []string{w.bot}}, nil)
	r.post("/issues", obj{"title": "First this"})
	r.post("/issues", obj{"title": "Unrelated"})
	owner, name, _ := strings.Cut(r.name, "/")
	require.Eventually(t, func() bool {
		return w.gitea.Call(w.token, http.MethodPost, "/repos/"+r.name+"/pulls/1/merge", obj{"Do": "merge", "merge_when_checks_succeed": true}, nil) == nil
	}, eventually, poll)
	r.post("/issues/1/dependencies", obj{"owner": owner, "repo": name, "index": 2})
	claude := w.agent("claude", r)
	claude.isHeld("auto_merge", "update_issue", obj{"issue_number": 2, "state": "closed"})
	claude.does("update_issue", obj{"issue_number": 3, "state": "closed"})
	claude.isHeld("auto_merge", "review_pull_request", obj{"pull_number": 1, "body": "Seen"})
}

func TestASessionEndsWithItsToken(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	token := w.newToken(&pb.CreateTokenRequest{Name: "guest", Kind: "person", ExpiresIn: durationpb.New(time.Hour)})
	link, err := w.people().CreateLoginLink(w.as(token), &pb.CreateLoginLinkRequest{})
	require.NoError(t, err)
	_, code, _ := strings.Cut(link.GetUrl(), "#")
	session, err := w.people().StartSession(w.as(code), &pb.StartSessionRequest{})
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now().Add(time.Hour), session.GetExpiresAt().AsTime(), 30*time.Minute)
	_, err = w.people().CreateLoginLink(w.as(session.GetToken()), &pb.CreateLoginLinkRequest{})
	require.Error(t, err)
}

func TestATeamCannotLiftAnotherPersonsPause(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.pause("", false)
	_, err := w.people().Pause(w.person("web"), &pb.PauseRequest{Resume: true})
	require.ErrorContains(t, err, "by admin")
	w.agent("claude", w.repo(rig.Repo{})).fails("create_issue", obj{"title": "x", "dry_run": true}, "[paused]")
	assert.Equal(t, "x", w.records(nil)[0].GetPayload().GetInput().GetTitle())
}

func TestCheckingARenamedRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.repo(rig.Repo{})
	r.api(http.MethodPatch, "", obj{"name": "renamed"}, nil)
	_, err := pb.NewRulesServiceClient(w.conn).CheckIssue(w.asAdmin(), &pb.CheckIssueRequest{Repo: r.name, Draft: "Title"})
	require.ErrorContains(t, err, "renamed or moved")
}
