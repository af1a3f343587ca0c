package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

func TestAWarmGateAsksTheForgeLittle(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	claude := w.agent("claude", w.app(nil, "bug"))
	claude.does("create_issue", obj{"title": "Warm", "labels": []string{"bug"}})
	claude.does("commit_files", commit("warm", file("a", "x")))
	count := func(requests []string, part string) int {
		return len(slices.DeleteFunc(slices.Clone(requests), func(r string) bool { return !strings.Contains(r, part) }))
	}

	assert.Len(t, w.wire.during(func() { claude.does("create_issue", obj{"title": "Counted", "labels": []string{"bug"}}) }), 1)
	for _, branch := range []string{"new", "warm"} {
		var files []obj
		for i := range 10 {
			files = append(files, file(fmt.Sprint("src/", i), "x"))
		}
		requests := w.wire.during(func() { claude.does("commit_files", commit(branch, files...)) })
		assert.Equal(t, 1, count(requests, "git-receive-pack"), requests)
		assert.LessOrEqual(t, count(requests, "/api/"), 2, requests)
	}
}

func TestTriage(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.repo(rig.Repo{Labels: []string{"bug", "duplicate"}})
	r.post("/milestones", obj{"title": "v1"})
	for i := range 30 {
		r.post("/issues", obj{"title": fmt.Sprint("Report ", i+1), "body": fmt.Sprint("It crashes in module ", i%20)})
	}
	claude := w.agent("claude", r)
	var issues []*pb.Issue
	pages(claude, "list_issues", obj{"with_bodies": true, "since": "2020-01-01"}, func(page *pb.ListIssuesResponse) { issues = append(issues, page.GetIssues()...) })
	require.Len(t, issues, 30)

	seen := map[string]bool{}
	for _, issue := range slices.Backward(issues) {
		change := obj{"add_labels": []string{"bug"}, "add_assignees": []string{strings.ToUpper(w.bot)}, "milestone": "v1"}
		if seen[issue.GetBody()] {
			change = obj{"add_labels": []string{"duplicate"}, "state": "closed", "close_reason": "duplicate"}
		}
		result := claude.does("update_issue", with(change, "issue_number", issue.GetNumber()))
		assert.Equal(t, seen[issue.GetBody()], len(result.GetWarnings()) == 1, "Gitea has no close reasons, and the answer says so")
		seen[issue.GetBody()] = true
	}
	assert.Len(t, r.list("/issues?state=closed&labels=duplicate"), 10)
	assert.Equal(t, "v1", r.get("/issues/1").Milestone.Title)
	assert.Len(t, ask[pb.ListIssuesResponse](claude, "list_issues", obj{"assignee": w.bot, "labels": []string{"Bug"}}).GetIssues(), 20)
	assert.Len(t, ask[pb.ListIssuesResponse](claude, "list_issues", obj{"query": "crashes", "state": "closed"}).GetIssues(), 10)

	claude.fails("list_issues", obj{"labels": []string{"bugs"}}, `"bug"`)
	claude.fails("update_issue", obj{"issue_number": 1, "state": "closed", "add_assignees": []string{"nobody-here"}}, w.bot)
	claude.fails("update_issue", obj{"issue_number": 1, "state": "closed", "milestone": "v2"}, `"v1"`)
	assert.Equal(t, "open", r.get("/issues/1").State)
}

func TestAOneLineFixInALargeRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	files := map[string]string{"pkg/p17/tax.go": numbered(3000) + "rate := 0.80 // VAT\n" + numbered(3000)}
	for i := range 3000 {
		files[fmt.Sprintf("pkg/p%d/f%d.go", i%100, i)] = fmt.Sprint("package p // ", i)
	}
	r := w.app(files)
	claude, received := w.agent("claude", r), 0
	call := func(action string, args obj) string {
		answer, err := claude.call(action, args)
		require.NoError(t, err)
		received += len(answer)
		return string(answer)
	}
	assert.Contains(t, call("list_files", obj{"path": "pkg", "depth": 1}), "pkg/p17/")
	assert.Contains(t, call("search_code", obj{"query": `rate := [0-9.]+`, "regex": true, "path": "pkg", "context_lines": 1}), "tax.go")
	assert.Contains(t, call("read_files", obj{"paths": []string{"pkg/p17/tax.go"}, "start_line": 2990, "end_line": 3010}), "0.80")
	call("list_commits", obj{"path": "pkg/p17/tax.go"})
	call("commit_files", commit("fix", edit("pkg/p17/tax.go", "0.80", "0.08")))
	assert.Contains(t, call("get_diff", obj{"head": "fix", "paths": []string{"pkg/p17"}}), "+rate := 0.08")
	call("create_pull_request", obj{"head": "fix", "title": "Fix the rate"})
	assert.Less(t, received, 30_000)

	claude.fails("read_files", obj{"paths": []string{"pkg/p17/tax.go"}, "start_line": 7000}, "6001")
	claude.fails("search_code", obj{"query": "rate(", "regex": true}, "rate(")
}

