package practice

import (
	"cmp"
	"fmt"
	"slices"
)

// A Review is a verdict on a pull request.
type Review struct {
	Author, Body string
	// Event is APPROVE, REQUEST_CHANGES or COMMENT. Without one the review stays pending.
	Event    string
	Comments []LineComment
}

// A LineComment starts a review thread.
type LineComment struct {
	Path, Body string
	Line       int
	// StartLine begins a range. Side is LEFT or RIGHT, and RIGHT unless set.
	StartLine int `json:"start_line"`
	Side      string
}

type review struct {
	Comment
	state, commit string
}

type thread struct {
	id       int64
	place    LineComment
	commit   string
	resolved bool
	remarks  []*remark
}

// A remark is one comment in a thread.
type remark struct {
	Comment
	thread *thread
	review int64
}

var reviewState = map[string]string{"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED", "": "PENDING"}

// AddReview reviews an existing pull request at its present head.
func (r *Repository) AddReview(number int, seed Review) {
	defer r.lock()()
	p := r.issue(number).pull
	r.addReview(p, p.headSHA, seed)
}

func (r *Repository) addReview(p *pull, commit string, seed Review) *review {
	v := &review{Comment: r.newComment(seed.Author, seed.Body), state: reviewState[seed.Event], commit: commit}
	p.reviews = append(p.reviews, v)
	p.reviewers = slices.DeleteFunc(p.reviewers, func(login string) bool { return login == seed.Author })
	for _, comment := range seed.Comments {
		t := &thread{id: r.forge.nextID(), place: comment, commit: commit}
		t.remarks = []*remark{{Comment: r.newComment(seed.Author, comment.Body), thread: t, review: v.id}}
		p.threads = append(p.threads, t)
	}
	return v
}

func (p *pull) remarks() []*remark {
	remarks := slices.Concat(each(p.threads, func(t *thread) []*remark { return t.remarks })...)
	slices.SortFunc(remarks, func(a, b *remark) int { return cmp.Compare(a.id, b.id) })
	return remarks
}

// renderOnPull adds to a comment's fields those that reviews and remarks share.
func (c *call) renderOnPull(comment Comment, anchor, commit string) object {
	o := c.renderComment(comment)
	delete(o, "issue_url")
	o["html_url"] = fmt.Sprint(c.repo.pageURL(c.issue), anchor, comment.id)
	o["pull_request_url"], o["commit_id"] = c.repo.pullURL(c.issue), commit
	o["_links"] = fill(object{}, object{"href": c.repo.pullURL(c.issue)}, "self html pull_request")
	return o
}

func (c *call) renderReview(v *review) object {
	o := c.renderOnPull(v.Comment, "#pullrequestreview-", v.commit)
	o["state"], o["submitted_at"] = v.state, v.created
	return o
}

func (c *call) renderRemark(m *remark) object {
	o := c.renderOnPull(m.Comment, "#discussion_r", m.thread.commit)
	place := m.thread.place
	o["path"], o["side"], o["diff_hunk"] = place.Path, cmp.Or(place.Side, "RIGHT"), ""
	o["original_line"], o["original_start_line"] = place.Line, orNull(place.StartLine)
	if place.StartLine != 0 {
		o["start_side"] = o["side"]
	}
	// GitHub keeps a thread current while its own lines are. Here, any change to the file outdates it.
	if changed, err := c.repo.git("diff", "--name-only", m.thread.commit, c.issue.pull.headSHA, "--", place.Path); err == nil && changed == "" {
		o["line"], o["start_line"], o["commit_id"] = place.Line, orNull(place.StartLine), c.issue.pull.headSHA
	}
	o["original_commit_id"], o["pull_request_review_id"] = m.thread.commit, m.review
	if top := m.thread.remarks[0]; top != m {
		o["in_reply_to_id"] = top.id
	}
	return o
}

func (c *call) listReviews() answer { return ok(page(c, c.issue.pull.reviews, c.renderReview)) }
func (c *call) listReviewComments() answer {
	return ok(page(c, c.issue.pull.remarks(), c.renderRemark))
}

func (c *call) createReview() answer {
	var in struct {
		Review
		Commit string `json:"commit_id"`
	}
	if !c.decode(&in) {
		return malformed()
	}
	in.Author = c.token.Login
	diff, err := c.repo.compare(c.issue.pull)
	if err != nil {
		return broken(err)
	}
	outside := func(comment LineComment) bool {
		return first(diff.files, func(file *change) bool { return file.path == comment.Path }) == nil
	}
	switch {
	case reviewState[in.Event] == "":
		return validationFailed("Unknown event " + in.Event)
	case in.Author == c.issue.Author && in.Event == "APPROVE":
		return validationFailed("Can not approve your own pull request")
	case in.Author == c.issue.Author && in.Event == "REQUEST_CHANGES":
		return validationFailed("Can not request changes on your own pull request")
	case slices.ContainsFunc(in.Comments, outside):
		return validationFailed("Path could not be resolved")
	}
	return ok(c.renderReview(c.repo.addReview(c.issue.pull, cmp.Or(in.Commit, c.issue.pull.headSHA), in.Review)))
}

// reply answers the first comment of a thread. GitHub takes no reply to a reply.
func (c *call) reply() answer {
	p := c.issue.pull
	t := first(p.threads, func(t *thread) bool { return t.remarks[0].id == c.number("id") })
	if t == nil {
		return notFound()
	}
	v := c.repo.addReview(p, p.headSHA, Review{Author: c.token.Login, Event: "COMMENT"})
	m := &remark{Comment: c.repo.newComment(c.token.Login, c.text()), thread: t, review: v.id}
	t.remarks = append(t.remarks, m)
	return created(c.renderRemark(m))
}

func (c *call) requestReviewers() answer {
	var in struct{ Reviewers []string }
	if !c.decode(&in) {
		return malformed()
	}
	for _, login := range in.Reviewers {
		if login == c.issue.Author {
			return invalid("Review cannot be requested from pull request author.")
		}
		if indexFold(c.users(c.repo), login) < 0 {
			return invalid("Reviews may only be requested from collaborators.")
		}
	}
	p := c.issue.pull
	p.reviewers = slices.Compact(slices.Sorted(slices.Values(append(p.reviewers, in.Reviewers...))))
	return created(c.renderPull(c.issue))
}
