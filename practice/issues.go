package practice

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An Issue describes an issue, or what a pull request has in common with one.
type Issue struct {
	Title, Body, Author, Milestone string
	Labels, Assignees              []string
	Closed                         bool
	Comments                       []Comment
}

type issue struct {
	Issue
	id               int64
	number           int
	created, updated time.Time
	reason           string
	pull             *pull
}

// AddIssue makes an issue and returns its number.
func (r *Repository) AddIssue(seed Issue) int {
	defer r.lock()()
	return r.addIssue(seed).number
}

// EditIssue changes an existing issue or pull request, as a person would.
func (r *Repository) EditIssue(number int, edit func(*Issue)) {
	defer r.lock()()
	edit(&r.issue(number).Issue)
}

// Issues returns the issues and pull requests as they stand. The one with number n is at n-1.
func (r *Repository) Issues() []Issue {
	defer r.lock()()
	return each(r.issues, func(i *issue) Issue {
		now := i.Issue
		now.Labels, now.Assignees, now.Comments = slices.Clone(i.Labels), slices.Clone(i.Assignees), slices.Clone(i.Comments)
		return now
	})
}

func (r *Repository) addIssue(seed Issue) *issue {
	i := &issue{Issue: seed, id: r.forge.nextID(), number: len(r.issues) + 1, created: now(), updated: now()}
	i.Author, i.Labels, i.Comments = cmp.Or(seed.Author, r.seed.Owner), nil, nil
	r.label(i, seed.Labels)
	for _, comment := range seed.Comments {
		r.addComment(i, comment)
	}
	r.issues = append(r.issues, i)
	return i
}

func (r *Repository) issue(number int) *issue {
	return first(r.issues, func(i *issue) bool { return i.number == number })
}

// label adds labels to an issue. Like GitHub, it creates those that the repository lacks.
func (r *Repository) label(i *issue, names []string) {
	for _, name := range names {
		if indexFold(r.seed.Labels, name) < 0 {
			r.seed.Labels = append(r.seed.Labels, name)
		}
		if indexFold(i.Labels, name) < 0 {
			i.Labels = append(i.Labels, r.seed.Labels[indexFold(r.seed.Labels, name)])
		}
	}
}

func (i *issue) state() string {
	if i.Closed {
		return "closed"
	}
	return "open"
}

func (r *Repository) issueURL(i *issue) string { return fmt.Sprint(r.apiURL(), "/issues/", i.number) }

func (r *Repository) pageURL(i *issue) string {
	if i.pull != nil {
		return fmt.Sprint(r.htmlURL(), "/pull/", i.number)
	}
	return fmt.Sprint(r.htmlURL(), "/issues/", i.number)
}

func (r *Repository) renderIssue(i *issue) object {
	o := object{
		"number": i.number, "title": i.Title, "body": orNull(i.Body), "state": i.state(), "state_reason": orNull(i.reason),
		"user": r.forge.renderUser(i.Author), "author_association": r.association(i.Author), "locked": false,
		"labels": each(i.Labels, r.renderLabel), "assignees": each(i.Assignees, r.forge.renderUser),
		"comments": len(i.Comments), "created_at": i.created, "updated_at": i.updated, "repository_url": r.apiURL(),
	}
	fill(o, nil, "assignee milestone closed_at")
	if len(i.Assignees) > 0 {
		o["assignee"] = r.forge.renderUser(i.Assignees[0])
	}
	if i.Milestone != "" {
		o["milestone"] = r.renderMilestone(i.Milestone)
	}
	if i.Closed {
		o["closed_at"] = i.updated
	}
	if i.pull != nil {
		o["draft"] = i.pull.draft
		link := object{"url": r.pullURL(i), "html_url": r.pageURL(i), "merged_at": orNull(i.pull.merged)}
		o["pull_request"] = withLinks(link, r.pageURL(i), "diff patch")
	}
	return entity(i.id, r.issueURL(i), r.pageURL(i), withLinks(o, r.issueURL(i), "comments events labels"))
}

