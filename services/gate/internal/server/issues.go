package server

import (
	"cmp"
	"context"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/reads"
)

// These reads also note what the caller has seen, which a later write of its may depend on.

func (s *Server) getIssue(ctx context.Context, w *facts.World, req *pb.GetIssueRequest) (*pb.GetIssueResponse, error) {
	answer, err := reads.GetIssue(ctx, w, req)
	if err != nil {
		return nil, err
	}
	return answer, cmp.Or(s.Sources.NoteIssueRead(ctx, w, answer.GetIssue().GetNumber()), s.noteTextsRead(ctx, w, answer.GetIssue()))
}

func (s *Server) getPullRequest(ctx context.Context, w *facts.World, req *pb.GetPullRequestRequest) (*pb.GetPullRequestResponse, error) {
	answer, err := reads.GetPullRequest(ctx, w, req)
	if err != nil {
		return nil, err
	}
	return answer, s.noteTextsRead(ctx, w, answer.GetPullRequest())
}

type issueOrPull interface {
	GetNumber() int32
	GetAgent() string
	GetTitle() string
	GetBody() string
}

func (s *Server) noteTextsRead(ctx context.Context, w *facts.World, read issueOrPull) error {
	if read.GetAgent() != w.Call.Caller.GetAgent() {
		return nil
	}
	return s.Sources.NoteTextsRead(ctx, w, w.Key.Issue(read.GetNumber()), read.GetTitle(), read.GetBody())
}
