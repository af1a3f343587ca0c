package forge

import (
	"maps"
	"net/http"
	"net/url"
	"strings"
)

// request is one call to a forge's API.
type request struct {
	// repo gives the credential. Its name is empty for a call about no repository.
	repo   Repo
	method string
	// path is below the API's root, and escaped.
	path  string
	query url.Values
	body  any
	// what names the thing asked for in an error, as in "issue 7".
	what string
	// writes is set if sending it twice could change the forge twice.
	writes bool
	// token, if set, is sent in place of the one that repo would give.
	token Credential
}

// get reads a path that is not below a repository.
func get(as Credential, what, path string) request {
	return request{repo: Repo{As: as}, method: http.MethodGet, path: path, what: what}
}

// repoGet reads a path below the repository.
func repoGet(r Repo, what, path string) request {
	return request{repo: r, method: http.MethodGet, path: repoPath(r, path), what: what}
}

func repoPath(r Repo, below string) string {
	return "/repos/" + segment(r.Owner) + "/" + segment(r.Name) + below
}

// post turns a read into a creating call at the same path.
func (q request) post(body any) request { return q.as(http.MethodPost, body) }

// as turns a read into a write at the same path.
func (q request) as(method string, body any) request {
	q.method, q.body, q.writes = method, body, true
	return q
}

// with returns the request with more query parameters, as name and value in turn. Empty ones are left out.
func (q request) with(pairs ...string) request {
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

// subject names the thing asked for, with its repository.
func (q request) subject() string {
	switch {
	case q.repo.Name == "":
		return q.what
	case q.what == "":
		return "repository " + q.repo.String()
	}
	return q.what + " in " + q.repo.String()
}

// segment escapes one part of a path.
func segment(text string) string {
	if text == "." || text == ".." {
		return strings.Repeat("%2E", len(text))
	}
	return url.PathEscape(text)
}

// object is a JSON object to send.
type object = map[string]any