// listed returns the issues and pull requests in the state that the call asks for, newest first.
func (c *call) listed() []*issue {
	state := cmp.Or(c.query("state"), "open")
	issues := where(c.repo.issues, func(i *issue) bool { return state == "all" || state == i.state() })
	slices.Reverse(issues)
	return issues
}

// listIssues includes pull requests, as GitHub does.
func (c *call) listIssues() answer {
	labels := strings.FieldsFunc(c.query("labels"), func(r rune) bool { return r == ',' })
	return ok(page(c, where(c.listed(), func(i *issue) bool {
		lacks := slices.ContainsFunc(labels, func(name string) bool { return indexFold(i.Labels, name) < 0 })
		meets := func(qualifier, parameter string) bool {
			return c.query(parameter) == "" || i.meets(qualifier, c.query(parameter))
		}
		milestone := strconv.Itoa(slices.Index(c.repo.seed.Milestones, i.Milestone) + 1)
		return !lacks && c.since(i.updated) && meets("assignee", "assignee") && meets("author", "creator") && meets("mentions", "mentioned") &&
			milestone == cmp.Or(c.query("milestone"), milestone)
	}), c.repo.renderIssue))
}

func (c *call) since(updated time.Time) bool {
	since, _ := time.Parse(time.RFC3339, c.query("since")) // Without one, all of time.
	return !updated.Before(since)
}

func (c *call) getIssue() answer { return ok(c.repo.renderIssue(c.issue)) }

type issueEdit struct {
	Title, Body, State *string
	Reason             *string `json:"state_reason"`
	Labels, Assignees  *[]string
	// Milestone is a number, or null to clear it.
	Milestone json.RawMessage
}

// edit applies a request's fields to an issue, or returns why it cannot.
func (c *call) edit(i *issue, in issueEdit) (problem string) {
	if !c.token.pushes(c.repo) {
		in.Labels, in.Assignees, in.Milestone = nil, nil, nil
	}
	milestones := append([]string{""}, c.repo.seed.Milestones...)
	milestone, _ := strconv.Atoi(string(in.Milestone))
	stranger := func(login string) bool { return indexFold(c.users(c.repo), login) < 0 }
	switch {
	case in.Title != nil && strings.TrimSpace(*in.Title) == "":
		return "title can't be blank"
	case milestone < 0 || milestone >= len(milestones):
		return "milestone is invalid"
	case in.Assignees != nil && slices.ContainsFunc(*in.Assignees, stranger):
		return "assignees is invalid"
	case in.State != nil && i.pull != nil && !i.pull.merged.IsZero():
		return "state cannot be changed. The pull request has been merged."
	}
	set(&i.Title, in.Title)
	set(&i.Body, in.Body)
	set(&i.Assignees, in.Assignees)
	if in.State != nil {
		i.Closed = *in.State == "closed"
		i.reason = map[bool]string{true: "completed", false: "reopened"}[i.Closed]
		set(&i.reason, in.Reason)
	}
	if in.Milestone != nil {
		i.Milestone = milestones[milestone]
	}
	if in.Labels != nil {
		i.Labels = nil
		c.repo.label(i, *in.Labels)
	}
	i.updated = now()
	return ""
}

func (c *call) createIssue() answer {
	in := issueEdit{Title: new("")}
	if !c.decode(&in) {
		return malformed()
	}
	draft := issue{Issue: Issue{Author: c.token.Login}}
	if problem := c.edit(&draft, in); problem != "" {
		return invalid("%s", problem)
	}
	return created(c.repo.renderIssue(c.repo.addIssue(draft.Issue)))
}

func (c *call) updateIssue() answer {
	var in issueEdit
	if !c.decode(&in) {
		return malformed()
	}
	if problem := c.edit(c.issue, in); problem != "" {
		return invalid("%s", problem)
	}
	return c.getIssue()
}
