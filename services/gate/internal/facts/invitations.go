package facts

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/store"
)

// invitationLife is how long after its comment an invitation ends.
const invitationLife = 24 * time.Hour

var leadingMention = regexp.MustCompile(`^[\r\n]* {0,3}@([\w.-]*\w)[.,:;!?]*(?:\s|$|[^\x00-\x7f’])`)

// Invited reports whether the author of an open pull request from a branch has called on the caller there.
// It also returns the invitation if that has yet to start its clearance.
func (w *World) Invited(ctx context.Context, branch string) (invited bool, fresh *store.Invitation, err error) {
	var found *store.Invitation
	pulls, err := w.Forge.Pulls(ctx, w.Repo, forge.PullFilter{Head: branch}, 1)
	for _, pull := range pulls.Items {
		if found == nil && err == nil && !pull.GetUntrusted() {
			found, err = w.invitationOn(ctx, pull)
		}
	}
	if fault.IsCallers(err) { // The repository has no pull requests, or the credential may not read them.
		return false, nil, nil
	}
	if found == nil {
		return false, nil, err
	}
	accepted, err := w.sources.Store.Recall(ctx, found.Accepted())
	if err != nil {
		return false, nil, err
	}
	if !accepted.IsZero() { // A person may have ended its clearance.
		until, err := w.sources.Store.Recall(ctx, store.Invited(w.Call.Caller.GetId(), w.Key.Branch(branch)))
		return until.After(w.askedAt()), nil, err
	}
	if writes, err := w.Forge.Writes(ctx, w.Repo, found.Comment.GetAuthor()); !writes {
		return false, nil, err
	}
	return true, found, nil
}

// askedAt is now, or for a write that a person has approved, when it was held.
func (w *World) askedAt() time.Time {
	if w.Call.ByPerson() {
		return w.Call.Approved.Approval.GetCreatedAt().AsTime()
	}
	return w.Now()
}

// invitationOn returns the author's newest call on the caller, or nil.
func (w *World) invitationOn(ctx context.Context, pull *pb.PullRequest) (*store.Invitation, error) {
	comments, err := w.allComments(ctx, pull.GetNumber())
	if err != nil {
		return nil, err
	}
	for _, comment := range slices.Backward(comments) {
		until := comment.GetCreatedAt().AsTime().Add(invitationLife)
		if comment.GetAuthor() != pull.GetAuthor() || comment.GetUntrusted() || comment.GetEdited() || !until.After(w.askedAt()) {
			continue
		}
		if calls, err := w.callsOnCaller(ctx, comment); err != nil {
			return nil, err
		} else if calls {
			return &store.Invitation{Repo: w.Key, Branch: pull.GetHead(), Pull: pull.GetNumber(), Comment: comment, Until: until}, nil
		}
	}
	return nil, nil //nolint:nilnil // nobody has called
}

// allComments returns those of a pull request's conversation and of its open threads, oldest first.
func (w *World) allComments(ctx context.Context, number int32) ([]*pb.Comment, error) {
	comments, err := forge.AllPages("comments", func(page int) (forge.Page[*pb.Comment], error) { return w.Forge.Comments(ctx, w.Repo, number, page) })
	_, threads, threadsErr := w.Forge.Discussion(ctx, w.Repo, number)
	for _, thread := range threads {
		comments = append(comments, thread.GetComments()...)
	}
	slices.SortStableFunc(comments, func(a, b *pb.Comment) int { return a.GetCreatedAt().AsTime().Compare(b.GetCreatedAt().AsTime()) })
	return comments, cmp.Or(err, threadsErr)
}

// callsOnCaller reports whether a person's comment starts with a mention that means the caller.
// That is the author's own connection of that name, or else the token of that name.
func (w *World) callsOnCaller(ctx context.Context, comment *pb.Comment) (bool, error) {
	mention, caller := leadingMention.FindStringSubmatch(comment.GetBody()), w.Call.Caller
	if mention == nil {
		return false, nil
	}
	name := strings.ToLower(mention[1])
	if byPerson, err := w.ByPerson(ctx, w.Key.Comment(comment.GetId()), comment.GetBody()); !byPerson {
		return false, err
	}
	connected, err := w.sources.Store.ConnectedAs(ctx, name)
	if err != nil {
		return false, err
	}
	if at := slices.IndexFunc(connected, func(c *pb.Caller) bool { return w.isOf(c, comment.GetAuthor()) }); at >= 0 {
		return connected[at].GetId() == caller.GetId(), nil
	}
	if caller.GetId() != store.LocalCallerID(name) {
		return caller.GetId() == store.TokenCallerID(name, caller.GetAgent()), nil
	}
	// An agent with a gate in its own process has no token, and gives way to one.
	tokens, err := w.sources.Store.NamedTokens(ctx)
	return err == nil && !slices.ContainsFunc(tokens, func(t store.Token) bool { return t.GetName() == name && t.GetState() == "active" }), err
}

// isOf reports whether a connection is that of a login on the repository's forge.
func (w *World) isOf(connection *pb.Caller, login string) bool {
	return strings.EqualFold(connection.GetPerson(), login) && strings.HasPrefix(connection.GetId(), store.PersonPrefix(w.host.Name))
}
