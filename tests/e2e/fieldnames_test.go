package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

var nameCases = []fieldCase{
	{"unusual branches work in every operation", func(t *testing.T, f field) {
		for _, branch := range []string{"機能/検索", "fix/#12", "feat(ui)-x"} {
			f.does("create_branch", obj{"branch": branch})
			made := f.does("commit_files", commit(branch, file("new.txt", "needle\n")))
			assert.Equal(t, made.GetCommit(), f.r.head(branch))
			assert.Equal(t, "needle\n", f.readFile(branch, "new.txt").GetContent())
			assert.Len(t, ask[pb.SearchCodeResponse](f.agent, "search_code", obj{"ref": branch, "query": "needle"}).GetMatches(), 1)
			assert.Equal(t, made.GetCommit(), ask[pb.ListCommitsResponse](f.agent, "list_commits", obj{"ref": branch}).GetCommits()[0].GetId())
			assert.Contains(t, ask[pb.GetDiffResponse](f.agent, "get_diff", obj{"head": branch}).GetDiff(), "+needle")
			pull := f.does("create_pull_request", obj{"head": branch, "title": "Search"})
			again := f.expect("unchanged", "create_pull_request", obj{"head": branch, "title": "Search again"})
			assert.Equal(t, []any{pull.GetNumber(), pull.GetUrl()}, []any{again.GetNumber(), again.GetUrl()})
			assert.Equal(t, branch, ask[pb.GetPullRequestResponse](f.agent, "get_pull_request", obj{"pull_number": pull.GetNumber()}).GetPullRequest().GetHead())
			f.does("delete_branch", obj{"branch": branch})
			assert.Empty(t, f.r.head(branch))
		}
	}},
	{"branches that would shadow something", func(t *testing.T, f field) {
		for _, branch := range []string{"HEAD", "refs/heads/main", strings.Repeat("a", 40), "-x", "a..b", "Main", "Twin"} {
			f.refuses(commit(branch, file("a", "x")), branch)
			f.fails("create_branch", obj{"branch": branch}, branch)
			assert.Empty(t, f.r.head(branch))
		}
	}},
	{"a branch comes before a tag, and an unknown ref is not found", func(t *testing.T, f field) {
		assert.Equal(t, f.r.head("twin"), ask[pb.ListFilesResponse](f.agent, "list_files", obj{"ref": "twin"}).GetCommit())
		assert.NotContains(t, f.fails("read_files", obj{"ref": "nowhere", "paths": []string{"README.md"}}, "nowhere"), "# App")
	}},
	{"spellings of a repository", func(t *testing.T, f field) {
		f.refuses(with(commit("main", file("a", "x")), "repo", strings.ToUpper(f.repo)), "[protected_branches]")
		assert.Len(t, ask[pb.ListLabelsResponse](f.agent, "list_labels", obj{"repo": strings.ToUpper(f.repo)}).GetLabels(), 2)
		assert.Empty(t, f.w.wire.during(func() {
			f.fails("list_labels", obj{"repo": f.repo + "\u212a"}, "ASCII")
			f.fails("list_labels", obj{"repo": f.w.org + "/outside"}, "[repos]")
		}))
	}},
	{"a renamed repository", func(t *testing.T, f field) {
		for name, inScope := range map[string]bool{rig.Unique("app"): true, rig.Unique("secret"): false} {
			old := f.w.repo(rig.Repo{})
			old.api(http.MethodPatch, "", obj{"name": name}, nil)
			assert.Equal(t, inScope, strings.Contains(f.in(old).fails("create_issue", obj{"title": "x"}, "renamed"), name))
			assert.Empty(t, repo{t, f.w, f.w.org + "/" + name}.list("/issues"))
		}
	}},
	{"repo left out", func(_ *testing.T, f field) {
		f.repo = ""
		if f.via == "rest" {
			f.via = "mcp" // A route cannot leave it out.
		}
		f.fails("list_issues", nil, "repo is required", "acme/example-app")
	}},
}
