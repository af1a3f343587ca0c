package practice

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// A route matches "METHOD path". GitHub's paths overlap in ways that http.ServeMux refuses.
type route struct {
	pattern *regexp.Regexp
	handle  func(*call) answer
	// needs has the permissions of which the token must have one.
	needs string
}

func on(method, path string, handle func(*call) answer) route {
	path = strings.NewReplacer("{number}", `(?P<number>\d+)`, "{id}", `(?P<id>\d+)`, "{ref}", `(?P<ref>.+)`,
		"{name}", `(?P<name>[^/]+)`, "{repo}", `repos/(?P<repo>[^/]+/[^/]+)`).Replace(path)
	return route{pattern: regexp.MustCompile("^" + method + " /api/" + path + "$"), handle: handle}
}

// below is a route in a repository. It needs one of the space-separated permissions, to read or to write as its method does.
func below(method, path, permissions string, handle func(*call) answer) route {
	r, level := on(method, "v3/{repo}"+path, handle), "=write"
	if method == http.MethodGet {
		level = "=read"
	}
	r.needs = strings.ReplaceAll(permissions, " ", level+"; ") + level
	return r
}

func routes() []route {
	return []route{
		on("POST", "graphql", (*call).graphQL),
		on("GET", "v3/user", (*call).getUser),
		on("GET", "v3/users/{name}", (*call).getProfile),
		on("GET", "v3/user/repos", (*call).listUserRepos),
		on("GET", "v3/user/orgs", (*call).listOrganisations),
		on("GET", "v3/user/teams", (*call).listTeams),
		on("GET", "v3/repositories/{id}", (*call).getRepoByID),
		on("GET", "v3/app", (*call).getApp),
		on("GET", "v3/installation/repositories", (*call).listInstallationRepos),
		on("GET", "v3/app/installations", (*call).listInstallations),
		on("POST", "v3/app/installations/{id}/access_tokens", (*call).createInstallationToken),
		on("GET", "v3/search/issues", (*call).searchIssues),

		below("GET", "", "metadata", (*call).getRepo),
		below("GET", "/installation", "metadata", (*call).getInstallation),
		below("GET", "/labels", "issues pull_requests", (*call).listLabels),
		below("GET", "/milestones", "issues pull_requests", (*call).listMilestones),
		below("GET", "/assignees", "issues pull_requests", (*call).listAssignees),
		below("GET", "/collaborators/{name}/permission", "metadata", (*call).getPermission),
		below("GET", "/branches/{ref}", "contents", (*call).getBranch),
		below("GET", "/rules/branches/{ref}", "metadata", (*call).listRules),
		below("GET", "/git/ref/{ref}", "contents", (*call).getRef),
		below("GET", "/git/tags/{ref}", "contents", (*call).getTag),
		below("GET", "/releases", "contents", (*call).listReleases),
		below("POST", "/releases", "contents", (*call).createRelease),

		below("GET", "/issues", "issues", (*call).listIssues),
		below("POST", "/issues", "issues", (*call).createIssue),
		below("GET", "/issues/{number}", "issues", (*call).getIssue),
		below("PATCH", "/issues/{number}", "issues pull_requests", (*call).updateIssue),
		below("POST", "/issues/{number}/labels", "issues pull_requests", (*call).addLabels),
		below("DELETE", "/issues/{number}/labels/{name}", "issues pull_requests", (*call).removeLabel),
		below("POST", "/issues/{number}/assignees", "issues pull_requests", (*call).addAssignees),
		below("DELETE", "/issues/{number}/assignees", "issues pull_requests", (*call).removeAssignees),
		below("GET", "/issues/{number}/comments", "issues pull_requests", (*call).listComments),
		below("POST", "/issues/{number}/comments", "issues pull_requests", (*call).createComment),
		below("GET", "/issues/comments/{id}", "issues pull_requests", (*call).getComment),
		below("PATCH", "/issues/comments/{id}", "issues pull_requests", (*call).updateComment),

		below("GET", "/pulls", "pull_requests", (*call).listPulls),
		below("POST", "/pulls", "pull_requests", (*call).createPull),
		below("GET", "/pulls/{number}", "pull_requests", (*call).getPull),
		below("PATCH", "/pulls/{number}", "pull_requests", (*call).updatePull),
		below("GET", "/pulls/{number}/files", "pull_requests", (*call).listFiles),
		below("PUT", "/pulls/{number}/merge", "contents", (*call).mergePull),
		below("GET", "/pulls/{number}/reviews", "pull_requests", (*call).listReviews),
		below("POST", "/pulls/{number}/reviews", "pull_requests", (*call).createReview),
		below("GET", "/pulls/{number}/comments", "pull_requests", (*call).listReviewComments),
		below("POST", "/pulls/{number}/comments/{id}/replies", "pull_requests", (*call).reply),
		below("POST", "/pulls/{number}/requested_reviewers", "pull_requests", (*call).requestReviewers),

		below("GET", "/commits/{ref}/status", "statuses", (*call).getCombinedStatus),
		below("POST", "/statuses/{ref}", "statuses", (*call).createStatus),
		below("GET", "/commits/{ref}/check-runs", "checks", (*call).listChecks),
		below("GET", "/check-runs/{id}/annotations", "checks", (*call).listAnnotations),
		below("GET", "/actions/runs", "actions", (*call).listRuns),
		below("GET", "/actions/runs/{id}/jobs", "actions", (*call).listJobs),
		below("POST", "/actions/runs/{id}/rerun-failed-jobs", "actions", (*call).rerunFailedJobs),
		below("POST", "/actions/jobs/{id}/rerun", "actions", (*call).rerunJob),
		below("GET", "/actions/jobs/{id}/logs", "actions", (*call).redirectToLog),
	}
}

// match reports whether a request is for this route, and if so sets its path values.
func (route route) match(r *http.Request) bool {
	values := route.pattern.FindStringSubmatch(r.Method + " " + r.URL.EscapedPath())
	for i, value := range values {
		value, _ = url.PathUnescape(value) // The server has refused any bad escape.
		r.SetPathValue(route.pattern.SubexpNames()[i], value)
	}
	return values != nil
}