func TestReviewConflictAndMerge(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "tools: ['*', merge_pull_request, create_release]\nmerges: {checks: [ci]}\n")
	r := w.app(map[string]string{"app.txt": numbered(40)})
	reviewer := rig.Unique("reviewer")
	reviewerToken := w.gitea.User(t, reviewer)
	r.api(http.MethodPut, "/collaborators/"+reviewer, obj{"permission": "write"}, nil)
	review := func(in obj) {
		w.gitea.API(t, reviewerToken, http.MethodPost, "/repos/"+r.name+"/pulls/1/reviews", in, nil)
	}
	claude, pull := w.agent("claude", r), obj{"pull_number": 1}

	claude.does("commit_files", commit("work", edit("app.txt", "line 2 of", "LINE 2 of"), file("new.txt", "one\ntwo\n")))
	claude.does("create_pull_request", obj{"head": "work", "title": "Work", "draft": true})
	claude.does("update_pull_request", obj{"pull_number": 1, "draft": false, "reviewers": []string{reviewer}})
	assert.Equal(t, "Work", r.get("/pulls/1").Title)
	review(obj{"event": "REQUEST_CHANGES", "body": "Two things", "comments": []obj{
		{"path": "new.txt", "new_position": 1, "body": "Capitalise"}, {"path": "new.txt", "new_position": 2, "body": "This too"},
	}})

	read := ask[pb.GetPullRequestResponse](claude, "get_pull_request", pull)
	require.Len(t, read.GetThreads(), 2)
	assert.Len(t, read.GetFiles(), 2)
	assert.Equal(t, "changes_requested", read.GetReviews()[0].GetState())
	claude.does("commit_files", commit("work", edit("new.txt", "one\ntwo", "One\nTwo")))
	for _, thread := range read.GetThreads() {
		claude.does("add_comment", obj{"issue_number": 1, "thread_id": thread.GetId(), "resolve": true, "body": "Done"})
	}
	for _, thread := range ask[pb.GetPullRequestResponse](claude, "get_pull_request", pull).GetThreads() {
		require.Len(t, thread.GetComments(), 2)
		assert.Equal(t, "Done", thread.GetComments()[1].GetBody())
	}
	claude.fails("add_comment", obj{"issue_number": 1, "thread_id": "999999", "body": "Lost"}, read.GetThreads()[0].GetId())
	claude.fails("review_pull_request", with(pull, "comments", []obj{{"path": "new.txt", "line": 1, "body": "a"}, {"path": "app.txt", "line": 30, "body": "b"}}), "1-5")
	claude.does("review_pull_request", with(pull, "comments", []obj{{"path": "app.txt", "line": 2, "body": "Louder"}}))

	main := r.clone()
	main.commit("Meanwhile", map[string]string{"app.txt": strings.Replace(numbered(40), "line 2 of", "row 2 of", 1), workflow: "theirs"})
	main.git("push")
	update, before := obj{"branch": "work", "message": "Merge main", "merge_from": "main"}, r.head("work")
	claude.fails("commit_files", update, "<<<<<<<", "row 2 of")
	assert.Equal(t, before, r.head("work"))
	merged := claude.does("commit_files", with(with(update, "based_on", before), "files", []obj{file("app.txt", strings.Replace(numbered(40), "line 2 of", "ROW 2 of", 1))}))
	assert.Equal(t, "theirs", r.clone("--branch", "work").read(workflow), "and the agent is not blamed for it")

	require.Eventually(t, func() bool {
		return ask[pb.GetPullRequestResponse](claude, "get_pull_request", pull).GetPullRequest().GetHeadCommit() == merged.GetCommit()
	}, eventually, poll)
	claude.fails("merge_pull_request", pull, "[merges]", "ci", reviewer)
	review(obj{"event": "APPROVED", "commit_id": merged.GetCommit()})
	r.post("/statuses/"+merged.GetCommit(), obj{"context": "ci", "state": "success", "target_url": "http://ci.test/1"})
	check := ask[pb.GetPullRequestResponse](claude, "get_pull_request", obj{"pull_number": 1, "wait_seconds": 5, "check": "ci"}).GetChecks()[0]
	assert.Equal(t, []string{"success", "http://ci.test/1"}, []string{check.GetState(), check.GetUrl()})
	claude.fails("merge_pull_request", with(pull, "head_commit", before), "read it again")
	require.Eventually(t, func() bool { _, err := claude.call("merge_pull_request", pull); return err == nil }, eventually, 10*poll)
	assert.True(t, r.get("/pulls/1").Merged)

	claude.through("rest").does("create_release", obj{"tag": "v1.0.0", "notes": "First"})
	assert.Contains(t, r.get("/releases/tags/v1.0.0").Body, "First")
	claude.through("grpc").fails("create_release", obj{"tag": "v1.0.0", "commit": before}, "never moved")
}

