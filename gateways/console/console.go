// Package console is the gateway for people: server-rendered pages on which they
// decide held writes, pass handoffs on, and read the audit log and the rules. It keeps
// no state; the cookie holds a session that the gate issued.
//
// A page is a method that takes a visit, a line in Handler, a file in templates/,
// and, if it belongs in the menu, a line in sections.
package console

import (
	"embed"
	"net/http"
	"net/url"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "forgegate/proto/forgegate/v1"
)

//go:embed assets templates
var files embed.FS

// Options configures a console.
type Options struct {
	// PublicURL is where people reach the console. Its host is the only DNS name,
	// other than localhost, that is served. If it is https, cookies are Secure.
	PublicURL string
}

type console struct {
	people      pb.PeopleServiceClient
	rules       pb.RulesServiceClient
	signIn      pb.SignInServiceClient
	connections pb.ConnectionServiceClient
	public      *url.URL
}

type link struct{ Text, URL string }

// sections is the menu.
var sections = []link{
	{"Inbox", "/"}, {"Activity", "/activity"}, {"Rules", "/rules"}, {"Clearances", "/clearances"}, {"Connections", "/connections"}, {"Pause", "/pause"},
}

// Handler serves the console. Mount it at /.
func Handler(conn grpc.ClientConnInterface, opts Options) http.Handler {
	c := &console{
		people: pb.NewPeopleServiceClient(conn), rules: pb.NewRulesServiceClient(conn),
		signIn: pb.NewSignInServiceClient(conn), connections: pb.NewConnectionServiceClient(conn), public: &url.URL{},
	}
	// An address that does not parse names no host, so none is served under it.
	if public, err := url.Parse(opts.PublicURL); err == nil {
		c.public = public
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /assets/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "assets/"+r.PathValue("file"))
	})
	mux.Handle("GET /login", c.open(c.loginPage))
	mux.Handle("POST /login", c.open(c.login))
	mux.Handle("POST /logout", c.signedIn("", c.logout))

	mux.Handle("GET /{$}", c.signedIn("Inbox", c.inbox))
	mux.Handle("GET /approvals", c.signedIn("Inbox", c.listApprovals))
	mux.Handle("GET /approvals/{id}", c.signedIn("Inbox", c.review))
	mux.Handle("GET /approvals/{id}/plan", c.signedIn("Inbox", c.exactPlan))
	mux.Handle("GET /approvals/{id}/document", c.signedIn("Inbox", c.document))
	mux.Handle("POST /approvals/{id}/approve", c.signedIn("Inbox", c.approve))
	mux.Handle("POST /approvals/{id}/reject", c.signedIn("Inbox", c.reject))
	mux.Handle("GET /handoffs", c.signedIn("Inbox", c.listHandoffs))
	mux.Handle("GET /handoffs/{id}", c.signedIn("Inbox", c.handoff))
	mux.Handle("GET /handoffs/{id}/download", c.signedIn("Inbox", c.download))
	mux.Handle("POST /handoffs/{id}/release", c.signedIn("Inbox", confirm(c.people.ReleaseHandoff)))
	mux.Handle("POST /handoffs/{id}/accept", c.signedIn("Inbox", confirm(c.people.AcceptHandoff)))
	mux.Handle("GET /activity", c.signedIn("Activity", c.activity))
	mux.Handle("GET /activity/{id}", c.signedIn("Activity", c.record))
	mux.Handle("GET /rules", c.signedIn("Rules", c.rulesInForce))
	mux.Handle("GET /rules/draft", c.signedIn("Rules", c.tryDraft))
	mux.Handle("POST /rules/draft", c.signedIn("Rules", c.tryDraft))
	mux.Handle("GET /rules/request", c.signedIn("Rules", c.tryRequest))
	mux.Handle("POST /rules/request", c.signedIn("Rules", c.tryRequest))
	mux.Handle("GET /clearances", c.signedIn("Clearances", c.listClearances))
	mux.Handle("POST /clearances/{id}/end", c.signedIn("Clearances", c.endClearance))
	mux.Handle("GET /connections", c.signedIn("Connections", c.listConnections))
	mux.Handle("POST /connections/{id}/revoke", c.signedIn("Connections", c.revokeConnection))
	mux.Handle("GET /pause", c.signedIn("Pause", pausePage))
	mux.Handle("POST /pause", c.signedIn("Pause", c.pause))

	mux.Handle("/", c.open(func(*visit) error { return status.Error(codes.NotFound, "there is no page at this address") }))
	return c.guard(mux)
}
