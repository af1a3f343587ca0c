package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

// places says where each thread is.
func places(found *pb.GetPullRequestResponse) (all []string) {
	for _, t := range found.GetThreads() {
		all = append(all, strings.TrimSpace(fmt.Sprintf("%s %d-%d %s", t.GetSide(), t.GetStartLine(), t.GetLine(), t.GetCommit())))
	}
	return all
}

func TestThreadsFollowTheirLinesAndAReviewCanBeAskedForAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.app(map[string]string{"app.txt": numbered(40), "gone.txt": "-- a/spoof\n"})
	reviewer := rig.Unique("reviewer")
	token := w.gitea.User(t, reviewer)
	r.api(http.MethodPut, "/collaborators/"+reviewer, obj{"permission": "write"}, nil)
	claude, pull := w.agent("claude", r), obj{"pull_number": 1}
	read := func() *pb.GetPullRequestResponse {
		return ask[pb.GetPullRequestResponse](claude, "get_pull_request", pull)
	}
	first := claude.does("commit_files", commit("work",
		edit("app.txt", "line 11 of", "LINE 11 of"), obj{"path": "gone.txt", "delete": true},
	)).GetCommit()
	assert.Equal(t, "claude <"+w.bot+"@example.com>", r.clone("--branch", "work").git("log", "-1", "--format=%an <%ae>"))
	claude.does("create_pull_request", obj{"head": "work", "title": "Work", "reviewers": []string{reviewer}})
	w.gitea.API(t, token, http.MethodPost, "/repos/"+r.name+"/pulls/1/reviews", obj{"event": "REQUEST_CHANGES", "body": "No", "comments": []obj{
		{"path": "app.txt", "old_position": 11, "body": "Keep it"}, {"path": "app.txt", "new_position": 11, "body": "Loud"}, {"path": "app.txt", "new_position": 13, "body": "Next"},
	}}, nil)
	assert.Equal(t, []string{"old 0-11", "new 0-11", "new 0-13"}, places(read()))
	assert.Empty(t, read().GetPullRequest().GetReviewers())

	claude.does("commit_files", commit("work", edit("app.txt", "line 1 of", "One\nTwo\nline 1 of")))
	claude.does("commit_files", commit("work", edit("app.txt", "LINE 11 of", "Line 11 of")))
	found := read()
	assert.Equal(t, []string{"old 0-11", "new 0-11 " + first, "new 0-15"}, places(found))
	for _, thread := range found.GetThreads() {
		claude.does("add_comment", obj{"issue_number": 1, "thread_id": thread.GetId(), "body": "Done"})
	}
	assert.Equal(t, places(found), places(read()), "the replies start no thread")

	w.gitea.API(t, token, http.MethodPost, "/repos/"+r.name+"/pulls/1/reviews", obj{"event": "REQUEST_CHANGES", "body": "More", "comments": []obj{
		{"path": "app.txt", "new_position": 13, "body": "Other code, at the same number"},
	}}, nil)
	assert.Equal(t, append(places(found), "new 0-13"), places(read()))

	again := with(pull, "reviewers", []string{reviewer})
	claude.does("update_pull_request", again)
	assert.Equal(t, []string{reviewer}, read().GetPullRequest().GetReviewers())
	assert.Contains(t, ask[pb.WriteResult](claude, "update_pull_request", again).GetNote(), "nobody was notified")

	comment := func(fields ...any) obj {
		c := obj{"body": "Here"}
		for i := 0; i < len(fields); i += 2 {
			c[fmt.Sprint(fields[i])] = fields[i+1]
		}
		return with(pull, "comments", []obj{c})
	}
	claude.fails("review_pull_request", comment("path", "gone.txt", "line", 1), "no new lines")
	claude.fails("review_pull_request", comment("path", "app.txt", "start_line", 2, "line", 13), "not in one part")
	claude.fails("review_pull_request", comment("path", "app.txt", "start_line", 14, "line", 13), "comes after")
	claude.fails("review_pull_request", comment("path", "app.txt", "side", "old", "line", 15), "8-14")
	claude.does("review_pull_request", comment("path", "gone.txt", "side", "old", "line", 1))
	assert.Contains(t, claude.does("review_pull_request", comment("path", "app.txt", "start_line", 1, "line", 2)).GetWarnings()[0], "on the last of them")
	assert.Equal(t, []string{"old 0-1", "new 0-2"}, places(read())[4:])
}

func TestConflictsAreKnownWhileTheForgeIsStillChecking(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	r := w.app(map[string]string{"app.txt": numbered(40)})
	claude := w.agent("claude", r)
	conflicts := func() bool {
		pull := ask[pb.GetPullRequestResponse](claude, "get_pull_request", obj{"pull_number": 1}).GetPullRequest()
		assert.False(t, pull.GetConflictsUnknown())
		return pull.GetHasConflicts()
	}
	claude.does("commit_files", commit("work", edit("app.txt", "line 2 of", "LINE 2 of")))
	// The forge calls a draft unmergeable, as it does any pull request that it is checking.
	claude.does("create_pull_request", obj{"head": "work", "title": "Work", "draft": true})
	assert.False(t, conflicts())
	main := r.clone()
	main.commit("Meanwhile", map[string]string{"app.txt": strings.Replace(numbered(40), "line 2 of", "row 2 of", 1)})
	main.git("push")
	assert.True(t, conflicts())
}
