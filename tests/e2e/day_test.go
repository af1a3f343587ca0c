package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

// user is an account on Gitea, at work on a repository.
type user struct {
	repo
	login, token string
}

// user makes an account with a permission, or with "" an outsider.
func (r repo) user(permission string) user {
	u := user{repo: r, login: rig.Unique("user")}
	u.token = r.w.gitea.User(r.t, u.login)
	if permission != "" {
		r.api(http.MethodPut, "/collaborators/"+u.login, obj{"permission": permission}, nil)
	}
	return u
}

func (u user) post(path string, in obj) (made forgeThing) {
	u.t.Helper()
	u.w.gitea.API(u.t, u.token, http.MethodPost, "/repos/"+u.name+path, in, &made)
	return made
}

// insists repeats a request that Gitea refuses while it checks a pull request.
func (u user) insists(path string, in obj) {
	u.t.Helper()
	require.EventuallyWithT(u.t, func(t *assert.CollectT) {
		assert.NoError(t, u.w.gitea.Call(u.token, http.MethodPost, "/repos/"+u.name+path, in, nil))
	}, eventually, poll)
}

func (u user) clone() clone { return cloneOf(u.t, u.w.gitea.GitURL(u.token, u.name)) }

// opens pushes a branch with a commit for each file, and opens its pull request. An outsider does so from a fork.
func (u user) opens(branch string, fork bool, files ...string) (number int32, work clone) {
	head, source := branch, u
	if fork {
		source.name, head = u.login+"/"+u.post("/forks", obj{}).Name, u.login+":"+branch
	}
	work = source.clone()
	work.git("switch", "--create", branch)
	for _, name := range files {
		work.commit("Add "+name, map[string]string{name: "by " + u.login + "\n"})
	}
	work.git("push", "origin", branch)
	var made forgeThing
	require.Eventually(u.t, func() bool {
		return u.w.gitea.Call(u.token, http.MethodPost, "/repos/"+u.name+"/pulls", obj{"head": head, "base": "main", "title": "From " + branch}, &made) == nil
	}, eventually, poll)
	return made.Number, work
}

func (w *world) named(name string, r repo) agent {
	return agent{t: w.t, w: w, via: "mcp", repo: r.name, token: w.newToken(&pb.CreateTokenRequest{Name: name})}
}

func (w *world) pending() []*pb.Approval {
	list, err := w.people().ListApprovals(w.asAdmin(), &pb.ListApprovalsRequest{})
	require.NoError(w.t, err)
	return list.GetApprovals()
}