func TestAnApprovalByAnAccountThatCanOnlyReadDoesNotCount(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "tools: ['*', merge_pull_request]\n")
	r, reader := w.app(nil), rig.Unique("reader")
	readerToken := w.gitea.User(t, reader)
	var team struct{ ID int }
	w.gitea.API(t, w.token, http.MethodPost, "/orgs/"+w.org+"/teams", obj{
		"name": "readers", "permission": "read", "includes_all_repositories": true, "units_map": obj{"repo.code": "read", "repo.pulls": "read", "repo.issues": "write"},
	}, &team)
	w.gitea.API(t, w.token, http.MethodPut, fmt.Sprint("/teams/", team.ID, "/members/", reader), nil, nil)
	claude := w.agent("claude", r)
	claude.does("commit_files", commit("work", file("a", "x")))
	claude.does("create_pull_request", obj{"head": "work", "title": "Work"})
	claude.does("update_issue", obj{"issue_number": 1, "add_assignees": []string{reader}})
	w.gitea.API(t, readerToken, http.MethodPost, "/repos/"+r.name+"/pulls/1/reviews", obj{"event": "APPROVED"}, nil)
	claude.fails("merge_pull_request", obj{"pull_number": 1}, "0 of the 1 approving reviews")
}

func TestABranchIsOnlyTheCallersWhileItIsTheSameBranch(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.app(nil)
	claude := w.agent("claude", r)
	claude.does("commit_files", commit("work", file("a", "1")))
	w.agent("claude", r).fails("delete_branch", obj{"branch": "work"}, "[branch_deletion]")

	local := claude.clone("--branch", "work")
	local.git("commit", "--amend", "--message", "Better")
	local.git("push", "--force")
	local.git("tag", "v1")
	assert.Contains(t, local.refused("push", "origin", "v1"), "not a branch")

	person := r.clone("--branch", "work")
	person.commit("Help", map[string]string{"b": "2"})
	person.git("push")
	claude.does("commit_files", commit("work", file("c", "3")))
	assert.Contains(t, local.refused("push", "--force"), "rewrites")

	// Merged, and the name is used again by a person.
	person.git("pull")
	person.git("push", "origin", "HEAD:main")
	person.commit("New work", map[string]string{"d": "4"})
	person.git("push")
	claude.isHeld("branch_ownership", "commit_files", commit("work", file("e", "5")))

	r.post("/branch_protections", obj{"rule_name": "stable/*", "enable_push": true})
	claude.fails("commit_files", commit("stable/1", file("a2", "x")), "protected on the forge")
}

func TestAPushWhoseAnswerIsLostLandsOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.app(nil)
	claude, args := w.agent("claude", r), commit("work", edit("README.md", "App", "App App"))
	w.wire.once("git-receive-pack", loseAnswer)
	first := claude.does("commit_files", args)
	assert.Equal(t, first.GetCommit(), claude.does("commit_files", args).GetCommit())
	assert.Equal(t, "# App App\n", r.clone("--branch", "work").read("README.md"))

	// A person pushes between the plan and the push.
	person := r.clone("--branch", "work")
	w.wire.once("git-receive-pack", func(rw http.ResponseWriter, req *http.Request, forge http.Handler) {
		person.commit("Meanwhile", map[string]string{"theirs": "x"})
		person.git("push")
		forge.ServeHTTP(rw, req)
	})
	claude.does("commit_files", commit("work", file("mine", "x")))
	assert.Equal(t, "README.md\nmine\ntheirs", r.clone("--branch", "work").git("ls-files"))
}
