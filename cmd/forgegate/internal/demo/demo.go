// Package demo plays the main job on the practice forge. The gate, its gateways and
// the MCP client are the real ones, and all that it makes is gone when it ends.
package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"forgegate/cmd/forgegate/internal/clients"
	"forgegate/cmd/forgegate/internal/host"
	"forgegate/cmd/forgegate/internal/show"
	"forgegate/cmd/forgegate/internal/trail"
	"forgegate/gateways/relay"
	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

const (
	owner = "acme"
	name  = "example-app"
	repo  = owner + "/" + name
)

// stage is all that the demo runs on.
type stage struct {
	out   *show.Printer
	data  string
	repo  *practice.Repository
	gate  *host.Gate
	agent *agent
	// agentToken is the agent's, and personToken that of the person who approves.
	agentToken, personToken string
}

// Run plays the demo. With stay, it then serves until ctx ends.
func Run(ctx context.Context, out *show.Printer, version string, stay bool) (err error) {
	forge, err := practice.Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, forge.Close()) }()
	s := &stage{out: out}
	if s.data, err = os.MkdirTemp("", "forgegate-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.data)) }()
	token := forge.AddUser("gate")
	if s.repo, err = seed(forge); err != nil {
		return err
	}
	s.gate, err = host.Open(ctx, trail.Serve, gate.Config{
		DataDir: s.data, Policy: gate.PolicySource{Repos: []string{repo}},
		Forges: []gate.Forge{{Owner: owner, ForgeConfig: gate.ForgeConfig{Name: "github", Kind: "github", URL: forge.APIURL, Token: gate.Secret(token)}}},
	}, host.WebOptions{
		Listen: "127.0.0.1:0", Gateways: host.Gateways, Version: version,
		Log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	if err != nil {
		return err
	}
	out.Linef("A practice forge runs at %s, and the gate at %s with its default policy.", forge.URL, s.gate.Web.URL)
	out.Linef("The gate holds a forge token that can do anything. The agent has only a gate token, and calls over MCP.")
	return s.gate.While(ctx, func() error { return s.run(ctx, version, stay) })
}

func seed(forge *practice.Forge) (*practice.Repository, error) {
	r, err := forge.AddRepo(practice.Repo{Owner: owner, Name: name, Labels: []string{"bug", "docs"}, Files: map[string]string{
		"README.md": "# Example app\n\nIt greets people.\n",
		"greet.py":  "def greet(name):\n    return \"Helo, \" + name\n",
	}})
	if err == nil {
		r.AddIssue(practice.Issue{Title: "The greeting is misspelt", Body: "greet.py says Helo. Please fix it, and add a test.", Author: owner, Labels: []string{"bug"}})
	}
	return r, err
}

func (s *stage) run(ctx context.Context, version string, stay bool) error {
	admin, asAdmin := pb.NewAdminServiceClient(s.gate.Conn()), relay.WithToken(ctx, "cli", s.gate.AdminToken())
	agentToken, agentErr := admin.CreateToken(asAdmin, &pb.CreateTokenRequest{Name: "claude"})
	personToken, personErr := admin.CreateToken(asAdmin, &pb.CreateTokenRequest{Name: "you", Kind: "person"})
	if err := errors.Join(agentErr, personErr); err != nil {
		return err
	}
	s.agentToken, s.personToken = agentToken.GetSecret(), personToken.GetSecret()
	var err error
	if s.agent, err = connect(ctx, s.out, s.gate.Web.Address("mcp"), s.agentToken, version); err != nil {
		return err
	}
	defer s.agent.Close()
	if err := s.play(ctx); err != nil {
		return err
	}
	chain, err := admin.VerifyRecords(asAdmin, &pb.VerifyRecordsRequest{})
	if err != nil {
		return err
	}
	s.out.Linef("")
	s.out.Linef("All of it is in the audit record: %d rows, in a hash chain that verifies.", chain.GetRecords())
	if !stay {
		s.out.Linef("Next: `forgegate demo --stay` to connect your own agent, or `forgegate init` for a real forge.")
		return nil
	}
	return s.stay(ctx)
}

func (s *stage) people(ctx context.Context) (pb.PeopleServiceClient, context.Context) {
	return pb.NewPeopleServiceClient(s.gate.Conn()), relay.WithToken(ctx, "cli", s.personToken)
}

func (s *stage) stay(ctx context.Context) error {
	if err := s.leaveHold(ctx); err != nil {
		return err
	}
	people, asPerson := s.people(ctx)
	link, err := people.CreateLoginLink(asPerson, &pb.CreateLoginLinkRequest{})
	if err != nil {
		return err
	}
	url := s.gate.Web.URL
	fmt.Fprintf(s.out, staying, s.agentToken, clients.Agents(url), clients.Git(url, repo), link.GetUrl(), s.data)
	<-ctx.Done()
	return nil
}

const staying = `
To try your own agent, start it from a shell with this token, and ask it to list the issues of ` + repo + `:

  export FORGEGATE_TOKEN=%s

%s
%s
The console, where that last write waits for you (the link works once):

  %s

The audit log, and a new link:

  forgegate audit list --data '%[5]s'
  forgegate login --data '%[5]s'

Serving until you press Ctrl-C.
`
