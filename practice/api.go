package practice

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const docsURL = "https://docs.github.com/rest"

type object = map[string]any

// An answer is a status with a JSON body, or with none.
type answer struct {
	status int
	body   any
}

func ok(body any) answer      { return answer{http.StatusOK, body} }
func created(body any) answer { return answer{http.StatusCreated, body} }
func notFound() answer        { return failure(http.StatusNotFound, "Not Found") }
func broken(err error) answer { return failure(http.StatusInternalServerError, err.Error()) }
func malformed() answer       { return failure(http.StatusBadRequest, "Problems parsing JSON") }

func failure(status int, message string) answer {
	return answer{status, object{"message": message, "documentation_url": docsURL}}
}

// invalid is GitHub's 422, whose reason hides in a list of errors.
func invalid(format string, args ...any) answer {
	return validationFailed(object{"code": "custom", "message": fmt.Sprintf(format, args...)})
}

// validationFailed takes an object as its reason, or a string as reviews have it.
func validationFailed(reason any) answer {
	return answer{http.StatusUnprocessableEntity, object{"message": "Validation Failed", "documentation_url": docsURL, "errors": []any{reason}}}
}

func (a answer) encode() []byte {
	body, _ := json.Marshal(a.body) // Answers hold only plain values.
	return body
}

func (a answer) write(w http.ResponseWriter) {
	if a.body == nil {
		w.WriteHeader(a.status)
		return
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(a.status)
	_, _ = w.Write(a.encode())
}

// A call is one API request, with the things that its path names. It runs under the forge's lock.
type call struct {
	*Forge
	request *http.Request
	body    []byte
	header  http.Header
	token   *Token
	repo    *Repository
	issue   *issue
}

func (f *Forge) serveAPI(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		malformed().write(w)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	a := (&call{Forge: f, request: r, body: body, header: w.Header()}).run()
	if r.Method == http.MethodGet && a.status == http.StatusOK {
		tag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(a.encode()))
		w.Header().Set("ETag", tag)
		w.Header().Set("Cache-Control", "private, max-age=60, s-maxage=60")
		if r.Header.Get("If-None-Match") == tag {
			a = answer{status: http.StatusNotModified}
		}
	}
	// The quota is shown, but only a Fault exhausts it.
	if a.status != http.StatusNotModified {
		f.spent++
	}
	setQuota(w.Header(), f.spent%hourlyQuota, time.Hour)
	a.write(w)
}

func (c *call) run() answer {
	_, secret, _ := strings.Cut(c.request.Header.Get("Authorization"), " ")
	c.token = c.authenticate(secret)
	if c.token == nil {
		return failure(http.StatusUnauthorized, "Bad credentials")
	}
	if c.token.kind == personal && c.token.Permissions == nil {
		c.header.Set("X-OAuth-Scopes", c.token.scopes())
	}
	i := slices.IndexFunc(c.routes, func(r route) bool { return r.match(c.request) })
	if i < 0 {
		return notFound()
	}
	path := c.request.URL.Path
	forApp := strings.HasPrefix(path, restPrefix+"/app") || path == restPrefix+"/repos/"+c.value("repo")+"/installation"
	if forApp != (c.token.kind == appItself) {
		return failure(http.StatusUnauthorized, "This kind of token cannot be used here")
	}
	if c.value("repo") == "" {
		return c.routes[i].handle(c)
	}
	return c.inRepo(c.routes[i])
}

func (c *call) inRepo(route route) answer {
	name := c.value("repo")
	c.repo = c.find(name)
	if c.repo == nil || !c.token.reads(c.repo) {
		return notFound()
	}
	if !strings.EqualFold(name, c.repo.FullName()) {
		// GitHub gives the repository's id, not its new name.
		byID := fmt.Sprint("/repositories/", c.repo.id)
		c.header.Set("Location", c.URL+strings.Replace(c.request.URL.RequestURI(), "/repos/"+name, byID, 1))
		return failure(http.StatusMovedPermanently, "Moved Permanently")
	}
	if c.request.Method != http.MethodGet && c.repo.seed.Archived {
		return failure(http.StatusForbidden, "Repository was archived so is read-only.")
	}
	if c.request.Method != http.MethodGet && c.token.ReadOnly {
		return failure(http.StatusForbidden, "Resource not accessible by personal access token")
	}
	if !c.token.may(c.repo, route.needs) {
		return c.lacking(route.needs)
	}
	if c.value("number") != "" {
		c.issue = c.repo.issue(int(c.number("number")))
		if c.issue == nil || c.issue.pull == nil && strings.Contains(c.request.URL.Path, name+"/pulls/") {
			return notFound()
		}
	}
	return route.handle(c)
}

func (c *call) value(name string) string { return c.request.PathValue(name) }
func (c *call) query(name string) string { return c.request.URL.Query().Get(name) }
func (c *call) decode(into any) bool     { return json.Unmarshal(c.body, into) == nil }

func (c *call) number(name string) int64 {
	n, _ := strconv.ParseInt(c.value(name), 10, 64) // One that is too large names nothing.
	return n
}

// page renders the part of a list that the call asks for, and links to the other parts.
func page[T any](c *call, items []T, render func(T) object) []object {
	number, _ := strconv.Atoi(c.query("page"))
	size, _ := strconv.Atoi(c.query("per_page"))
	if size < 1 {
		size = 30
	}
	size = min(size, 100)
	last := (len(items) + size - 1) / size
	number = min(max(number, 1), last+1)
	link := func(relation string, to int) string {
		query := c.request.URL.Query()
		query.Set("page", strconv.Itoa(to))
		return fmt.Sprintf("<%s%s?%s>; rel=%q", c.URL, c.request.URL.EscapedPath(), query.Encode(), relation)
	}
	var links []string
	if number < last {
		links = append(links, link("next", number+1), link("last", last))
	}
	if number > 1 {
		links = append(links, link("prev", number-1), link("first", 1))
	}
	if links != nil {
		c.header.Set("Link", strings.Join(links, ", "))
	}
	return each(items[min((number-1)*size, len(items)):min(number*size, len(items))], render)
}

// set copies a field of a PATCH, unless the request left it out.
func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// orNull makes a zero value null in JSON.
func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// fill sets each of the space-separated keys to value.
func fill(o object, value any, keys string) object {
	for key := range strings.FieldsSeq(keys) {
		o[key] = value
	}
	return o
}

// withLinks adds NAME_url for each of the space-separated names. The API description requires
// these, though the forge serves few of them.
func withLinks(o object, base, names string) object {
	for name := range strings.FieldsSeq(names) {
		o[name+"_url"] = base + "/" + name
	}
	return o
}

// entity adds the fields that identify a thing.
func entity(id int64, url, htmlURL string, o object) object {
	o["id"], o["node_id"], o["url"], o["html_url"] = id, nodeID(id), url, htmlURL
	return o
}

func nodeID(id int64) string { return fmt.Sprintf("N_%d", id) }
