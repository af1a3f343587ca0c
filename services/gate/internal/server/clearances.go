package server

import (
	"context"
	"slices"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/approval"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/store"
)

// approve refuses hours that would clear nothing.
func (s *Server) approve(ctx context.Context, w *facts.World, req *pb.ApproveRequest) (*pb.Approval, error) {
	if req.GetClearHours() > 0 {
		held, err := s.Approvals.Show(ctx, w, &pb.ShowApprovalRequest{Id: req.GetId()})
		if err != nil {
			return nil, err
		}
		if len(held.GetClearable()) == 0 {
			return nil, fault.Invalid("approval %s offers no clearance, so nothing was approved: leave clear_hours out", held.GetId())
		}
	}
	return s.Approvals.Approve(ctx, w, req)
}

func (s *Server) listClearances(ctx context.Context, w *facts.World, _ *pb.ListClearancesRequest) (*pb.ListClearancesResponse, error) {
	all, err := s.Store.Clearances(ctx)
	answer := &pb.ListClearancesResponse{}
	for _, c := range all {
		if mayEnd(ctx, w, c) {
			answer.Clearances = append(answer.Clearances, withNames(w, c))
		}
	}
	return answer, err
}

func (s *Server) endClearance(ctx context.Context, w *facts.World, req *pb.EndClearanceRequest) (*pb.GrantedClearance, error) {
	all, err := s.Store.Clearances(ctx)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(all, func(c store.Clearance) bool { return c.GetId() == req.GetId() && mayEnd(ctx, w, c) })
	if at < 0 {
		return nil, fault.NotFound("there is no clearance %.100q that you may end: it may have ended already", req.GetId())
	}
	c := all[at]
	err = s.Store.Change(ctx, func(tx *store.Tx) error { return tx.EndClearance(c) }, c.Explain(audit.Act(w, ""), "ended by "+w.Call.Caller.GetName()))
	return withNames(w, c), err
}

// mayEnd reports whether the calling person could decide a hold that the clearance lifts.
func mayEnd(ctx context.Context, w *facts.World, c store.Clearance) bool {
	if c.GetGrantedBy() == "" { // Its caller's agent and team are not known, and so neither are its approvers.
		return w.Call.Caller.GetKind() == authn.Admin
	}
	hold := &pb.Approval{Caller: c.GetCaller(), Repo: c.GetRepo(), RepoUrl: c.GetRepoUrl()}
	if c.Source != "" {
		hold.PrivateRepos, hold.PrivateRepoUrls = []string{string(c.Source)}, []string{string(c.Source)}
	}
	return approval.MayDecide(ctx, w, hold)
}

// withNames names a clearance's private repository as callers do, if this gate serves it.
func withNames(w *facts.World, c store.Clearance) *pb.GrantedClearance {
	if source, err := w.At(c.Source, ""); err == nil {
		c.Clearance.Subject = source.Name
	}
	return c.GrantedClearance
}
