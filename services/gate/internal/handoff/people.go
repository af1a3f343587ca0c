package handoff

import (
	"context"
	"fmt"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/store"
)

// MayHandle reports whether the calling person may see a handoff. That takes access to each private repository
// that its authors had read. It also keeps one signed-in person's plans from another.
func MayHandle(ctx context.Context, w *facts.World, h *store.Handoff) bool {
	theirs, mine := h.Source.GetPerson(), w.Call.Caller.GetPerson()
	return w.RulesOf(h.Source, nil).MayApprove(w.Call.Caller) && (theirs == "" || mine == "" || theirs == mine) &&
		!slices.ContainsFunc(taintsOf(h), func(repo store.RepoKey) bool { return !w.MayRead(ctx, repo) })
}

func taintsOf(h *store.Handoff) store.RepoKeys {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(h.InstructionTaints, h.ResultTaints))))
}

func notTheirs(h *store.Handoff) error {
	return fault.Refuse(&pb.Violation{Rule: "approvers", Message: "you are not among those who may handle handoff " + h.ID})
}

// Show returns a handoff, with the hash that its next step would confirm.
func (d *Desk) Show(ctx context.Context, w *facts.World, req *pb.ShowHandoffRequest) (*pb.Handoff, error) {
	h, err := d.load(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	if !MayHandle(ctx, w, h) {
		return nil, notTheirs(h)
	}
	return d.show(h)
}

func (d *Desk) show(h *store.Handoff) (shown *pb.Handoff, err error) {
	shown = &pb.Handoff{State: h.State, ReleasedBy: h.ReleasedBy, AcceptedBy: h.AcceptedBy, PrivateRepos: names.Of(taintsOf(h), d.Sources.NameOf)}
	if h.State == store.Saved {
		shown.Sha256 = store.SHA256(h.Instruction)
		shown.Instruction, err = instructionIn(h.ID, h.Instruction)
		return shown, err
	}
	shown.Instruction, err = pinned(h)
	if err != nil || h.State == store.Released {
		shown.Sha256 = h.PinnedSHA256
		shown.Paste = fmt.Sprintf("Call forgegate's get_instruction with id %q, do what it says, and answer with submit_result under the same id.", h.ID)
		return shown, err
	}
	if h.State == store.Accepted {
		shown.Paste = fmt.Sprintf("Call forgegate's get_result with id %q.", h.ID)
	}
	shown.Sha256 = store.SHA256(h.Result)
	shown.Result, err = resultIn(h)
	return shown, err
}

// Release lets the target read the instruction, as it is now.
func (d *Desk) Release(ctx context.Context, w *facts.World, req *pb.ConfirmHandoffRequest) (*pb.Handoff, error) {
	return d.confirm(ctx, w, req, func(h *store.Handoff, person string) (string, error) {
		if h.State == store.Saved {
			h.State, h.ReleasedBy, h.Pinned, h.PinnedSHA256 = store.Released, person, h.Instruction, store.SHA256(h.Instruction)
		}
		return h.PinnedSHA256, nil
	})
}

// Accept lets the source read the result.
func (d *Desk) Accept(ctx context.Context, w *facts.World, req *pb.ConfirmHandoffRequest) (*pb.Handoff, error) {
	return d.confirm(ctx, w, req, func(h *store.Handoff, person string) (string, error) {
		if h.State == store.Answered {
			h.State, h.AcceptedBy, h.ResultSHA256 = store.Accepted, person, store.SHA256(h.Result)
		}
		if h.State != store.Accepted {
			return "", fault.Conflict("handoff %s has no result yet", h.ID)
		}
		return h.ResultSHA256, nil
	})
}

// confirm takes a step only if the record that it confirms has the hash that the person saw.
func (d *Desk) confirm(
	ctx context.Context, w *facts.World, req *pb.ConfirmHandoffRequest, step func(h *store.Handoff, person string) (sha256 string, err error),
) (shown *pb.Handoff, err error) {
	// Access is checked outside the transaction, since it may ask the forge.
	before, err := d.Show(ctx, w, &pb.ShowHandoffRequest{Id: req.GetId()})
	if err != nil {
		return nil, err
	}
	checked := func(h *store.Handoff) error {
		if len(taintsOf(h)) != len(before.GetPrivateRepos()) {
			return fault.Conflict("handoff %s has just been answered, so nothing was done: look at it again", h.ID)
		}
		sha256, err := step(h, w.Call.Caller.GetName())
		if err != nil {
			return err
		}
		if !strings.EqualFold(sha256, req.GetSha256()) {
			return fault.Conflict("handoff %s is not the record that was shown (its sha256 differs), so nothing was done: look at it again", h.ID)
		}
		shown, err = d.show(h)
		return err
	}
	err = d.Store.Change(ctx, func(tx *store.Tx) error { return advance(tx, req.GetId(), checked) }, audit.Act(w, req.GetId()))
	return shown, err
}
