package signin

import (
	"cmp"
	"context"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

const pageLength = 100

// ListConnections lists the calling person's connections, or all for an administrator.
func (s *Server) ListConnections(ctx context.Context, w *facts.World, req *pb.ListConnectionsRequest) (*pb.ListConnectionsResponse, error) {
	before := cmp.Or(req.GetPageToken(), "z")
	if err := names.Plain("page_token", before); err != nil {
		return nil, err
	}
	found, err := s.gate.Store.Connections(ctx, visibleOwner(w.Call.Caller), before, pageLength+1)
	page := &pb.ListConnectionsResponse{}
	if len(found) > pageLength {
		found, page.NextPageToken = found[:pageLength], found[pageLength-1].GetId()
	}
	for _, c := range found {
		page.Connections = append(page.Connections, c.Connection)
	}
	return page, err
}

// RevokeConnection ends one connection. Another person's is not found.
func (s *Server) RevokeConnection(ctx context.Context, w *facts.World, req *pb.RevokeConnectionRequest) (*pb.RevokeConnectionResponse, error) {
	id := req.GetId()
	if err := names.Plain("id", id); err != nil {
		return nil, err
	}
	c, err := s.gate.Store.Connection(ctx, id)
	if err != nil {
		return nil, err
	}
	if owner := visibleOwner(w.Call.Caller); c == nil || owner != "" && owner != c.Owner {
		return nil, fault.NotFound("you have no connection %q: it may have ended already", id)
	}
	defer s.gate.Tokens.Forget()
	row := audit.Act(w, "connection "+id+" of "+c.GetCaller().GetId())
	return &pb.RevokeConnectionResponse{}, s.gate.Store.Change(ctx, func(tx *store.Tx) error { return tx.EndConnection(id) }, row)
}

// visibleOwner is whose connections the caller may see. Empty means everyone's.
func visibleOwner(caller *pb.Caller) string {
	if caller.GetKind() == authn.Admin {
		return ""
	}
	return caller.GetId()
}
