package server

import (
	"cmp"
	"context"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

const everyone = "all agents"

func (s *Server) pause(ctx context.Context, w *facts.World, req *pb.PauseRequest) (*pb.PauseResponse, error) {
	name := strings.ToLower(req.GetAgent())
	if req.GetResume() {
		return asMember(s, s.resume)(ctx, w, name)
	}
	if name != "" {
		known, err := s.Store.PausableNames(ctx)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(known, name) {
			return nil, names.Unknown("agent or token", w.Mask(req.GetAgent()), known)
		}
	}
	err := s.Store.Change(ctx, func(tx *store.Tx) error { return tx.Pause(name, w.Call.Caller) }, audit.Act(w, "paused "+cmp.Or(name, everyone)))
	if err != nil {
		return nil, err
	}
	return s.listPauses(ctx, w, nil)
}

// resume lifts the pauses of one name that the person may lift. The pause of all agents is just one of the names.
func (s *Server) resume(ctx context.Context, w *facts.World, name string) (*pb.PauseResponse, error) {
	list, err := s.listPauses(ctx, w, nil)
	if err != nil {
		return nil, err
	}
	pauses := slices.DeleteFunc(slices.Clone(list.GetPaused()), func(p *pb.Paused) bool { return p.GetAgent() != name })
	if len(pauses) == 0 {
		return nil, notPaused(w.Mask(name), list.GetPaused())
	}
	if !slices.ContainsFunc(pauses, func(p *pb.Paused) bool { return !p.GetLocked() }) {
		return nil, fault.Refuse(&pb.Violation{
			Rule: "caller", Message: "the pause is by " + pauses[0].GetBy() + ", and only they or an administrator may lift it", Fix: "Ask one of them.",
		})
	}
	err = s.Store.Change(ctx, func(tx *store.Tx) error { return tx.Resume(name, liftableOwner(w.Call.Caller)) }, audit.Act(w, "resumed "+cmp.Or(name, everyone)))
	if err != nil {
		return nil, err
	}
	return s.listPauses(ctx, w, nil)
}

// liftableOwner is whose pauses a person may lift. Empty means everyone's.
func liftableOwner(person *pb.Caller) string {
	if person.GetKind() == authn.Admin {
		return ""
	}
	return person.GetId()
}

func notPaused(name string, others []*pb.Paused) error {
	if len(others) == 0 {
		return fault.Conflict("%.100s is not paused, so there was nothing to resume", cmp.Or(name, "the gate"))
	}
	paused := slices.Compact(names.Of(others, func(p *pb.Paused) string { return cmp.Or(p.GetAgent(), everyone) }))
	if name == "" {
		return fault.Conflict("the gate as a whole is not paused, so nothing was resumed: name one of %s", strings.Join(paused, ", "))
	}
	return fault.Conflict("%.100s is not paused by that name, so nothing was resumed: the pauses are of %s", name, strings.Join(paused, ", "))
}

func (s *Server) listPauses(ctx context.Context, w *facts.World, _ *pb.ListPausesRequest) (*pb.PauseResponse, error) {
	pauses, err := s.Store.Pauses(ctx)
	answer, owner := &pb.PauseResponse{}, liftableOwner(w.Call.Caller)
	for _, p := range pauses {
		p.Locked = owner != "" && owner != p.Owner
		answer.Paused = append(answer.Paused, p.Paused)
	}
	return answer, err
}
