package practice

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// Permissions are those of a fine-grained token or an App: "read" or "write" by names such as "pull_requests".
type Permissions map[string]string

// grants reports whether a need such as "contents=write" is met. Everyone has metadata.
func (p Permissions) grants(need string) bool {
	name, level, _ := strings.Cut(need, "=")
	return name == "metadata" || p[name] == "write" || p[name] == level
}

// may reports whether the token meets one of the needs, which are separated as in X-Accepted-GitHub-Permissions.
func (t *Token) may(r *Repository, needs string) bool {
	return slices.ContainsFunc(strings.Split(needs, "; "), func(need string) bool {
		switch {
		case t.Permissions == nil:
			return need != "workflows=write" || slices.Contains(strings.Split(t.scopes(), ", "), "workflow")
		case strings.HasSuffix(need, "=read") && need != "administration=read" && !r.seed.Private:
			return true
		case t.kind == personal && strings.HasPrefix(need, "checks="):
			return false // A fine-grained token cannot be given it.
		}
		return t.Permissions.grants(need)
	})
}

func (t *Token) scopes() string { return cmp.Or(t.Scopes, "repo, workflow") }

func (t *Token) notAccessible() string {
	if t.kind == personal {
		return "Resource not accessible by personal access token"
	}
	return "Resource not accessible by integration"
}

func (c *call) lacking(needs string) answer {
	c.header.Set("X-Accepted-GitHub-Permissions", needs)
	return failure(http.StatusForbidden, c.token.notAccessible())
}
