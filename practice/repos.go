package practice

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Repo describes a repository to make.
type Repo struct {
	Owner, Name       string
	Private, Archived bool
	// DefaultBranch is main unless set.
	DefaultBranch string
	// Files, by path, become the first commit. Without any, the repository is empty.
	Files              map[string]string
	Labels, Milestones []string
	// Protected holds patterns of branches under classic protection. The forge does not enforce it, as GitHub does not for an administrator.
	Protected []string
	Rulesets  []Ruleset
	// PushProtection rejects a push that adds one of these secrets.
	PushProtection []string
}

// A Repository is one on the forge.
type Repository struct {
	forge       *Forge
	id          int64
	seed        Repo
	formerNames []string
	dir         string
	created     time.Time

	// refs maps full names to commits. refresh keeps it true.
	refs map[string]string
	// lagging keeps pull requests from following their branches.
	lagging  bool
	issues   []*issue
	statuses []*status
	checks   []*check
	runs     []*run
	releases []*release
}

// AddRepo makes a repository.
func (f *Forge) AddRepo(seed Repo) (*Repository, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	seed.DefaultBranch = cmp.Or(seed.DefaultBranch, "main")
	seed.Labels = slices.Clone(seed.Labels)
	r := &Repository{forge: f, id: f.nextID(), seed: seed, created: now()}
	if f.find(r.FullName()) != nil {
		return nil, fmt.Errorf("the practice forge already has %s", r.FullName())
	}
	r.dir = filepath.Join(f.dir, strconv.FormatInt(r.id, 10))
	if _, err := git(f.dir, nil, "init", "--bare", "--template=", "--initial-branch="+seed.DefaultBranch, r.dir); err != nil {
		return nil, err
	}
	if len(seed.Files) > 0 {
		if _, err := r.commit(seed.DefaultBranch, "Start", seed.Files); err != nil {
			return nil, err
		}
	}
	f.repos = append(f.repos, r)
	return r, nil
}

// FullName returns owner/name. It must not run beside Rename.
func (r *Repository) FullName() string { return r.seed.Owner + "/" + r.seed.Name }

// Rename changes the repository's name. The old one redirects in REST, and goes on working in git.
func (r *Repository) Rename(name string) {
	defer r.lock()()
	r.formerNames = append(r.formerNames, r.FullName())
	r.seed.Name = name
}

// SetPrivate changes the repository's visibility.
func (r *Repository) SetPrivate(private bool) {
	defer r.lock()()
	r.seed.Private = private
}

// Protect puts the branches that match a pattern under classic protection.
func (r *Repository) Protect(pattern string) {
	defer r.lock()()
	r.seed.Protected = append(slices.Clip(r.seed.Protected), pattern)
}

// Labels returns the labels that exist, those made by naming them too.
func (r *Repository) Labels() []string {
	defer r.lock()()
	return slices.Clone(r.seed.Labels)
}

func (r *Repository) lock() (unlock func()) {
	r.forge.mu.Lock()
	return r.forge.mu.Unlock
}

func (r *Repository) isCalled(name string) bool {
	return strings.EqualFold(name, r.FullName()) || indexFold(r.formerNames, name) >= 0
}

