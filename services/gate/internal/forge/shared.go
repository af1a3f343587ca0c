package forge

import (
	"cmp"
	"context"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
)

// shared is the part of a back end that is the same on every forge.
type shared struct {
	*client
	own dialect
}

// newShared returns the common part of the back end that implements own.
func newShared(client *client, own dialect) *shared { return &shared{client: client, own: own} }

// dialect is what the shared code has to ask a back end.
type dialect interface {
	// trusts reports whether the author is known to have write access.
	trusts(ctx context.Context, r Repo, t *text) bool
	// splitDraft takes the mark of a draft off a pull request's title.
	splitDraft(title string) (mark, rest string)
	// headBranch is the name of the branch that a pull request comes from.
	headBranch(p *pull) string
	// labelRefs names labels in a request.
	labelRefs(labels []*pb.Label) any
	// lineComments has all published comments on a pull request's diff, oldest first.
	lineComments(ctx context.Context, r Repo, number int32) ([]lineComment, error)
}

func (s *shared) Account(ctx context.Context, as Credential) (user Account, err error) {
	if err = s.call(ctx, get(as, "the signed-in user", "/user"), &user); err == nil && (user.ID == 0 || user.Login == "") {
		err = s.notAnAPI()
	}
	return user, err
}

func (s *shared) Memberships(ctx context.Context, as Credential) ([]string, error) {
	// GitHub has login and slug. Forgejo has only name, which on GitHub is for display.
	type organisation struct{ Login, Name string }
	type team struct {
		Slug, Name   string
		Organization organisation
	}
	organisations, err := all[organisation](ctx, s.client, get(as, "the list of your organisations", "/user/orgs"))
	if err != nil {
		return nil, err
	}
	teams, err := all[team](ctx, s.client, get(as, "the list of your teams", "/user/teams"))
	if err != nil {
		return nil, err
	}
	name := func(o *organisation) string { return strings.ToLower(cmp.Or(o.Login, o.Name)) }
	names := convert(organisations, name)
	for _, t := range teams {
		names = append(names, name(&t.Organization), name(&t.Organization)+"/"+strings.ToLower(cmp.Or(t.Slug, t.Name)))
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (s *shared) Repo(ctx context.Context, r Repo) (*pb.Repo, error) {
	var found repository
	if err := s.call(ctx, repoGet(r, "", ""), &found); err != nil {
		return nil, err
	}
	if found.FullName == "" {
		return nil, s.notAnAPI() // Or else the repository would pass for public.
	}
	return found.proto(), nil
}

func repos(page Page[repository]) Page[*pb.Repo] {
	return convertPage(page, (*repository).proto)
}

func (s *shared) Labels(ctx context.Context, r Repo) ([]*pb.Label, error) {
	labels, err := all[label](ctx, s.client, repoGet(r, "the list of labels", "/labels"))
	return convert(labels, (*label).proto), err
}

func (s *shared) Milestones(ctx context.Context, r Repo) ([]*pb.Milestone, error) {
	milestones, err := all[milestone](ctx, s.client, repoGet(r, "the list of milestones", "/milestones").with("state", "open"))
	return convert(milestones, func(m *milestone) *pb.Milestone {
		return &pb.Milestone{Title: m.Title, Id: cmp.Or(m.Number, m.ID)}
	}), err
}

func (s *shared) Assignees(ctx context.Context, r Repo) ([]string, error) {
	accounts, err := all[account](ctx, s.client, repoGet(r, "the list of assignees", "/assignees"))
	return logins(accounts), err
}

func (s *shared) branchProtected(ctx context.Context, q request) (bool, error) {
	var branch struct {
		Protected *bool `json:"protected"`
	}
	if err := s.call(ctx, q, &branch); err != nil {
		return false, err
	}
	if branch.Protected == nil {
		return false, s.notAnAPI()
	}
	return *branch.Protected, nil
}

// convert maps a list.
func convert[From, To any](items []From, to func(*From) To) []To {
	if len(items) == 0 {
		return nil
	}
	converted := make([]To, len(items))
	for i := range items {
		converted[i] = to(&items[i])
	}
	return converted
}

// convertPage converts each item of a page.
func convertPage[From, To any](page Page[From], to func(*From) To) Page[To] {
	return Page[To]{Items: convert(page.Items, to), More: page.More}
}
