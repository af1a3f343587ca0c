package practice

import (
	"regexp"
	"strconv"
	"strings"
)

const (
	toDraft = "convertPullRequestToDraft"
	toReady = "markPullRequestReadyForReview"
)

// graphQL knows the gate's few documents by the field that each is built on. It does not parse
// them, so it answers with every field that the gate selects.
func (c *call) graphQL() answer {
	var in document
	if !c.decode(&in) {
		return malformed()
	}
	for _, field := range []struct {
		name, needs string
		resolve     func(document) object
	}{
		{"reviewThreads", "pull_requests=read", c.reviewThreads},
		{"branchProtectionRules", "administration=read", c.protections},
		{"resolveReviewThread", "contents=write", c.resolveThread},
		{toDraft, "contents=write", func(d document) object { return c.setDraft(d, toDraft) }},
		{toReady, "contents=write", func(d document) object { return c.setDraft(d, toReady) }},
	} {
		if !strings.Contains(in.Query, field.name+"(") {
			continue
		}
		if c.token.Permissions != nil && !c.token.Permissions.grants(field.needs) {
			return graphQLError("FORBIDDEN", c.token.notAccessible())
		}
		if data := field.resolve(in); data != nil {
			return ok(object{"data": data})
		}
		return graphQLError("NOT_FOUND", "Could not resolve to a node.")
	}
	return graphQLError("UNPROCESSABLE", "The practice forge does not know this query.")
}

// graphQLError is a failure, which GraphQL reports with a 200.
func graphQLError(kind, message string) answer {
	return ok(object{"data": nil, "errors": []object{{"type": kind, "message": message}}})
}

type document struct {
	Query     string
	Variables object
}

// argument returns the variable that the query passes as the named argument.
func (d document) argument(name string) any {
	if match := regexp.MustCompile(`[({,\s]` + name + `: *\$(\w+)`).FindStringSubmatch(d.Query); match != nil {
		return d.Variables[match[1]]
	}
	return nil
}

func (d document) text(name string) string {
	text, _ := d.argument(name).(string)
	return text
}

// connection renders the page of a list that follows the document's cursor.
func connection[T any](d document, items []T, render func(T) object) object {
	from, _ := strconv.Atoi(d.text("after")) // Without a cursor, from the start.
	from = min(max(from, 0), len(items))
	to := min(from+100, len(items))
	return object{"nodes": each(items[from:to], render), "pageInfo": object{"hasNextPage": to < len(items), "endCursor": strconv.Itoa(to)}}
}

func (c *call) repoOf(d document) *Repository {
	return first(c.repos, func(r *Repository) bool { return r.isCalled(d.text("owner")+"/"+d.text("name")) && c.token.reads(r) })
}

func (c *call) protections(d document) object {
	repo := c.repoOf(d)
	if repo == nil {
		return nil
	}
	rules := connection(d, repo.seed.Protected, func(pattern string) object { return object{"pattern": pattern} })
	return object{"repository": object{"branchProtectionRules": rules}}
}

func (c *call) reviewThreads(d document) object {
	repo := c.repoOf(d)
	if repo == nil {
		return nil
	}
	number, _ := d.argument("number").(float64)
	i := repo.issue(int(number))
	if i == nil || i.pull == nil {
		return nil
	}
	threads := connection(d, i.pull.threads, func(t *thread) object {
		top := object{"fullDatabaseId": strconv.FormatInt(t.remarks[0].id, 10)}
		return object{"id": nodeID(t.id), "isResolved": t.resolved, "comments": object{"nodes": []object{top}}}
	})
	return object{"repository": object{"pullRequest": object{"reviewThreads": threads}}}
}

// writablePulls returns the pull requests that the call may change.
func (c *call) writablePulls() (pulls []*issue) {
	for _, repo := range where(c.repos, c.token.pushes) {
		pulls = append(pulls, where(repo.issues, func(i *issue) bool { return i.pull != nil })...)
	}
	return pulls
}

func (c *call) resolveThread(d document) object {
	for _, i := range c.writablePulls() {
		if t := first(i.pull.threads, func(t *thread) bool { return nodeID(t.id) == d.text("threadId") }); t != nil {
			t.resolved = true
			return object{"resolveReviewThread": object{"clientMutationId": nil}}
		}
	}
	return nil
}

func (c *call) setDraft(d document, mutation string) object {
	i := first(c.writablePulls(), func(i *issue) bool { return nodeID(i.id) == d.text("pullRequestId") })
	if i == nil {
		return nil
	}
	i.pull.draft = mutation == toDraft
	return object{mutation: object{"clientMutationId": nil}}
}
