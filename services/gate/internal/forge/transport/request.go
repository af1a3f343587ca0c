package transport

import (
	"maps"
	"net/http"
	"net/url"
	"strings"

	"forgegate/services/gate/internal/forge"
)

// Request is one call to a forge's API.
type Request struct {
	// Repo selects the credential. Its name is empty for a call that concerns no repository.
	Repo   forge.Repo
	Method string
	// Path is below the API's root, and escaped.
	Path  string
	query url.Values
	Body  any
	// What names the thing asked for in an error, as in "issue 7".
	What string
	// writes is set if sending it twice could change the forge twice.
	writes bool
	// Token, if set, is sent in place of the credential for Repo.
	Token forge.Credential
}

// GetGlobal returns a read of a path that is not below a repository.
func GetGlobal(as forge.Credential, what, path string) Request {
	return Request{Repo: forge.Repo{As: as}, Method: http.MethodGet, Path: path, What: what}
}

// Get returns a read of a path below the repository.
func Get(r forge.Repo, what, path string) Request {
	return Request{Repo: r, Method: http.MethodGet, Path: repoPath(r, path), What: what}
}

func repoPath(r forge.Repo, below string) string {
	return "/repos/" + Escape(r.Owner) + "/" + Escape(r.Name) + below
}

// Post turns a read into a POST to the same path.
func (q Request) Post(body any) Request { return q.Write(http.MethodPost, body) }

// Write turns a read into a write at the same path.
func (q Request) Write(method string, body any) Request {
	q.Method, q.Body, q.writes = method, body, true
	return q
}

// WithQuery adds query parameters, given as name and value in turn. Empty values are left out.
func (q Request) WithQuery(pairs ...string) Request {
	query := make(url.Values, len(q.query)+len(pairs)/2)
	maps.Copy(query, q.query)
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query[pairs[i]] = pairs[i+1 : i+2]
		}
	}
	q.query = query
	return q
}

// Subject names the thing asked for, with its repository.
func (q Request) Subject() string {
	switch {
	case q.Repo.Name == "":
		return q.What
	case q.What == "":
		return "repository " + q.Repo.String()
	}
	return q.What + " in " + q.Repo.String()
}

// Escape escapes one segment of a path.
func Escape(text string) string {
	if text == "." || text == ".." {
		return strings.Repeat("%2E", len(text))
	}
	return url.PathEscape(text)
}
