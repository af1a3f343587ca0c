package server

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/ops"
	"forgegate/services/gate/internal/pipeline"
	"forgegate/services/gate/internal/policy"
)

// getRules is among the caller's tools or not, whatever repository it asks about.
func (s *Server) getRules(ctx context.Context, w *facts.World, req *pb.GetRulesRequest) (*pb.GetRulesResponse, error) {
	there, err := s.Pipeline.Scope(ctx, w, req.GetRepo())
	if err != nil {
		return nil, err
	}
	return pipeline.Read(ctx, s.Pipeline, w.About(there), "", nil, func(*facts.World) (*pb.GetRulesResponse, error) {
		return &pb.GetRulesResponse{Text: there.Rules.Describe("agents")}, nil
	})
}

func (s *Server) getCaller(_ context.Context, w *facts.World, _ *pb.GetCallerRequest) (*pb.GetCallerResponse, error) {
	answer := &pb.GetCallerResponse{Caller: w.Call.Caller, Tools: w.Rules.Tools()}
	switch forges := s.Sources.Forges; len(forges) {
	case 0:
		needForge := slices.DeleteFunc(pb.Operations(), func(rpc protoreflect.MethodDescriptor) bool { return pb.OperationOf(rpc).GetInternal() })
		answer.Tools = names.Without(answer.GetTools(), names.Of(needForge, pb.Action))
	case 1:
		answer.DefaultOwner = forges[0].Owner
	}
	return answer, nil
}

type agentRequest interface {
	GetAgent() string
	GetTeam() string
}

// asAgent returns a call that is judged as that of the agent which a request names. It keeps the
// real caller's id, credential and token limits, so it reaches nothing on the forge that the caller could not.
func (s *Server) asAgent(ctx context.Context, w *facts.World, req agentRequest, via, mode string) (*facts.World, error) {
	if err := cmp.Or(names.Optional(names.Plain, "agent", req.GetAgent()), names.Optional(names.Plain, "team", req.GetTeam())); err != nil {
		return nil, err
	}
	me, call := w.Call.Caller, w.Call
	call.Via, call.Mode, call.Caller = via, mode, proto.CloneOf(me)
	call.Caller.Kind = authn.Agent
	call.Caller.Agent = strings.ToLower(cmp.Or(req.GetAgent(), me.GetAgent()))
	call.Caller.Team = strings.ToLower(cmp.Or(req.GetTeam(), me.GetTeam()))
	if me.GetTeam() != call.Caller.GetTeam() && (me.GetTeam() != "" || me.GetKind() == authn.Agent) {
		return nil, fault.Refuse(&pb.Violation{Rule: "caller", Message: "this token may not speak for that team", Fix: "Leave team out."})
	}
	// An agent gains no repository by naming another.
	if r, ok := req.(ops.Message); ok && me.GetKind() == authn.Agent {
		if _, err := s.Pipeline.Scope(ctx, w, r.GetRepo()); err != nil {
			return nil, err
		}
	}
	return w.As(call), nil
}

// checkOwnAgent refuses an agent that names another.
func checkOwnAgent(w *facts.World, agent string) error {
	if me := w.Call.Caller; me.GetKind() == authn.Agent && agent != "" && !strings.EqualFold(agent, me.GetAgent()) {
		return fault.Refuse(&pb.Violation{
			Rule: "caller", Message: "an agent's token may do this only as its own agent", Fix: "Use a token made with --agent " + agent + ", or a person's.",
		})
	}
	return nil
}

func (s *Server) describeRules(ctx context.Context, w *facts.World, req *pb.DescribeRulesRequest) (*pb.DescribeRulesResponse, error) {
	agent, err := s.asAgent(ctx, w, req, viaCheck, policy.Live)
	if err == nil {
		agent, err = s.Pipeline.Scope(ctx, agent.Doing("get_rules"), req.GetRepo())
	}
	if err != nil {
		return nil, err
	}
	answer := &pb.DescribeRulesResponse{Revision: w.Revision(), Text: agent.Rules.Describe(cmp.Or(req.GetFormat(), "agents"))}
	if broken := s.Sources.Policy.Err(); broken != nil && w.Call.Caller.GetKind() != authn.Agent {
		answer.PolicyError = broken.Error()
	}
	return answer, nil
}

// tryRequest takes a write as far as a dry run, and returns a refusal as its answer.
func (s *Server) tryRequest(ctx context.Context, w *facts.World, req *pb.TryRequestRequest) (*pb.TryRequestResponse, error) {
	agent, err := s.asAgent(ctx, w, req, "mcp", policy.Trial)
	if err := cmp.Or(err, checkOwnAgent(w, req.GetAgent())); err != nil {
		return nil, err
	}
	request, err := parseWrite(req.GetAction(), req.GetArguments())
	if err != nil {
		return nil, err
	}
	out, err := s.Pipeline.Write(ctx, agent, ops.Request{Message: request})
	refusals := fault.Violations(err)
	if err != nil && len(refusals) == 0 {
		return nil, err
	}
	verdict := &pb.Verdict{Deny: refusals, Hold: out.Verdict.GetHold(), Warn: out.Verdict.GetWarn()}
	input := cmp.Or(out.Input, agent.Doing(req.GetAction()).Input())
	return &pb.TryRequestResponse{Check: checkResult(verdict, input.GetLabels()), Input: input}, nil
}

func parseWrite(action, arguments string) (ops.Message, error) {
	writes := slices.DeleteFunc(pb.Operations(), func(rpc protoreflect.MethodDescriptor) bool { return !pb.Writes(rpc) })
	actions := names.Of(writes, pb.Action)
	at := slices.Index(actions, action)
	if at < 0 {
		return nil, names.Unknown("write", action, actions)
	}
	request := pb.TypeOf(writes[at].Input()).New().Interface()
	if err := protojson.Unmarshal([]byte(arguments), request); err != nil {
		return nil, fault.Invalid("the arguments do not fit %s: %v", action, err)
	}
	return request.(ops.Message), validate(request)
}
