package handoff

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/authn"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/pipeline"
	"forgegate/services/gate/internal/store"
)

// SaveInstruction stores an instruction. Saving the same one again changes nothing.
func (d *Desk) SaveInstruction(ctx context.Context, w *facts.World, req *pb.SaveInstructionRequest) (*pb.SaveInstructionResponse, error) {
	id, caller := req.GetId(), w.Call.Caller
	if err := cmp.Or(names.Plain("id", id), names.Plain("target", req.GetTarget())); err != nil {
		return nil, err
	}
	summary := &pb.Instruction{
		Id: id, TaskName: req.GetTaskName(), Source: caller.GetAgent(), SourceOwner: caller.GetName(), Target: strings.ToLower(req.GetTarget()),
		Workspace: req.GetWorkspace(), SavedAt: timestamppb.New(w.Now()), BodySha256: store.SHA256([]byte(req.GetBody())),
	}
	whole := proto.CloneOf(summary)
	whole.Body = req.GetBody()
	data, err := proto.Marshal(whole)
	if err != nil {
		return nil, err
	}
	taints, err := w.Taints(ctx)
	if err != nil {
		return nil, err
	}
	found := secretsIn(w, "the instruction", req.GetBody())
	proto.Merge(found, secretsIn(w, "id, target, task_name or workspace", strings.Join([]string{id, req.GetTarget(), req.GetTaskName(), req.GetWorkspace()}, "\n")))
	err = d.Pipeline.Update(ctx, w, id, found, func(tx *store.Tx, row *pb.Record) error {
		old, err := tx.Handoff(id)
		if err != nil {
			return err
		}
		if old == nil {
			return tx.AddHandoff(&store.Handoff{ID: id, Source: caller, Summary: summary, Instruction: data, InstructionTaints: taints}, row, pipeline.Budget(w))
		}
		first, err := instructionIn(id, old.Instruction)
		whole.SavedAt = first.GetSavedAt()
		if err != nil || old.Source.GetId() != caller.GetId() || !proto.Equal(first, whole) {
			return fault.New(codes.AlreadyExists, "the id %q holds a different instruction, and nothing is overwritten: save under a new id", id)
		}
		return pipeline.ErrUnchanged
	})
	return &pb.SaveInstructionResponse{
		Id: id, BodySha256: summary.GetBodySha256(), Url: w.ConsoleURL("/handoffs/" + id),
		Note: "Saved. " + summary.GetTarget() + " can read it once a person has released it. Tell the person its id.",
	}, err
}

// secretsIn shows the policy the secrets in a text that the gate itself would store.
func secretsIn(w *facts.World, what, text string) *pb.Input {
	in := &pb.Input{}
	for _, f := range w.Secrets(text) {
		in.Secrets = append(in.Secrets, &pb.SecretFinding{Kind: f.Kind, Place: fmt.Sprintf("%s, line %d", what, f.Line), Fingerprint: f.Fingerprint})
	}
	return in
}

// GetInstruction returns a released instruction to its target.
func (d *Desk) GetInstruction(ctx context.Context, w *facts.World, req *pb.GetInstructionRequest) (*pb.GetInstructionResponse, error) {
	h, err := d.load(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	instruction, err := releasedTo(w.Call.Caller, h)
	if err != nil {
		return nil, err
	}
	return &pb.GetInstructionResponse{Instruction: instruction}, d.Sources.TaintWith(ctx, w, h.InstructionTaints...)
}

// releasedTo returns the pinned copy, to the target alone. An agent's name is shared
// by many, so the target must not be of another team or person than the source.
func releasedTo(caller *pb.Caller, h *store.Handoff) (*pb.Instruction, error) {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	switch {
	case h.Summary.GetTarget() != caller.GetAgent(), differ(h.Source.GetTeam(), caller.GetTeam()), differ(h.Source.GetPerson(), caller.GetPerson()):
		return nil, fault.Refuse(&pb.Violation{Rule: "handoff", Message: "instruction " + h.ID + " is for another agent", Fix: "Ask the person for the id of yours."})
	case h.State == store.Saved:
		return nil, fault.Refuse(&pb.Violation{Rule: "handoff", Message: "no person has released instruction " + h.ID + " yet", Fix: "Tell the person, and wait."})
	}
	return pinned(h)
}

// SubmitResult stores the target's answer. Submitting the same one again changes nothing.
func (d *Desk) SubmitResult(ctx context.Context, w *facts.World, req *pb.SubmitResultRequest) (*pb.SubmitResultResponse, error) {
	id, caller := req.GetId(), w.Call.Caller
	result := &pb.InstructionResult{
		Id: id, Source: caller.GetAgent(), SubmittedAt: timestamppb.New(w.Now()), BodySha256: store.SHA256([]byte(req.GetBody())), Body: req.GetBody(),
	}
	taints, err := w.Taints(ctx)
	if err != nil {
		return nil, err
	}
	var carried store.RepoKeys
	answer := func(h *store.Handoff) (err error) {
		if _, err := releasedTo(caller, h); err != nil {
			return err
		}
		if h.State == store.Released {
			h.State, h.ResultTaints, carried = store.Answered, taints, h.InstructionTaints
			h.Result, err = proto.Marshal(result)
			return err
		}
		if first, err := resultIn(h); err != nil || first.GetBody() != req.GetBody() {
			return fault.New(codes.AlreadyExists, "instruction %s has a different result, and nothing is overwritten", id)
		}
		return pipeline.ErrUnchanged
	}
	err = d.Pipeline.Update(ctx, w, id, secretsIn(w, "the result", req.GetBody()), func(tx *store.Tx, row *pb.Record) error {
		if caller.GetKind() == authn.Agent {
			if err := tx.Admit(row, nil); err != nil {
				return err
			}
		}
		return advance(tx, id, answer)
	})
	if err == nil {
		err = d.Sources.TaintWith(ctx, w, carried...) // A person may have given it the pinned copy.
	}
	return &pb.SubmitResultResponse{
		Id: id, BodySha256: result.GetBodySha256(), Url: w.ConsoleURL("/handoffs/" + id), Note: "Submitted. The source can read it once a person has accepted it.",
	}, err
}

// GetResult returns an accepted result to the instruction's source.
func (d *Desk) GetResult(ctx context.Context, w *facts.World, req *pb.GetResultRequest) (*pb.GetResultResponse, error) {
	h, err := d.load(ctx, req.GetId())
	switch {
	case err != nil:
		return nil, err
	case h.Source.GetId() != w.Call.Caller.GetId():
		return nil, fault.Refuse(&pb.Violation{Rule: "handoff", Message: "instruction " + h.ID + " is not yours", Fix: "Use an id that you saved."})
	case h.State != store.Accepted:
		return nil, fault.Refuse(&pb.Violation{Rule: "handoff", Message: "no person has accepted a result for " + h.ID + " yet: it is " + h.State, Fix: "Tell the person, and wait."})
	}
	result, err := resultIn(h)
	if err != nil {
		return nil, err
	}
	return &pb.GetResultResponse{Result: result}, d.Sources.TaintWith(ctx, w, h.ResultTaints...)
}
