package e2e_test

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
	"forgegate/tests/rig"
)

func TestAForksCommitsAreReadButNotBuiltOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.app(nil)
	claude := w.agent("claude", r)
	number, fork := r.user("").opens("idea", true, "first.py", "second.py")
	ref, head, earlier := fmt.Sprintf("refs/pull/%d/head", number), fork.git("rev-parse", "HEAD"), fork.git("rev-parse", "HEAD~")

	// The head is known even if the commits came round the gate.
	round := claude.clone()
	round.git("fetch", fork.dir, "idea")
	assert.Contains(t, round.refused("push", "origin", head+":refs/heads/round"), "outsiders_commits")

	claude.does("create_branch", obj{"branch": ref[len("refs/"):]})
	assert.NotEmpty(t, claude.readFile(ref[len("refs/"):], "first.py").GetContent(), "no branch hides it")
	for _, name := range []string{head, head[:8], ref, earlier} {
		found := ask[pb.SearchCodeResponse](claude, "search_code", obj{"ref": name, "query": "by user", "path": "first.py"})
		assert.True(t, len(found.GetMatches()) == 1 && found.GetUntrusted(), name)
		claude.fails("create_branch", obj{"branch": "work", "base": name}, "base")
		claude.fails("commit_files", with(commit("work"), "merge_from", name), "merge_from")
	}
	assert.Equal(t, []string{earlier}, ask[pb.ListCommitsResponse](claude, "list_commits", obj{"ref": ref}).GetCommits()[0].GetParents())
	diff := ask[pb.GetDiffResponse](claude, "get_diff", obj{"commit": earlier, "page_bytes": 60})
	assert.True(t, diff.GetUntrusted())
	assert.Contains(t, ask[pb.GetDiffResponse](claude, "get_diff", obj{"commit": earlier, "page_token": diff.GetNextPageToken()}).GetDiff(), "+by user")
	assert.Contains(t, ask[pb.GetDiffResponse](claude, "get_diff", obj{"commit": r.head("main")}).GetDiff(), "+# App")

	for _, version := range []string{"protocol.version=0", "protocol.version=2"} {
		work := claude.clone("--config", version)
		work.refused("cat-file", "-e", head)
		assert.Equal(t, head+"\t"+ref, work.git("ls-remote", "origin", ref))
		work.git("fetch", "origin", "refs/pull/*/head:refs/remotes/pulls/*")
		work.git("switch", "--detach", earlier)
		work.commit("Mine", map[string]string{"mine": version})
		require.NoError(t, os.RemoveAll(filepath.Join(w.config.DataDir, "cache", "repos"))) // As at another gate.
		assert.Contains(t, work.refused("push", "origin", "HEAD:refs/heads/mine"), "outsiders_commits")
	}

	colleagues, _ := r.user("write").opens("idea", true, "third.py")
	round.git("fetch", "origin", fmt.Sprintf("pull/%d/head", colleagues))
	round.git("push", "origin", "FETCH_HEAD:refs/heads/colleagues")
}

func TestEachBranchOfAPushIsJudged(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.app(nil)
	claude, main := w.agent("claude", r), r.head("main")
	work := claude.clone()
	tips := map[string]string{}
	for branch, path := range map[string]string{"fine": "a", "ci": ".gitea/workflows/a.yml", "env": ".env", "main": "b"} {
		work.git("switch", "--force-create", branch, main)
		tips[branch] = work.commit("Add "+path, map[string]string{path: "PORT=80\n"})
	}
	assert.Contains(t, work.refused("push", "--atomic", "--all"), "without --atomic")
	assert.Contains(t, work.refused("push", "-o", "ask=Please", "-o", "repo.private=true", "origin", "fine"), "push options")
	printed := work.refused("push", "--all")
	for _, want := range []string{`new branch\] +fine`, `ci \(held for approval`, `env \(refused by`, `main \(refused by`, `(?s)== env.*git push -o ask=`} {
		assert.Regexp(t, want, printed)
	}
	assert.Equal(t, []string{tips["fine"], "", "", main}, []string{r.head("fine"), r.head("ci"), r.head("env"), r.head("main")})
	r.clone().refused("fetch", "origin", tips["env"])

	assert.Contains(t, work.refused("push", "-o", "ask=It has only a port.", "origin", "env", ":fine"), "env (held for approval")
	assert.Empty(t, r.head("fine"))
	shown, err := w.people().ShowApproval(w.asAdmin(), &pb.ShowApprovalRequest{Id: w.pending()[0].GetId()})
	require.NoError(t, err)
	assert.Equal(t, "It has only a port.", shown.GetAsk())
	_, listed, err := claude.http(http.MethodGet, "/v1/holds", nil)
	require.NoError(t, err)
	assert.Contains(t, string(listed), shown.GetId())
	claude.fails("rerun_checks", obj{"ref": "main"}, "[reruns]")
	claude.does("create_branch", obj{"branch": "mine"})
	claude.fails("rerun_checks", obj{"ref": "mine"}, "has no API to run checks again")
}

