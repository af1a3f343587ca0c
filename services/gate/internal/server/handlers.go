package server

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/ops"
	"forgegate/services/gate/internal/pipeline"
	"forgegate/services/gate/internal/reads"
)

// handler serves one RPC.
type handler struct {
	// serve gets the first message of a streaming RPC as its request, and then returns no answer.
	serve func(ctx context.Context, w *facts.World, request proto.Message, stream grpc.ServerStream) (proto.Message, error)
	// fits reports whether serve takes and returns the RPC's messages.
	fits func(request, answer proto.Message) bool
}

// handlers names the handler of each RPC but the writes, which all go to the pipeline.
func (s *Server) handlers() map[protoreflect.Name]handler {
	p := s.Pipeline
	return map[protoreflect.Name]handler{
		"ListRepos":        read(p, reads.ListRepos),
		"ListIssues":       read(p, reads.ListIssues),
		"GetIssue":         read(p, s.getIssue),
		"GetIssueComments": read(p, reads.GetIssueComments),
		"ListLabels":       read(p, reads.ListLabels),
		"ListBranches":     read(p, reads.FromGit((*gitcache.View).ListBranches)),
		"ListCommits":      read(p, reads.FromGit((*gitcache.View).ListCommits)),
		"ListFiles":        read(p, reads.FromGit((*gitcache.View).ListFiles)),
		"ReadFiles":        read(p, reads.FromGit((*gitcache.View).ReadFiles)),
		"SearchCode":       read(p, reads.FromGit((*gitcache.View).SearchCode)),
		"GetDiff":          read(p, reads.GetDiff),
		"ListPullRequests": read(p, reads.ListPullRequests),
		"GetPullRequest":   read(p, s.getPullRequest),
		"GetChecks":        read(p, reads.GetChecks),
		"GetRules":         unary(s.getRules),
		"GetApproval":      read(p, s.Approvals.Outcome),
		"WithdrawApproval": unary(s.withdrawApproval),
		"SaveInstruction":  unary(s.Handoffs.SaveInstruction),
		"GetInstruction":   read(p, s.Handoffs.GetInstruction),
		"SubmitResult":     unary(s.Handoffs.SubmitResult),
		"GetResult":        read(p, s.Handoffs.GetResult),

		"Advertise":  streaming(s.advertise),
		"UploadPack": streaming(s.uploadPack),
		"Push":       streaming(s.push),

		"GetCaller":        unary(s.getCaller),
		"DescribeRules":    unary(s.describeRules),
		"CheckIssue":       unary(s.checkIssue),
		"CheckPullRequest": unary(s.checkPullRequest),
		"TryRequest":       unary(s.tryRequest),

		"ListApprovals":   unary(s.listApprovals),
		"ShowApproval":    unary(s.Approvals.Show),
		"Approve":         unary(asMember(s, s.approve)),
		"Reject":          unary(s.Approvals.Reject),
		"ListClearances":  unary(s.listClearances),
		"EndClearance":    unary(s.endClearance),
		"ListHandoffs":    unary(s.listHandoffs),
		"ShowHandoff":     unary(s.Handoffs.Show),
		"ReleaseHandoff":  unary(asMember(s, s.Handoffs.Release)),
		"AcceptHandoff":   unary(asMember(s, s.Handoffs.Accept)),
		"ListRecords":     unary(s.Audit.List),
		"ShowRecord":      unary(s.Audit.Show),
		"GetActivity":     unary(s.Audit.Activity),
		"Pause":           unary(s.pause),
		"ListPauses":      unary(s.listPauses),
		"CreateLoginLink": unary(s.createLoginLink),
		"StartSession":    unary(s.startSession),
		"EndSession":      unary(s.endSession),

		"CreateToken":   unary(s.createToken),
		"ListTokens":    unary(s.listTokens),
		"RevokeToken":   unary(s.revokeToken),
		"ExportRecords": streaming(s.Audit.Export),
		"VerifyRecords": unary(s.Audit.Verify),
		"Diagnose":      unary(s.diagnose),

		"Relay":            unary(s.SignIn.Relay),
		"GetSignIn":        unary(s.SignIn.GetSignIn),
		"ListConnections":  unary(s.SignIn.ListConnections),
		"RevokeConnection": unary(s.SignIn.RevokeConnection),
	}
}

func unary[Request, Answer proto.Message](handle func(context.Context, *facts.World, Request) (Answer, error)) handler {
	return handler{
		serve: func(ctx context.Context, w *facts.World, request proto.Message, _ grpc.ServerStream) (proto.Message, error) {
			return handle(ctx, w, request.(Request))
		},
		fits: func(request, answer proto.Message) bool { return is[Request](request) && is[Answer](answer) },
	}
}

func streaming[Request proto.Message](handle func(context.Context, *facts.World, Request, grpc.ServerStream) error) handler {
	return handler{
		serve: func(ctx context.Context, w *facts.World, request proto.Message, stream grpc.ServerStream) (proto.Message, error) {
			return nil, handle(ctx, w, request.(Request), stream)
		},
		fits: func(request, _ proto.Message) bool { return is[Request](request) },
	}
}

func is[T proto.Message](message proto.Message) bool {
	_, ok := message.(T)
	return ok
}

// read is unary for a read that the policy must allow first.
func read[Request, Answer proto.Message](p *pipeline.Pipeline, handle func(context.Context, *facts.World, Request) (Answer, error)) handler {
	return unary(func(ctx context.Context, w *facts.World, req Request) (Answer, error) {
		var repo string
		if r, ok := any(req).(ops.Message); ok {
			repo = r.GetRepo()
		}
		return pipeline.Read(ctx, p, w, repo, aimOf(req), func(w *facts.World) (Answer, error) {
			answer, err := handle(ctx, w, req)
			w.MaskAnswer(ctx, answer)
			return answer, err
		})
	})
}

// asMember first asks the forge whether a person who signed in there would still get in, and with which team.
// It is for what lets an agent go on. What stops one must work while the forge is down.
func asMember[Request, Answer any](
	s *Server, handle func(context.Context, *facts.World, Request) (Answer, error),
) func(context.Context, *facts.World, Request) (Answer, error) {
	return func(ctx context.Context, w *facts.World, req Request) (none Answer, err error) {
		call := w.Call
		if call.Caller, err = s.SignIn.Recheck(ctx, call.Caller); err != nil {
			return none, err
		}
		return handle(ctx, w.As(call), req)
	}
}

// aimOf shows the policy what a read is aimed at.
func aimOf(request proto.Message) *pb.Input {
	switch r := request.(type) {
	case interface{ GetPaths() []string }:
		return &pb.Input{Paths: r.GetPaths()}
	case interface{ GetPath() string }:
		if r.GetPath() != "" {
			return &pb.Input{Paths: []string{r.GetPath()}}
		}
	case interface{ GetIssueNumber() int32 }:
		return &pb.Input{Target: &pb.TargetFacts{Number: r.GetIssueNumber()}}
	case interface{ GetPullNumber() int32 }:
		return &pb.Input{Target: &pb.TargetFacts{Number: r.GetPullNumber()}}
	}
	return nil
}

func (s *Server) write(ctx context.Context, w *facts.World, req ops.Message) (*pb.WriteResult, error) {
	return s.Pipeline.Result(ctx, w, ops.Request{Message: req})
}