func TestAnAgentsWholeDay(t *testing.T) {
	t.Parallel()
	onBothStores(t, "", func(t *testing.T, w *world) {
		r := w.app(map[string]string{"README.md": "# App\n", "app.py": "retries = 1\n"})
		alice, claude := r.user("write"), w.named("claude", r)
		people := alice.clone()
		lands := func(name, content string) {
			people.git("pull", "--quiet", "origin", "main")
			people.commit("Change "+name, map[string]string{name: content})
			people.git("push", "origin", "HEAD:main")
		}

		// From an issue to a pull request.
		issue := alice.post("/issues", obj{"title": "Retry more"}).Number
		claude.does("update_issue", obj{"issue_number": ask[pb.GetIssueResponse](claude, "get_issue", obj{"issue_number": issue}).GetIssue().GetNumber(), "add_assignees": []string{w.bot}})
		work := claude.clone()
		work.git("switch", "--create", "retry")
		work.commit("Retry three times", map[string]string{"app.py": "retries = 3\n"})
		work.git("push", "--set-upstream", "origin", "retry")
		first := claude.does("create_pull_request", obj{"head": "retry", "title": "Retry more", "body": fmt.Sprint("Closes #", issue)}).GetNumber()
		pull := fmt.Sprint("/pulls/", first)

		// Two reviews, an answer, and an amended commit.
		alice.post(pull+"/reviews", obj{"event": "COMMENT", "comments": []obj{{"path": "app.py", "new_position": 1, "body": "Five?"}}})
		w.named("codex", r).does("review_pull_request", obj{"pull_number": first, "event": "request_changes", "body": "Make it five."})
		read := ask[pb.GetPullRequestResponse](claude, "get_pull_request", obj{"pull_number": first})
		assert.Contains(t, read.GetReviews()[1].GetComment().GetBody(), "Changes requested")
		claude.does("add_comment", obj{"issue_number": first, "thread_id": read.GetThreads()[0].GetId(), "body": "Done."})
		work.commit("fixup! Retry three times", map[string]string{"app.py": "retries = 5\n"})
		work.git("-c", "sequence.editor=:", "rebase", "--interactive", "--autosquash", "origin/main")
		work.git("commit", "--amend", "--message", "Retry five times")
		work.git("push", "--force-with-lease")

		// "Update branch", and then a rebase with a conflict.
		lands("notes.md", "One\n")
		alice.insists(pull+"/update", obj{})
		lands("app.py", "retries = 2\n")
		work.git("pull", "--quiet")
		work.refused("rebase", "origin/main")
		work.git("checkout", "--theirs", "app.py")
		work.git("add", "app.py")
		work.git("-c", "core.editor=:", "rebase", "--continue")
		work.git("push", "--force-with-lease")

		// A stack, rebased in one push, and retargeted once its bottom is merged.
		work.git("switch", "--create", "backoff")
		work.commit("Back off", map[string]string{"backoff.py": "delay = 2\n"})
		work.git("push", "--set-upstream", "origin", "backoff")
		second := claude.does("create_pull_request", obj{"head": "backoff", "base": "retry", "title": "Back off"}).GetNumber()
		lands("notes.md", "Two\n")
		work.git("fetch")
		work.git("rebase", "--update-refs", "origin/main")
		work.git("push", "--force-with-lease", "origin", "backoff", "retry")
		assert.Equal(t, work.git("rev-parse", "retry", "backoff"), r.head("retry")+"\n"+r.head("backoff"))
		alice.insists(pull+"/merge", obj{"Do": "merge"})
		claude.does("update_pull_request", obj{"pull_number": second, "base": "main"})
		assert.Equal(t, second, ask[pb.ListPullRequestsResponse](claude, "list_pull_requests", obj{"head": "backoff", "base": "main"}).GetPullRequests()[0].GetNumber())

		// A person's branch, on request.
		hers, _ := alice.opens("alices", false, "hers.py")
		alice.post("/statuses/"+r.head("alices"), obj{"context": "test", "state": "failure"})
		alice.post(fmt.Sprint("/issues/", hers, "/comments"), obj{"body": "@claude fix this"})
		assert.Equal(t, "failure", ask[pb.GetChecksResponse](claude, "get_checks", obj{"ref": "alices"}).GetChecks()[0].GetState())
		work.git("fetch")
		work.git("switch", "alices")
		work.commit("Fix the test", map[string]string{"hers.py": "fixed\n"})
		work.git("push")

		// A fork's pull request.
		outside, _ := r.user("").opens("idea", true, "idea.py")
		work.git("fetch", "origin", fmt.Sprintf("pull/%d/head:idea", outside))
		work.git("switch", "idea")
		assert.Equal(t, work.read("idea.py"), claude.readFile(fmt.Sprintf("refs/pull/%d/head", outside), "idea.py").GetContent())
		claude.does("review_pull_request", obj{"pull_number": outside, "event": "request_changes", "body": "The tests fail."})

		// A workflow. The agent leaves its pull request behind the hold, and later rewords the commit.
		work.git("switch", "--create", "ci", "origin/main")
		work.commit("Test on push", map[string]string{".gitea/workflows/test.yml": "on: push\n"})
		assert.Contains(t, work.refused("push", "origin", "ci"), "held for approval")
		waiting := claude.expect("held", "create_pull_request", obj{"head": "ci", "title": "Test on push"})
		require.Len(t, w.pending(), 1)
		shown, err := w.people().ShowApproval(w.asAdmin(), &pb.ShowApprovalRequest{Id: w.pending()[0].GetId()})
		require.NoError(t, err)
		assert.True(t, strings.HasSuffix(waiting.GetApprovalUrl(), shown.GetId()))
		_, err = w.people().Approve(w.person(""), &pb.ApproveRequest{Id: shown.GetId(), Sha256: shown.GetSha256()})
		require.NoError(t, err)
		opened := ask[pb.GetApprovalResponse](claude, "get_approval", obj{"approval_id": waiting.GetApprovalId(), "wait_seconds": 50}).GetResult()
		assert.Equal(t, "Test on push", r.get(fmt.Sprint("/pulls/", opened.GetNumber())).Title)
		work.git("commit", "--amend", "--message", "Run the tests on each push")
		work.git("push", "--force", "origin", "ci")

		assert.Empty(t, w.records(&pb.RecordFilter{Result: "refused"}))
		var heldBy []string
		for _, record := range w.records(&pb.RecordFilter{Result: "held"}) {
			heldBy = append(heldBy, record.GetRules()...)
		}
		assert.Equal(t, []string{"held_files"}, heldBy)
	})
}
