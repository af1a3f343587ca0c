package practice

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// searchTerm is a word or a quoted phrase, with or without a qualifier.
var searchTerm = regexp.MustCompile(`(?:(repo|is|type|state|label|assignee|author|mentions|milestone|updated|in):)?(?:"([^"]*)"|(\S+))`)

// searchIssues finds the titles and bodies that meet every term. Like GitHub it looks in every repository named, so a
// second repo: widens the search.
func (c *call) searchIssues() answer {
	var repos []*Repository
	terms := searchTerm.FindAllStringSubmatch(c.query("q"), -1)
	for _, term := range terms {
		if term[1] != "repo" {
			continue
		}
		repo := c.find(term[2] + term[3])
		if repo == nil || !c.token.reads(repo) {
			return invalid("The listed users and repositories cannot be searched either because the resources do not exist or you do not have permission to view them.")
		}
		repos = append(repos, repo)
	}
	if repos == nil {
		repos = where(c.repos, c.token.reads)
	}
	var found []object
	for _, repo := range repos {
		for _, i := range slices.Backward(repo.issues) {
			if !slices.ContainsFunc(terms, func(term []string) bool { return !i.meets(term[1], term[2]+term[3]) }) {
				found = append(found, fill(repo.renderIssue(i), i.Body, "body"))
			}
		}
	}
	items := page(c, found, func(item object) object { return fill(item, 1, "score") })
	return ok(object{"total_count": len(found), "incomplete_results": false, "search_type": "lexical", "items": items})
}

func (i *issue) meets(qualifier, value string) bool {
	switch qualifier {
	case "repo", "in":
		return true
	case "is", "type", "state":
		return value == i.state() || value == "issue" && i.pull == nil || value == "pr" && i.pull != nil
	case "label":
		return indexFold(i.Labels, value) >= 0
	case "assignee":
		return indexFold(i.Assignees, value) >= 0
	case "author":
		return strings.EqualFold(i.Author, value)
	case "milestone":
		return strings.EqualFold(i.Milestone, value)
	case "mentions":
		mentions := func(text string) bool { return strings.Contains(strings.ToLower(text), "@"+strings.ToLower(value)) }
		return mentions(i.Body) || slices.ContainsFunc(i.Comments, func(comment Comment) bool { return mentions(comment.Body) })
	case "updated":
		return i.updated.Format(time.RFC3339) >= strings.TrimPrefix(value, ">=")
	}
	return strings.Contains(strings.ToLower(i.Title+"\n"+i.Body), strings.ToLower(value))
}
