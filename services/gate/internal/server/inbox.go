package server

import (
	"cmp"
	"context"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/approval"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/handoff"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

// pageItems is the length of a page of approvals or handoffs.
const pageItems = 50

func (s *Server) listApprovals(ctx context.Context, w *facts.World, req *pb.ListApprovalsRequest) (*pb.ListApprovalsResponse, error) {
	approvals, next, err := visiblePage(req.GetPageToken(), (*pb.Approval).GetId,
		func(after string) ([]*pb.Approval, error) {
			return s.Store.Approvals(ctx, cmp.Or(req.GetState(), store.Pending), cmp.Or(after, "z"), pageItems)
		},
		func(held *pb.Approval) bool { return approval.MayDecide(ctx, w, held) })
	return &pb.ListApprovalsResponse{Approvals: approvals, NextPageToken: next}, err
}

func (s *Server) withdrawApproval(ctx context.Context, w *facts.World, req *pb.WithdrawApprovalRequest) (*pb.GetApprovalResponse, error) {
	held, err := s.Approvals.Own(ctx, w, req.GetApprovalId())
	if err != nil {
		return nil, s.Audit.Fail(ctx, w, audit.Decision{}, err)
	}
	call := w.Call
	call.Operation = held.GetId() // Its row goes with the hold's.
	w = w.As(call)
	w = cmp.Or(w.Serving(store.RepoKey(held.GetRepoUrl()), held.GetRepo()), w)
	err = s.Pipeline.Update(ctx, w, "withdrawn", nil, func(tx *store.Tx, _ *pb.Record) error { return approval.Withdraw(tx, held) })
	return &pb.GetApprovalResponse{State: store.Withdrawn}, err
}

func (s *Server) listHandoffs(ctx context.Context, w *facts.World, req *pb.ListHandoffsRequest) (*pb.ListHandoffsResponse, error) {
	page, next, err := visiblePage(req.GetPageToken(), func(h *store.Handoff) string { return h.ID },
		func(after string) ([]*store.Handoff, error) {
			return s.Store.Handoffs(ctx, cmp.Or(req.GetState(), "waiting"), after, pageItems+1)
		},
		func(h *store.Handoff) bool { return handoff.MayHandle(ctx, w, h) })
	answer := &pb.ListHandoffsResponse{NextPageToken: next}
	for _, h := range page {
		answer.Handoffs = append(answer.Handoffs, &pb.Handoff{State: h.State, Instruction: h.Summary, ReleasedBy: h.ReleasedBy, AcceptedBy: h.AcceptedBy})
	}
	return answer, err
}

// visiblePage reads the store's pages until it has a page of what the person may see.
func visiblePage[T any](token string, id func(T) string, fetch func(after string) ([]T, error), visible func(T) bool) (page []T, next string, err error) {
	if names.Optional(names.Plain, "page_token", token) != nil {
		return nil, "", fault.ErrPageToken
	}
	for {
		items, err := fetch(token)
		if err != nil || len(items) == 0 {
			return page, "", err
		}
		for _, item := range items {
			if !visible(item) {
				continue
			}
			if len(page) == pageItems {
				return page, id(page[len(page)-1]), nil
			}
			page = append(page, item)
		}
		token = id(items[len(items)-1])
	}
}
