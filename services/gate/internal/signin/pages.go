package signin

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"

	pb "forgegate/proto/forgegate/v1"
)

var (
	//go:embed pages.html
	markup string
	//go:embed pages.css
	css string
	// Browsers drop carriage returns before they hash a style, and git may have added some.
	style = strings.ReplaceAll(css, "\r", "")

	pages = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(template.FuncMap{"style": func() template.CSS { return template.CSS(style) }}).Parse(markup))
	})
)

// consentPage is what a person is asked.
type consentPage struct {
	*pb.Connection
	Flow string
	// Destination is the part of the redirect URI that says who gets the code. Local marks a program on the person's machine.
	Destination string
	Local       bool
	// Publisher is the host of the client's metadata document.
	Publisher string
	// Agent is verified. Without it the person chooses, and Chosen is their last try.
	Agent, Chosen string
	// Forge is where the person goes next. Without it, Person has a console session, or a token is asked for.
	Forge, Person string
	OwnToken      bool
	Problem       string
}

func (s *Server) consentPage(r *http.Request, id string, flow *pb.SignInFlow) consentPage {
	page := consentPage{Connection: flow.GetConnection(), Flow: id, Agent: flow.GetAgent()}
	// Both addresses were checked when the flow began.
	to, _ := url.Parse(page.GetRedirectUri())
	page.Destination, page.Local = to.Host, local(page.GetRedirectUri())
	if s.described(page.GetClientId()) {
		document, _ := url.Parse(page.GetClientId())
		page.Publisher = document.Host
	}
	if s.upstream != nil {
		page.Forge, page.OwnToken = s.upstream.host, !s.useGateToken
	} else if person, err := s.consoleLogin(r.Context(), s.cookie(r, consoleCookie)); err == nil {
		page.Person = person.GetName()
	}
	return page
}

// problemPage says why a sign-in has ended. Back, if set, takes the error to the client.
type problemPage struct {
	Problem string
	Back    *url.URL
}

// page serves people.
func (s *Server) page(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			status, told := s.explain(r.Context(), err)
			_ = render(w, status, "problem", problemPage{Problem: sentence(told.Description)}) // Plain values, into memory.
		}
	}
}

func render(w http.ResponseWriter, status int, name string, data any) error {
	sum := sha256.Sum256([]byte(style))
	// There is no form-action: browsers hold every redirect after the form to it, and
	// the forge and the client may each send the person on to anywhere.
	w.Header().Set("Content-Security-Policy",
		"default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(sum[:])+"'; base-uri 'none'; frame-ancestors 'none'")
	w.Header().Set("X-Frame-Options", "DENY")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	return pages().ExecuteTemplate(w, name, data)
}

func sentence(message string) string {
	if message == "" {
		return ""
	}
	return strings.ToUpper(message[:1]) + strings.TrimSuffix(message[1:], ".") + "."
}
