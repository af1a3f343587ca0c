package practice

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
)

// A Pull describes a pull request between two existing branches.
type Pull struct {
	Issue
	// Base is the default branch unless set.
	Head, Base string
	Draft      bool
	// AutoMerge is reported; the forge merges nothing by itself.
	AutoMerge bool
	// MergeState, such as "blocked" or "unknown", is reported in place of the true one.
	MergeState string
}

type pull struct {
	head, base       string
	headSHA, baseSHA string
	draft, autoMerge bool
	merged           time.Time
	mergeSHA, merger string
	reviewers        []string
	reviews          []*review
	threads          []*thread
	mergeState       string
	comparison       *comparison
}

// AddPull opens a pull request and returns its number.
func (r *Repository) AddPull(seed Pull) (int, error) {
	defer r.lock()()
	seed.Base = cmp.Or(seed.Base, r.seed.DefaultBranch)
	i, err := r.addPull(seed)
	if err != nil {
		return 0, err
	}
	return i.number, nil
}

// SetAutoMerge switches auto-merge on or off for an existing pull request.
func (r *Repository) SetAutoMerge(number int, on bool) {
	defer r.lock()()
	r.issue(number).pull.autoMerge = on
}

// Lag keeps pull requests at their present heads until the returned function is called. GitHub's follow a push only after a while.
func (r *Repository) Lag() (catchUp func() error) {
	defer r.lock()()
	r.lagging = true
	return func() error {
		defer r.lock()()
		r.lagging = false
		return r.refresh()
	}
}

//nolint:revive,staticcheck // The errors are worded as GitHub words them.
func (r *Repository) addPull(seed Pull) (*issue, error) {
	p := &pull{head: seed.Head, base: seed.Base, draft: seed.Draft, autoMerge: seed.AutoMerge, mergeState: seed.MergeState}
	p.headSHA, p.baseSHA = r.head(p.head), r.head(p.base)
	if p.headSHA == "" || p.baseSHA == "" {
		return nil, errors.New("The head or base branch does not exist.")
	}
	twin := func(i *issue) bool {
		return !i.Closed && i.pull != nil && i.pull.head == p.head && i.pull.base == p.base
	}
	if first(r.issues, twin) != nil {
		return nil, fmt.Errorf("A pull request already exists for %s:%s.", r.seed.Owner, p.head)
	}
	diff, err := r.compare(p)
	if err != nil {
		return nil, err
	}
	if diff.commits == 0 {
		return nil, fmt.Errorf("No commits between %s and %s", p.base, p.head)
	}
	i := r.addIssue(seed.Issue)
	i.pull = p
	return i, r.follow(i)
}

// follow moves an open pull request along with its branches, and closes it when one is gone.
func (r *Repository) follow(i *issue) error {
	p := i.pull
	if p == nil || i.Closed || r.lagging {
		return nil
	}
	head, base := r.head(p.head), r.head(p.base)
	if head == "" || base == "" {
		i.Closed = true
		return nil
	}
	if head != p.headSHA || base != p.baseSHA {
		p.headSHA, p.baseSHA, p.comparison = head, base, nil
	}
	if ref := fmt.Sprintf("refs/pull/%d/head", i.number); r.refs[ref] != head {
		return r.setRef(ref, head)
	}
	return nil
}

func (r *Repository) pullURL(i *issue) string { return fmt.Sprint(r.apiURL(), "/pulls/", i.number) }

