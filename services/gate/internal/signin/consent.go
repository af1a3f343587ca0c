package signin

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

func (s *Server) showConsent(w http.ResponseWriter, r *http.Request) error {
	id := r.FormValue("flow")
	flow, err := s.flow(r, id, false)
	if err != nil {
		return err
	}
	return render(w, http.StatusOK, "consent", s.consentPage(r, id, flow))
}

func (s *Server) takeConsent(w http.ResponseWriter, r *http.Request) error {
	if origin := r.Header.Get("Origin"); origin != "" && !strings.HasPrefix(s.issuer+"/", origin+"/") {
		return fault.New(codes.PermissionDenied, "this form was sent from another site: start again from your app")
	}
	id := r.PostFormValue("flow")
	flow, err := s.flow(r, id, false)
	if err != nil {
		return err
	}
	if r.PostFormValue("answer") != "allow" {
		if err := s.useUp(r.Context(), id); err != nil {
			return err
		}
		s.answerClient(w, flow, declined())
		return nil
	}
	agent := cmp.Or(flow.GetAgent(), strings.ToLower(strings.TrimSpace(r.PostFormValue("agent"))))
	var person *pb.Caller
	if err = names.Plain("the agent's name", agent); err == nil && s.upstream == nil {
		person, err = s.consoleLogin(r.Context(), cmp.Or(strings.TrimSpace(r.PostFormValue("token")), s.cookie(r, consoleCookie)))
	}
	if err != nil {
		status, told := s.explain(r.Context(), err)
		page := s.consentPage(r, id, flow)
		page.Problem, page.Chosen = sentence(told.Description), s.gate.Sources.Secrets.Mask(agent)
		return render(w, status, "consent", page)
	}
	if err := s.useUp(r.Context(), id); err != nil {
		return err
	}
	flow.Agent = agent
	if person == nil {
		return s.sendToForge(w, r, flow)
	}
	return s.connect(w, r, flow, person, func(*store.Tx) error { return nil })
}

func declined() url.Values {
	return url.Values{"error": {"access_denied"}, "error_description": {"the person declined"}}
}

// startConsole needs no consent page, since only this browser gains anything.
func (s *Server) startConsole(w http.ResponseWriter, r *http.Request) error {
	// The console checks that next is a page of its own.
	next := r.FormValue("next")
	return s.sendToForge(w, r, &pb.SignInFlow{Browser: s.markBrowser(w.Header(), r), Next: strings.ToValidUTF8(next[:min(len(next), maxAddress)], "")})
}

func (s *Server) sendToForge(w http.ResponseWriter, r *http.Request, flow *pb.SignInFlow) error {
	flow.ForgeVerifier = oauth2.GenerateVerifier()
	id, err := s.saveFlow(r.Context(), flow)
	if err == nil {
		seeOther(w, s.upstream.app.AuthCodeURL(id, oauth2.S256ChallengeOption(flow.GetForgeVerifier())))
	}
	return err
}

// comeBack is where the forge sends the browser.
func (s *Server) comeBack(w http.ResponseWriter, r *http.Request) error {
	id := r.FormValue("state")
	flow, err := s.flow(r, id, true)
	if err == nil {
		err = s.useUp(r.Context(), id)
	}
	switch refusal := r.FormValue("error"); {
	case err != nil:
		return err
	case refusal == "access_denied" && flow.GetConnection() != nil:
		s.answerClient(w, flow, declined())
		return nil
	case refusal != "":
		return fault.New(codes.PermissionDenied, "%s did not sign you in: it said %.60q, %.200q", s.upstream.host, refusal, r.FormValue("error_description"))
	}
	token, err := s.upstream.exchange(r.Context(), r.FormValue("code"), flow.GetForgeVerifier())
	if err != nil {
		return err
	}
	person, err := s.identify(r.Context(), token.access())
	if err != nil {
		return err
	}
	defer s.grants.known.Invalidate(person.GetId())
	keep := func(tx *store.Tx) error { return tx.SetGrant(person.GetId(), s.grants.seal(person.GetId(), token)) }
	if flow.GetConnection() != nil {
		return s.connect(w, r, flow, person, keep)
	}
	code, login := s.gate.Tokens.Mint(store.LoginCode, person, codeLife)
	err = s.gate.commit(r.Context(), person, "sign_in", "at "+s.upstream.host, func(tx *store.Tx) error { return cmp.Or(keep(tx), tx.AddToken(login)) })
	if err == nil {
		seeOther(w, s.issuer+"/login?next="+url.QueryEscape(flow.GetNext())+"#"+code)
	}
	return err
}

// connect makes the connection to which a person consented, and gives the client its code.
func (s *Server) connect(w http.ResponseWriter, r *http.Request, flow *pb.SignInFlow, person *pb.Caller, also func(*store.Tx) error) error {
	c, code, now := flow.GetConnection(), newSecret(), s.gate.Sources.Now()
	c.Id, c.CreatedAt = fmt.Sprintf("c%012x%s", now.UnixMilli(), strings.ToLower(rand.Text()[:10])), timestamppb.New(now)
	c.Caller = agentOf(person, flow.GetAgent())
	err := s.gate.commit(r.Context(), c.GetCaller(), "connect", fmt.Sprintf("connection %s, to %s", c.GetId(), c.GetRedirectUri()), func(tx *store.Tx) error {
		return cmp.Or(also(tx), tx.AddConnection(store.Connection{Connection: c, Owner: person.GetId()}, codeLife),
			tx.AddVoucher(digest(code), c.GetId(), flow.GetCodeChallenge(), codeLife))
	})
	if err == nil {
		s.answerClient(w, flow, url.Values{"code": {code}})
	}
	return err
}

// agentOf gives all of a person's connections of one agent the same id, so that to
// connect again loses no branch, and resets no budget and no history.
func agentOf(person *pb.Caller, agent string) *pb.Caller {
	return &pb.Caller{
		Id: person.GetId() + "/" + agent, Kind: authn.Agent, Name: person.GetName(), Agent: agent,
		Team: person.GetTeam(), Person: person.GetPerson(), Grant: person.GetGrant(),
	}
}
