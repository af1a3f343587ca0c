package server

import (
	"context"

	"google.golang.org/grpc"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/ops"
	"forgegate/services/gate/internal/pipeline"
)

func (s *Server) push(ctx context.Context, w *facts.World, req *pb.PushRequest, stream grpc.ServerStream) error {
	pack := s.Pipeline.Sources.Git.ExpectPack(w.Call.Caller.GetId(), newDataReader(req, stream))
	defer pack.Close()
	req.Data = nil
	if len(req.GetCommands()) > 1 && len(ops.Unforwardable(req)) == 0 {
		return s.pushEach(ctx, w, req, pack, stream)
	}
	result, err := s.Pipeline.Result(ctx, w, ops.Request{Message: req, Stream: pack})
	if err != nil {
		return err
	}
	return stream.SendMsg(&pb.PushResponse{Branches: []*pb.BranchResult{{Ref: req.GetCommands()[0].GetRef(), Result: result}}})
}

// pushEach makes a write of each branch.
func (s *Server) pushEach(ctx context.Context, w *facts.World, req *pb.PushRequest, pack *gitcache.Upload, stream grpc.ServerStream) error {
	commands, err := s.bottomFirst(ctx, w, req, pack)
	if err != nil {
		return err
	}
	all := &pb.PushResponse{}
	for _, command := range commands {
		end := admission.Part(ctx)
		one := &pb.PushRequest{Repo: req.GetRepo(), Commands: []*pb.PushCommand{command}, Options: req.GetOptions()}
		result, err := s.Pipeline.Result(ctx, w, ops.Request{Message: one, Stream: pack})
		end()
		branch := &pb.BranchResult{Ref: command.GetRef(), Result: result}
		if violations := fault.Violations(err); violations != nil {
			branch.Refusal = &pb.Refusal{Violations: fault.Brief(violations)}
		} else if err != nil {
			branch.Error = err.Error()
		}
		all.Branches = append(all.Branches, branch)
	}
	return stream.SendMsg(all)
}

// bottomFirst puts a branch before those that are stacked on it, so that each commit is judged on the branch that it was made for.
func (s *Server) bottomFirst(ctx context.Context, w *facts.World, req *pb.PushRequest, pack *gitcache.Upload) ([]*pb.PushCommand, error) {
	defer admission.Part(ctx)()
	return pipeline.Read(ctx, s.Pipeline, w.Doing("list_branches"), req.GetRepo(), nil, func(w *facts.World) ([]*pb.PushCommand, error) {
		if w.Key == "" || len(w.Rules.ToolViolations("commit_files", true)) > 0 {
			return req.GetCommands(), nil // Each is refused before its data is read.
		}
		if err := pack.Await(ctx); err != nil {
			return nil, err
		}
		view, err := w.View(ctx)
		if err != nil {
			return nil, err
		}
		return view.BottomFirst(ctx, req.GetCommands(), pack.Pack())
	})
}