// renderPull gives a pull request as lists show it, which is without its merge state and sizes.
func (c *call) renderPull(i *issue) object {
	p, self := i.pull, c.repo.pullURL(i)
	side := func(branch, sha string) object {
		owner := c.repo.seed.Owner
		return object{"label": owner + ":" + branch, "ref": branch, "sha": sha, "repo": c.renderRepo(c.repo), "user": c.renderUser(owner)}
	}
	o := c.repo.renderIssue(i)
	for _, key := range []string{"pull_request", "comments", "state_reason"} {
		delete(o, key)
	}
	maps.Copy(o, object{
		"url": self, "issue_url": c.repo.issueURL(i), "head": side(p.head, p.headSHA), "base": side(p.base, p.baseSHA),
		"merged_at": orNull(p.merged), "merge_commit_sha": orNull(p.mergeSHA), "auto_merge": nil,
		"requested_reviewers": each(p.reviewers, c.renderUser),
		"_links":              fill(object{}, object{"href": self}, "self html issue comments commits statuses review_comment review_comments"),
	})
	if p.autoMerge {
		o["auto_merge"] = object{"enabled_by": c.renderUser(i.Author), "merge_method": "merge", "commit_title": i.Title, "commit_message": ""}
	}
	return withLinks(o, self, "commits diff patch statuses review_comment review_comments")
}

func (c *call) answerPull(status func(any) answer, i *issue) answer {
	diff, err := c.repo.compare(i.pull)
	if err != nil {
		return broken(err)
	}
	o := c.renderPull(i)
	maps.Copy(o, object{
		"commits": diff.commits, "changed_files": len(diff.files), "additions": diff.additions, "deletions": diff.deletions,
		"comments": len(i.Comments), "review_comments": len(i.pull.remarks()), "maintainer_can_modify": false,
		"merged": !i.pull.merged.IsZero(), "merged_by": nil, "mergeable": !diff.conflicts, "mergeable_state": "clean",
	})
	switch {
	case i.pull.merger != "":
		o["merged_by"], o["mergeable"], o["mergeable_state"] = c.renderUser(i.pull.merger), nil, "unknown"
	case i.pull.mergeState != "":
		if o["mergeable_state"] = i.pull.mergeState; i.pull.mergeState == "unknown" {
			o["mergeable"] = nil
		}
	case diff.conflicts:
		o["mergeable_state"] = "dirty"
	case i.pull.draft:
		o["mergeable_state"] = "draft"
	case c.repo.hasOutsideTrouble(i.pull.headSHA):
		o["mergeable_state"] = "unstable"
	}
	return status(o)
}

func (c *call) getPull() answer { return c.answerPull(ok, c.issue) }

// listPulls ignores a head that does not name its owner, as GitHub does.
func (c *call) listPulls() answer {
	owner, head, byHead := strings.Cut(c.query("head"), ":")
	return ok(page(c, where(c.listed(), func(i *issue) bool {
		return i.pull != nil && i.pull.base == cmp.Or(c.query("base"), i.pull.base) &&
			(!byHead || head == i.pull.head && strings.EqualFold(owner, c.repo.seed.Owner))
	}), c.renderPull))
}

func (c *call) createPull() answer {
	var in struct {
		Title, Body, Head, Base string
		Draft                   bool
	}
	if !c.decode(&in) {
		return malformed()
	}
	if strings.TrimSpace(in.Title) == "" {
		return invalid("title can't be blank")
	}
	i, err := c.repo.addPull(Pull{
		Issue: Issue{Title: in.Title, Body: in.Body, Author: c.token.Login},
		Head:  strings.TrimPrefix(in.Head, c.repo.seed.Owner+":"), Base: in.Base, Draft: in.Draft,
	})
	if err != nil {
		return invalid("%v", err)
	}
	return c.answerPull(created, i)
}

// updatePull changes only the base. The rest goes through the issue.
func (c *call) updatePull() answer {
	var in struct{ Base string }
	switch {
	case !c.decode(&in):
		return malformed()
	case c.issue.Closed:
		return invalid("Cannot change the base branch of a closed pull request.")
	case c.repo.head(in.Base) == "":
		return invalid("Proposed base branch '%s' was not found", in.Base)
	}
	c.issue.pull.base, c.issue.pull.baseSHA, c.issue.pull.comparison = in.Base, c.repo.head(in.Base), nil
	return c.answerPull(ok, c.issue)
}
