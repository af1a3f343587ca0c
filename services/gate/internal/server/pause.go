package server

import (
	"cmp"
	"context"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

func (s *Server) pause(ctx context.Context, w *facts.World, req *pb.PauseRequest) (*pb.PauseResponse, error) {
	person, agent, verb := w.Call.Caller, strings.ToLower(req.GetAgent()), "paused "
	if err := names.Optional(names.Plain, "agent", req.GetAgent()); err != nil {
		return nil, err
	}
	if req.GetResume() {
		verb = "resumed "
	}
	err := s.Store.Change(ctx, func(tx *store.Tx) error {
		switch {
		case !req.GetResume():
			return tx.Pause(agent, person.GetName())
		case person.GetTeam() != "" && person.GetKind() != authn.Admin:
			return tx.Resume(agent, person.GetName())
		}
		return tx.Resume(agent, "")
	}, audit.Act(w, verb+cmp.Or(agent, "all agents")))
	if err != nil {
		return nil, err
	}
	return s.listPauses(ctx, w, nil)
}

func (s *Server) listPauses(ctx context.Context, _ *facts.World, _ *pb.ListPausesRequest) (*pb.PauseResponse, error) {
	paused, err := s.Store.Pauses(ctx)
	return &pb.PauseResponse{Paused: paused}, err
}
