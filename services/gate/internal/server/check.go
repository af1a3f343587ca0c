package server

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/ops"
	"forgegate/services/gate/internal/pipeline"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/store"
)

// viaCheck is input.via for work that was made outside the gate.
const viaCheck = "check"

func checkResult(verdict *pb.Verdict, labels []string) *pb.CheckResult {
	return &pb.CheckResult{Result: pipeline.ResultOf(verdict), Verdict: verdict, Labels: labels}
}

// check judges the requests, and unites their verdicts.
func (s *Server) check(ctx context.Context, agent *facts.World, requests ...ops.Message) (*pb.CheckResult, error) {
	united, labels := &pb.Verdict{}, []string(nil)
	for _, request := range requests {
		out, err := s.Pipeline.Write(ctx, agent, ops.Request{Message: request})
		if err != nil {
			return nil, err
		}
		v := out.Verdict
		united.Deny, united.Hold, united.Warn = unite(united.GetDeny(), v.GetDeny()), unite(united.GetHold(), v.GetHold()), unite(united.GetWarn(), v.GetWarn())
		labels = append(labels, out.Input.GetLabels()...)
	}
	return checkResult(united, labels), nil
}

func unite(first, second []*pb.Violation) []*pb.Violation {
	return append(first, slices.DeleteFunc(slices.Clone(second), func(v *pb.Violation) bool {
		return slices.ContainsFunc(first, func(other *pb.Violation) bool { return proto.Equal(v, other) })
	})...)
}

func (s *Server) checkIssue(ctx context.Context, w *facts.World, req *pb.CheckIssueRequest) (*pb.CheckResult, error) {
	agent, err := s.asAgent(ctx, w, req, viaCheck, policy.Check)
	if err != nil {
		return nil, err
	}
	return s.check(ctx, agent, req)
}

// checkPullRequest judges a pull request twice: as its opening, and as its commits.
func (s *Server) checkPullRequest(ctx context.Context, w *facts.World, req *pb.CheckPullRequestRequest) (*pb.CheckResult, error) {
	if err := checkOwnAgent(w, req.GetAgent()); err != nil && (req.GetApplyLabels() || req.GetPostStatus()) {
		return nil, err
	}
	repo, number := req.GetRepo(), req.GetPullNumber()
	pull, err := pipeline.Read(ctx, s.Pipeline, w.Doing("get_pull_request"), repo, aimOf(req), func(w *facts.World) (*pb.PullRequest, error) {
		return w.Forge.Pull(ctx, w.Repo, number)
	})
	if err != nil {
		return nil, err
	}
	agent, err := s.asAgent(ctx, w, req, viaCheck, policy.Check)
	if err != nil {
		return nil, err
	}
	result, err := s.check(ctx, agent, &pb.CheckOpening{Repo: repo, Pull: pull}, &pb.CheckCommits{Repo: repo, Pull: pull})
	if req.GetPostStatus() && err == nil {
		_, err = s.write(ctx, agent, &pb.PostStatus{Repo: repo, PullNumber: number, Status: verdictStatus(result, pull.GetHeadCommit())})
	}
	if missing := names.Without(result.GetLabels(), pull.GetLabels()); req.GetApplyLabels() && len(missing) > 0 && err == nil {
		_, err = s.write(ctx, agent, &pb.UpdatePullRequestRequest{Repo: repo, PullNumber: number, AddLabels: missing})
	}
	return result, err
}

// verdictStatus passes only what the gate would have let through by itself. What it
// would have held fails too: merging past the status is the person's approval.
func verdictStatus(result *pb.CheckResult, commit string) *pb.NewStatus {
	rules := func(violations []*pb.Violation) string { return strings.Join(audit.RuleNames(violations), ", ") }
	switch result.GetResult() {
	case store.Refused:
		return &pb.NewStatus{Commit: commit, State: "failure", Description: fmt.Sprintf("Breaks: %.130s", rules(result.GetVerdict().GetDeny()))}
	case store.Held:
		return &pb.NewStatus{Commit: commit, State: "failure", Description: fmt.Sprintf("Needs a person's review: %.110s", rules(result.GetVerdict().GetHold()))}
	}
	return &pb.NewStatus{Commit: commit, State: "success", Description: "Meets the rules"}
}
