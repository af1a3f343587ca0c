// Package rest has the REST resources that GitHub and Forgejo have in common, because
// Forgejo's API imitates GitHub's: their JSON objects, and the reads and writes that both accept.
package rest

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/transport"
)

// TrustLifetime is how long a user who has lost write access may still count as trusted.
const TrustLifetime = 30 * time.Second

// ForAWhile adapts to memo.Cache the look-up of something that seldom changes. If the forge refuses to tell, it is the zero value.
func ForAWhile[V any](lookUp func(context.Context) (V, error)) func(context.Context) (V, time.Duration, error) {
	return func(ctx context.Context) (value V, _ time.Duration, err error) {
		if value, err = lookUp(ctx); err != nil && !transport.IsClientError(err) {
			return value, 0, err
		}
		return value, 10 * time.Minute, nil
	}
}

// API implements the methods of forge.Forge that are the same on every forge. A back end
// embeds it, and builds the remaining methods from its other exported parts.
type API struct {
	*transport.Client
	dialect Dialect
}

// New returns the common part of the back end that implements dialect.
func New(client *transport.Client, dialect Dialect) *API {
	return &API{Client: client, dialect: dialect}
}

// Dialect is what API asks of the back end, where the forges differ.
type Dialect interface {
	// Vet marks the texts whose authors are known to have write access.
	Vet(ctx context.Context, r forge.Repo, texts ...*Text)
	// SplitDraft separates the prefix that marks a draft, if any, from a pull request's title.
	SplitDraft(title string) (prefix, plain string)
	// HeadBranch is the name of the branch that a pull request comes from.
	HeadBranch(p *Pull) string
	// Conflicts says what the forge knows of an open pull request's conflicts.
	Conflicts(p *Pull) (has, unknown bool)
	// Attachments returns the files that were uploaded with a text.
	Attachments(t *Text) []*pb.Attachment
	// LabelRefs names labels in a request.
	LabelRefs(labels []*pb.Label) any
	Protected(ctx context.Context, r forge.Repo, branch string, exists bool) (bool, error)
	// LineComments returns all published comments on a pull request's diff, oldest first.
	LineComments(ctx context.Context, r forge.Repo, number int32) ([]LineComment, error)
}

// TextsOf returns the text of each issue, pull request, review or comment.
func TextsOf[T any, P interface {
	*T
	text() *Text
}](items []T) []*Text {
	return Map(items, func(item *T) *Text { return P(item).text() })
}

// Account implements forge.Forge.
func (a *API) Account(ctx context.Context, as forge.Credential) (forge.Account, error) {
	var user forge.Account
	err := a.Call(ctx, transport.GetGlobal(as, "the signed-in user", "/user"), &user)
	if err == nil && (user.ID == 0 || user.Login == "") {
		err = a.NotAnAPIError()
	}
	return user, err
}

// Memberships implements forge.Forge.
func (a *API) Memberships(ctx context.Context, as forge.Credential) ([]string, error) {
	// GitHub has login and slug. Forgejo has only name, which on GitHub is for display.
	type organisation struct{ Login, Name string }
	type team struct {
		Slug, Name   string
		Organization organisation
	}
	organisations, err := transport.ListAll[organisation](ctx, a.Client, transport.GetGlobal(as, "the list of your organisations", "/user/orgs"))
	if err != nil {
		return nil, err
	}
	teams, err := transport.ListAll[team](ctx, a.Client, transport.GetGlobal(as, "the list of your teams", "/user/teams"))
	if err != nil {
		return nil, err
	}
	name := func(o *organisation) string { return strings.ToLower(cmp.Or(o.Login, o.Name)) }
	names := Map(organisations, name)
	for _, t := range teams {
		names = append(names, name(&t.Organization), name(&t.Organization)+"/"+strings.ToLower(cmp.Or(t.Slug, t.Name)))
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Repo implements forge.Reader.
func (a *API) Repo(ctx context.Context, r forge.Repo) (*pb.Repo, error) {
	var found Repository
	if err := a.Call(ctx, transport.Get(r, "", ""), &found); err != nil {
		return nil, err
	}
	if found.FullName == "" {
		return nil, a.NotAnAPIError() // An empty answer must not be taken for a public repository.
	}
	return found.proto(), nil
}

// RepoPage converts a page of repositories.
func RepoPage(page forge.Page[Repository]) forge.Page[*pb.Repo] {
	return MapPage(page, (*Repository).proto)
}

// Labels implements forge.Reader.
func (a *API) Labels(ctx context.Context, r forge.Repo) ([]*pb.Label, error) {
	labels, err := transport.ListAll[Label](ctx, a.Client, transport.Get(r, "the list of labels", "/labels"))
	return Map(labels, (*Label).Proto), err
}

// Milestones implements forge.Reader.
func (a *API) Milestones(ctx context.Context, r forge.Repo, state string) ([]*pb.Milestone, error) {
	milestones, err := transport.ListAll[milestone](ctx, a.Client, transport.Get(r, "the list of milestones", "/milestones").WithQuery("state", state))
	return Map(milestones, func(m *milestone) *pb.Milestone {
		return &pb.Milestone{Title: m.Title, Id: cmp.Or(m.Number, m.ID)}
	}), err
}

// Assignees implements forge.Reader.
func (a *API) Assignees(ctx context.Context, r forge.Repo) ([]string, error) {
	accounts, err := transport.ListAll[User](ctx, a.Client, transport.Get(r, "the list of assignees", "/assignees"))
	return Logins(accounts), err
}

// BranchProtected reads the branch that q names. It is classic unless GitHub says that only rulesets protect it.
func (a *API) BranchProtected(ctx context.Context, q transport.Request) (protected, classic bool, err error) {
	var branch struct {
		Protected  *bool
		Protection struct{ Enabled *bool }
	}
	if err := a.Call(ctx, q, &branch); err != nil {
		return false, false, err
	}
	if branch.Protected == nil {
		return false, false, a.NotAnAPIError()
	}
	return *branch.Protected, branch.Protection.Enabled == nil || *branch.Protection.Enabled, nil
}

// Map converts each item of a list.
func Map[From, To any](items []From, to func(*From) To) []To {
	if len(items) == 0 {
		return nil
	}
	converted := make([]To, len(items))
	for i := range items {
		converted[i] = to(&items[i])
	}
	return converted
}

// MapPage converts each item of a page.
func MapPage[From, To any](page forge.Page[From], to func(*From) To) forge.Page[To] {
	return forge.Page[To]{Items: Map(page.Items, to), More: page.More}
}
