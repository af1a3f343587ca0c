package console

import (
	"bytes"
	"context"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
)

// visit is one request for a page. Templates see its exported names.
type visit struct {
	w http.ResponseWriter
	r *http.Request
	// ctx carries the session to the gate.
	ctx    context.Context
	status int

	// Caller is nil until someone has signed in.
	Caller    *pb.Caller
	Paused    []*pb.Paused
	FormToken string
	Section   string
	// Here is the page to come back to: this one, or the one whose form was sent.
	Here  string
	Title string
	// Page is what the page's own template shows.
	Page any
}

// pages holds each file of templates/ inside the layout. They are parsed on first use, to keep start-up short.
var pages = sync.OnceValue(func() map[string]*template.Template {
	layout := template.Must(template.New("layout.html").Funcs(functions).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is well formed
	all := map[string]*template.Template{}
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(layout.Clone()).ParseFS(files, name))
	}
	return all
})

// open serves a page to anyone.
func (c *console) open(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{w: w, r: r, ctx: relay.Context(r, via, ""), status: http.StatusOK, Here: localPath(r.URL.RequestURI())}
		err := v.readForm(c.formLimit(r))
		if err == nil {
			err = serve(v)
		}
		if err != nil && v.show("problem", problemTitle(err), v.problem(err)) != nil {
			http.Error(w, "The page could not be drawn.", http.StatusInternalServerError)
		}
	})
}

// formLimit lets only someone who has signed in send a large form.
func (c *console) formLimit(r *http.Request) int64 {
	if cookie, err := r.Cookie(c.sessionCookie(r).Name); err == nil && (r.ContentLength < 0 || r.ContentLength > maxStrangersFormBytes) {
		if _, err := c.people.ListPauses(relay.Context(r, via, cookie.Value), &pb.ListPausesRequest{}); err == nil {
			return maxFormBytes
		}
	}
	return maxStrangersFormBytes
}

func (v *visit) readForm(limit int64) error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	err := v.r.ParseForm()
	if v.Posted() {
		v.Here = localPath(v.r.PostForm.Get("back"))
	}
	if _, long := errors.AsType[*http.MaxBytesError](err); long && limit == maxStrangersFormBytes {
		return status.Error(codes.Unauthenticated, "you are not signed in: sign in again, and then go back and send the form")
	} else if long {
		return status.Errorf(codes.InvalidArgument, "the form is larger than %d MiB: send a shorter text", maxFormBytes>>20)
	}
	if err != nil {
		return status.Error(codes.InvalidArgument, "the address or the form is damaged: go back, and try again")
	}
	return nil
}

// Posted reports whether a form was sent.
func (v *visit) Posted() bool { return v.r.Method == http.MethodPost }

// Sections returns the menu.
func (*visit) Sections() []link { return sections }

// Text returns a field of the form or query as it was typed; browsers send every line end as CRLF.
func (v *visit) Text(name string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(v.r.Form.Get(name), "\ufffd"), "\r\n", "\n")
}

// Field returns a field without the space around it.
func (v *visit) Field(name string) string { return strings.TrimSpace(v.Text(name)) }

// With returns this page's address with one field changed, back at the start of any list.
func (v *visit) With(name, value string) string {
	query := v.r.URL.Query()
	query.Del("after")
	query.Set(name, value)
	return (&url.URL{Path: v.r.URL.Path, RawQuery: query.Encode()}).String()
}

func (v *visit) id() string { return strings.ToValidUTF8(v.r.PathValue("id"), "\ufffd") }

// show answers with a page. Every page passes reveal, so no template can forget to.
func (v *visit) show(name, title string, page any) error {
	v.Title, v.Page = title, page
	var out bytes.Buffer
	if err := pages()[name].Execute(&out, v); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(v.status)
	_, _ = v.w.Write(reveal(out.Bytes())) // nobody is left to tell
	return nil
}

func (v *visit) redirect(target string) error {
	v.w.Header().Set("Location", localPath(target))
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// problem is an error as a page shows it.
type problem struct {
	Message    string
	Violations []*pb.Violation
}

// problem describes an error, and gives the answer its status.
func (v *visit) problem(err error) *problem {
	v.status = relay.HTTPStatus(v.w.Header(), err)
	told := status.Convert(err)
	for _, detail := range told.Details() {
		if refusal, ok := detail.(*pb.Refusal); ok {
			return &problem{Violations: refusal.GetViolations()}
		}
	}
	return &problem{Message: told.Message()}
}

func problemTitle(err error) string {
	switch status.Code(err) {
	case codes.NotFound:
		return "Not found"
	case codes.PermissionDenied:
		return "Not allowed"
	case codes.Unavailable, codes.DeadlineExceeded:
		return "No answer right now"
	default:
		return "That did not work"
	}
}