func indexFold(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

func (f *Forge) find(name string) *Repository {
	return first(f.repos, func(r *Repository) bool { return r.isCalled(name) })
}

func (r *Repository) apiURL() string  { return r.forge.APIURL + "/repos/" + r.FullName() }
func (r *Repository) htmlURL() string { return r.forge.URL + "/" + r.FullName() }

func (c *call) renderRepo(r *Repository) object {
	o := object{
		"name": r.seed.Name, "full_name": r.FullName(), "owner": c.renderUser(r.seed.Owner),
		"private": r.seed.Private, "visibility": "public", "archived": r.seed.Archived, "has_issues": true,
		"default_branch": r.seed.DefaultBranch, "clone_url": r.htmlURL() + ".git",
		"permissions": object{"admin": false, "pull": true, "push": c.token.pushes(r)},
	}
	if r.seed.Private {
		o["visibility"] = "private"
	}
	fill(o, nil, "homepage language license mirror_url")
	o["description"] = "The repository " + r.seed.Name
	fill(o, false, "fork disabled has_downloads has_discussions has_pages has_projects has_wiki")
	fill(o, 0, "forks forks_count network_count open_issues open_issues_count size stargazers_count subscribers_count watchers watchers_count")
	fill(o, r.created, "created_at updated_at pushed_at")
	withLinks(o, r.apiURL(), `archive assignees blobs branches collaborators comments commits compare contents contributors
		deployments downloads events forks git git_commits git_refs git_tags hooks issue_comment issue_events issues keys
		labels languages merges milestones notifications pulls releases ssh stargazers statuses subscribers subscription
		svn tags teams trees`)
	return entity(r.id, r.apiURL(), r.htmlURL(), o)
}

func (c *call) getRepo() answer    { return ok(c.renderRepo(c.repo)) }
func (c *call) listLabels() answer { return ok(page(c, c.repo.seed.Labels, c.repo.renderLabel)) }
func (c *call) listMilestones() answer {
	return ok(page(c, c.repo.seed.Milestones, c.repo.renderMilestone))
}
func (c *call) listAssignees() answer { return ok(page(c, c.users(c.repo), c.renderUser)) }

func (c *call) getRepoByID() answer {
	repo := first(c.repos, func(r *Repository) bool { return r.id == c.number("id") && c.token.reads(r) })
	if repo == nil {
		return notFound()
	}
	return ok(c.renderRepo(repo))
}

// Dir returns the folder of the bare repository, for seeding it with more than the API could.
func (r *Repository) Dir() string { return r.dir }

// association is how GitHub says whether an author belongs to the repository. A bot never does.
func (r *Repository) association(login string) string {
	switch {
	case login == r.seed.Owner:
		return "OWNER"
	case indexFold(r.forge.users(r), login) >= 0 && !r.forge.conceals(login):
		return "COLLABORATOR"
	case r.forge.conceals(login):
		return "CONTRIBUTOR"
	}
	return "NONE"
}

// partID is the id of a repository's nth label or milestone.
func (r *Repository) partID(n int) int64 { return r.id*1000 + int64(n) }

func (r *Repository) renderLabel(name string) object {
	id := r.partID(slices.Index(r.seed.Labels, name))
	return object{
		"id": id, "node_id": nodeID(id), "url": r.apiURL() + "/labels/" + url.PathEscape(name), "name": name,
		"description": "", "color": "ededed", "default": false, "archived_at": nil, "archived_by": nil,
	}
}

func (r *Repository) renderMilestone(title string) object {
	number := slices.Index(r.seed.Milestones, title) + 1
	self := fmt.Sprint(r.apiURL(), "/milestones/", number)
	o := object{"number": number, "title": title, "state": "open", "open_issues": 0, "closed_issues": 0}
	fill(o, nil, "creator description due_on closed_at")
	fill(o, r.created, "created_at updated_at")
	return entity(r.partID(number), self, fmt.Sprint(r.htmlURL(), "/milestone/", number), withLinks(o, self, "labels"))
}

func matchesAny(patterns []string, branch string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, branch) // A bad pattern matches nothing.
		return matched
	})
}

func (c *call) getBranch() answer {
	name := c.value("ref")
	sha := c.repo.head(name)
	if sha == "" {
		return failure(http.StatusNotFound, "Branch not found")
	}
	self, commit := c.repo.apiURL()+"/branches/"+url.PathEscape(name), c.repo.apiURL()+"/commits/"+sha
	classic := matchesAny(c.repo.seed.Protected, name)
	return ok(withLinks(object{
		"name": name, "protected": classic || c.repo.rules(name) != nil, "protection": object{"enabled": classic},
		"_links": object{"self": self, "html": c.repo.htmlURL()},
		"commit": withLinks(object{
			"sha": sha, "node_id": sha, "url": commit, "author": nil, "committer": nil, "parents": []object{},
			"commit": object{
				"url": commit, "message": "", "author": nil, "committer": nil, "comment_count": 0,
				"tree": object{"sha": "", "url": commit},
			},
		}, commit, "html comments"),
	}, self, "protection"))
}
