package practice

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"time"
)

type release struct {
	Tag               string `json:"tag_name"`
	Target            string `json:"target_commitish"`
	Name, Body        string
	Draft, Prerelease bool

	id      int64
	author  string
	created time.Time
}

func (c *call) createRelease() answer {
	r := &release{id: c.nextID(), author: c.token.Login, created: now()}
	if !c.decode(r) {
		return malformed()
	}
	if !c.token.pushes(c.repo) {
		return notFound()
	}
	if first(c.repo.releases, func(other *release) bool { return other.Tag == r.Tag && !other.Draft }) != nil {
		return validationFailed(object{"resource": "Release", "field": "tag_name", "code": "already_exists"})
	}
	r.Target = cmp.Or(r.Target, c.repo.seed.DefaultBranch)
	sha := c.repo.resolve(r.Target)
	if sha == "" {
		return invalid("target_commitish is invalid")
	}
	changed, err := c.repo.git("diff", "--name-only", "--diff-filter=AM", c.repo.head(c.repo.seed.DefaultBranch), sha, "--", ".github/workflows")
	if err == nil && changed != "" && !c.token.may(c.repo, "workflows=write") {
		return notFound()
	}
	// A draft makes no tag, and a tag that exists stays where it is, whatever the target.
	if tag := "refs/tags/" + r.Tag; !r.Draft && c.repo.refs[tag] == "" {
		if err := c.repo.setRef(tag, sha); err != nil {
			return invalid("tag_name is not a valid tag")
		}
	}
	c.repo.releases = slices.Insert(c.repo.releases, 0, r)
	return created(c.renderRelease(r))
}

func (c *call) renderRelease(r *release) object {
	self := fmt.Sprint(c.repo.apiURL(), "/releases/", r.id)
	o := object{
		"tag_name": r.Tag, "target_commitish": r.Target, "name": r.Name, "body": r.Body, "draft": r.Draft,
		"prerelease": r.Prerelease, "author": c.renderUser(r.author), "assets": []object{},
		"created_at": r.created, "published_at": r.created,
	}
	if r.Draft {
		o["published_at"] = nil
	}
	withLinks(o, self, "assets upload tarball zipball")
	return entity(r.id, self, c.repo.htmlURL()+"/releases/tag/"+url.PathEscape(r.Tag), o)
}

func (c *call) listReleases() answer { return ok(page(c, c.repo.releases, c.renderRelease)) }

func (c *call) getRef() answer {
	name := "refs/" + c.value("ref")
	if c.repo.refs[name] == "" {
		return notFound()
	}
	return c.pointer(c.repo.refs[name], object{"ref": name})
}

// getTag serves an annotated tag, which stands between its ref and the commit.
func (c *call) getTag() answer {
	sha := c.value("ref")
	commit := c.repo.resolve(sha)
	if commit == "" || commit == sha {
		return notFound()
	}
	return c.pointer(commit, object{"sha": sha, "tag": "", "message": "", "tagger": fill(object{}, "", "name email date")})
}

// pointer completes a ref or a tag with the git object that it points to.
func (c *call) pointer(sha string, o object) answer {
	kind, err := c.repo.git("cat-file", "-t", sha)
	if err != nil {
		return broken(err)
	}
	o["node_id"], o["url"] = sha, c.URL+c.request.URL.EscapedPath()
	o["object"] = object{"type": kind, "sha": sha, "url": c.repo.apiURL() + "/git/" + kind + "s/" + sha}
	return ok(o)
}
