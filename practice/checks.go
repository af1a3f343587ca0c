package practice

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// A Check is a check run. Unless it names an App, it is also a job of GitHub Actions, with the same id.
type Check struct {
	Name string
	// Workflow is "CI" unless set.
	Workflow, App string
	// Conclusion is success, failure or the like. Without one the check is still running.
	Conclusion  string
	Title, Log  string
	Annotations []Annotation
}

// An Annotation is a failure that a check reports on a line.
type Annotation struct {
	Path, Message string
	Line          int
}

// A Status is a commit status, the older kind of check.
type Status struct {
	// State is success, failure, error or pending.
	Context, State, Description string
	TargetURL                   string `json:"target_url"`
}

type check struct {
	Check
	id      int64
	run     *run
	commit  string
	created time.Time
}

type status struct {
	Status
	id      int64
	commit  string
	created time.Time
}

// AddCheck reports a check on a branch's head or a commit, in its workflow's latest run and in place of any of the same name there.
func (r *Repository) AddCheck(ref string, seed Check) {
	defer r.lock()()
	k := &check{Check: seed, id: r.forge.nextID(), commit: r.resolve(ref), created: now()}
	if seed.App == "" {
		k.run = r.latestRun(ref, cmp.Or(seed.Workflow, "CI"))
	}
	r.checks = append(slices.DeleteFunc(r.checks, func(old *check) bool { return old.commit == k.commit && old.run == k.run && old.Name == k.Name }), k)
}

// AddStatus reports a status on a branch's head or a commit, in place of any of the same context.
func (r *Repository) AddStatus(ref string, seed Status) {
	defer r.lock()()
	r.addStatus(r.resolve(ref), seed)
}

func (r *Repository) addStatus(commit string, seed Status) *status {
	s := &status{seed, r.forge.nextID(), commit, now()}
	r.statuses = append(slices.DeleteFunc(r.statuses, func(old *status) bool { return old.commit == commit && old.Context == s.Context }), s)
	return s
}

func (c *call) renderStatus(s *status) object {
	return object{
		"id": s.id, "node_id": nodeID(s.id), "url": c.repo.apiURL() + "/statuses/" + s.commit, "avatar_url": nil, "creator": nil,
		"context": s.Context, "state": s.State, "description": orNull(s.Description), "target_url": orNull(s.TargetURL),
		"created_at": s.created, "updated_at": s.created,
	}
}

func (c *call) createStatus() answer {
	in := Status{Context: "default"}
	commit := c.repo.resolve(c.value("ref"))
	switch {
	case !c.decode(&in):
		return malformed()
	case !c.token.pushes(c.repo):
		return notFound()
	case commit != c.value("ref"):
		return invalid("No commit found for SHA: %s", c.value("ref"))
	case len([]rune(in.Description)) > 140:
		return invalid("description is too long (maximum is 140 characters)")
	}
	return created(c.renderStatus(c.repo.addStatus(commit, in)))
}

// getCombinedStatus calls a commit without any status pending, as GitHub does.
func (c *call) getCombinedStatus() answer {
	commit := c.repo.resolve(c.value("ref"))
	if commit == "" {
		return notFound()
	}
	statuses := where(c.repo.statuses, func(s *status) bool { return s.commit == commit })
	states, state := each(statuses, func(s *status) string { return s.State }), "success"
	switch {
	case slices.Contains(states, "failure") || slices.Contains(states, "error"):
		state = "failure"
	case slices.Contains(states, "pending") || len(states) == 0:
		state = "pending"
	}
	self := c.repo.apiURL() + "/commits/" + commit
	return ok(object{
		"state": state, "sha": commit, "total_count": len(statuses), "statuses": page(c, statuses, c.renderStatus),
		"repository": c.renderRepo(c.repo), "commit_url": self, "url": self + "/status",
	})
}

func (c *call) listChecks() answer {
	commit := c.repo.resolve(c.value("ref"))
	if commit == "" {
		return invalid("No commit found for SHA: %s", c.value("ref"))
	}
	checks := where(c.repo.checks, func(k *check) bool { return k.commit == commit })
	return ok(object{"total_count": len(checks), "check_runs": page(c, checks, c.renderCheck)})
}

func (c *call) renderCheck(k *check) object {
	self, job := fmt.Sprint(c.repo.apiURL(), "/check-runs/", k.id), fmt.Sprint(c.repo.htmlURL(), "/actions/runs/", c.repo.id, "/job/", k.id)
	o := object{
		"name": k.Name, "head_sha": k.commit, "status": "completed", "conclusion": orNull(k.Conclusion), "details_url": job,
		"started_at": k.created, "completed_at": k.created, "external_id": nil, "check_suite": nil, "pull_requests": []object{},
		"app": c.renderApp(1, cmp.Or(k.App, "github-actions")),
		"output": withLinks(object{"title": orNull(k.Title), "text": nil, "summary": nil, "annotations_count": len(k.Annotations)},
			self, "annotations"),
	}
	if k.run != nil {
		o["check_suite"] = object{"id": k.run.suite}
	}
	if k.Conclusion == "" {
		o["status"], o["completed_at"] = "in_progress", nil
	}
	return entity(k.id, self, job, o)
}

// hasOutsideTrouble reports whether an App's check has not passed, which GitHub's merge state gives away to any token.
func (r *Repository) hasOutsideTrouble(commit string) bool {
	return first(r.checks, func(k *check) bool { return k.commit == commit && k.App != "" && k.Conclusion != "success" }) != nil
}

func (r *Repository) check(id string) *check {
	return first(r.checks, func(k *check) bool { return fmt.Sprint(k.id) == id })
}

func (c *call) listAnnotations() answer {
	k := c.repo.check(c.value("id"))
	if k == nil {
		return notFound()
	}
	return ok(page(c, k.Annotations, func(a Annotation) object {
		line := cmp.Or(a.Line, 1)
		return fill(object{
			"path": a.Path, "start_line": line, "end_line": line, "message": a.Message, "annotation_level": "failure",
			"blob_href": c.repo.htmlURL() + "/blob/" + k.commit + "/" + url.PathEscape(a.Path),
		}, nil, "start_column end_column title raw_details")
	}))
}

// redirectToLog sends the client to another host, which is the same listener under another name.
func (c *call) redirectToLog() answer {
	if k := c.repo.check(c.value("id")); k == nil || k.Log == "" {
		return notFound()
	}
	c.header.Set("Location", strings.Replace(c.URL, "127.0.0.1", "localhost", 1)+logsPrefix+c.value("id"))
	return answer{status: http.StatusFound}
}

// serveLog stands for GitHub's blob storage, which must never be sent the forge's token.
func (f *Forge) serveLog(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "" {
		http.Error(w, "the log store was sent a credential", http.StatusBadRequest)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, repo := range f.repos {
		if k := repo.check(strings.TrimPrefix(r.URL.Path, logsPrefix)); k != nil {
			w.Header().Set("Content-Type", "text/plain")
			_, _ = io.WriteString(w, k.Log)
			return
		}
	}
	http.NotFound(w, r)
}
