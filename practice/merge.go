package practice

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
)

var closingKeyword = regexp.MustCompile(`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)`)

func (c *call) mergePull() answer {
	var in struct {
		SHA     string
		Method  string `json:"merge_method"`
		Title   string `json:"commit_title"`
		Message string `json:"commit_message"`
	}
	p := c.issue.pull
	switch {
	case len(c.body) > 0 && !c.decode(&in):
		return malformed()
	case !c.token.pushes(c.repo):
		return notFound()
	case c.issue.Closed || p.draft:
		return failure(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	case slices.Contains(c.repo.rules(p.base), "merge_queue"):
		return failure(http.StatusMethodNotAllowed, "Repository rule violations found\n\nChanges must be made through the merge queue")
	case in.SHA != "" && in.SHA != c.repo.head(p.head):
		return failure(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	}
	title := cmp.Or(in.Title, fmt.Sprintf("%s (#%d)", c.issue.Title, c.issue.number))
	if err := c.repo.merge(p, in.Method, title+"\n\n"+in.Message); err != nil {
		return failure(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	}
	c.issue.Closed, c.issue.updated, p.merged, p.merger = true, now(), now(), c.token.Login
	if err := c.repo.refresh(); err != nil {
		return broken(err)
	}
	p.mergeSHA = c.repo.head(p.base)
	if p.base == c.repo.seed.DefaultBranch {
		c.repo.closeNamedIn(c.issue.Body)
	}
	return ok(object{"merged": true, "sha": p.mergeSHA, "message": "Pull Request successfully merged"})
}

// merge works in a clone of its own, so a conflict leaves nothing behind.
func (r *Repository) merge(p *pull, method, message string) error {
	dir, err := os.MkdirTemp(r.forge.dir, "merge-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	steps := [][]string{{"clone", "--shared", "--branch", p.base, r.dir, "."}}
	switch method {
	case "squash":
		steps = append(steps, []string{"merge", "--squash", p.headSHA}, []string{"commit", "--allow-empty", "-m", message})
	case "rebase":
		steps = append(steps, []string{"rebase", "--force-rebase", p.baseSHA, p.headSHA})
	default:
		steps = append(steps, []string{"merge", "--no-ff", "-m", message, p.headSHA})
	}
	for _, args := range append(steps, []string{"push", "origin", "HEAD:refs/heads/" + p.base}) {
		if _, err := git(dir, nil, args...); err != nil {
			return err
		}
	}
	return nil
}

func (r *Repository) closeNamedIn(text string) {
	for _, match := range closingKeyword.FindAllStringSubmatch(text, -1) {
		number, _ := strconv.Atoi(match[1]) // One that is too large names nothing.
		if i := r.issue(number); i != nil {
			i.Closed, i.reason, i.updated = true, "completed", now()
		}
	}
}