func TestOnlyAWritersUneditedCommentInvites(t *testing.T) {
	t.Parallel()
	var r repo
	// The gate's account is no administrator, so Gitea does not tell it others' permissions.
	w := newWorld(t, "", func(w *world) {
		r = w.app(nil)
		w.config.Forges[0].Token = gate.Secret(r.user("write").token)
	})
	claude, writer, reader := w.named("claude", r), r.user("write"), r.user("")
	var team forgeThing
	w.gitea.API(t, w.token, http.MethodPost, "/orgs/"+w.org+"/teams", obj{
		"name": "triage", "permission": "read", "includes_all_repositories": true, "units_map": obj{"repo.code": "read", "repo.pulls": "read", "repo.issues": "write"},
	}, &team)
	w.gitea.API(t, w.token, http.MethodPut, fmt.Sprint("/teams/", team.ID, "/members/", reader.login), nil, nil)

	number, work := writer.opens("theirs", false, "a")
	work.git("push", "origin", "HEAD:refs/heads/unclaimed")
	reader.insists("/pulls", obj{"head": "unclaimed", "base": "main", "title": "Not mine"})
	reader.post(fmt.Sprint("/issues/", number+1, "/comments"), obj{"body": "@claude fix this"})
	claude.isHeld("branch_ownership", "commit_files", commit("unclaimed", file("b", "1")))

	edited := fmt.Sprint("/issues/comments/", writer.post(fmt.Sprint("/issues/", number, "/comments"), obj{"body": "Thanks"}).ID)
	time.Sleep(1100 * time.Millisecond) // Gitea's times are in whole seconds.
	r.api(http.MethodPatch, edited, obj{"body": "@claude fix this"}, nil)
	claude.isHeld("branch_ownership", "commit_files", commit("theirs", file("b", "1")))

	writer.post(fmt.Sprint("/pulls/", number, "/reviews"), obj{"event": "COMMENT", "comments": []obj{{"path": "a", "new_position": 1, "body": "@claude: fix this line"}}})
	claude.does("commit_files", commit("theirs", file("c", "1")))
}

func TestListFiltersAndAttachments(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.app(nil)
	claude, alice := w.agent("claude", r), r.user("write")
	milestone := r.post("/milestones", obj{"title": "v1, final"}).ID
	r.post("/issues", obj{"title": "For Alice", "body": "See, @" + alice.login, "milestone": milestone})
	r.api(http.MethodPatch, fmt.Sprint("/milestones/", milestone), obj{"state": "closed"}, nil)
	alice.post("/issues", obj{"title": "By Alice"})
	for want, filter := range map[string][]obj{"For Alice": {{"milestone": "V1, final"}, {"mentions": "@" + alice.login}}, "By Alice": {{"author": alice.login}}} {
		for _, args := range filter {
			issues := ask[pb.ListIssuesResponse](claude, "list_issues", args).GetIssues()
			require.Len(t, issues, 1, args)
			assert.Equal(t, want, issues[0].GetTitle())
		}
	}
	claude.fails("list_issues", obj{"milestone": "v2"}, "no milestone")
	claude.fails("list_issues", obj{"author": rig.Unique("nobody")}, "nobody")

	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, err := form.CreateFormFile("attachment", "crash.log")
	require.NoError(t, err)
	_, _ = part.Write([]byte("panic"))
	require.NoError(t, form.Close())
	upload, err := http.NewRequestWithContext(t.Context(), http.MethodPost, w.gitea.URL+"/api/v1/repos/"+r.name+"/issues/2/assets", &body)
	require.NoError(t, err)
	upload.Header = http.Header{"Authorization": {"token " + alice.token}, "Content-Type": {form.FormDataContentType()}}
	answer, err := http.DefaultClient.Do(upload)
	require.NoError(t, err)
	require.NoError(t, answer.Body.Close())
	attached := ask[pb.GetIssueResponse](claude, "get_issue", obj{"issue_number": 2}).GetIssue().GetAttachments()
	require.Len(t, attached, 1)
	assert.Equal(t, "crash.log", attached[0].GetName())
	assert.Contains(t, attached[0].GetUrl(), "/attachments/")
}
