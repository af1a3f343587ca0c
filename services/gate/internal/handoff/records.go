// Package handoff passes an instruction from one agent to another and its result back, with a person's
// consent each way. A handoff is only ever found by its id. If its record is missing, unreadable or
// different, the call stops: there is no other record to fall back to.
package handoff

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/pipeline"
	"forgegate/services/gate/internal/store"
)

// Desk serves both the agents and the people.
type Desk struct {
	Sources  *facts.Sources
	Store    *store.Store
	Pipeline *pipeline.Pipeline
}

func find(r store.Reader, id string) (*store.Handoff, error) {
	if err := names.Plain("id", id); err != nil {
		return nil, err
	}
	h, err := r.Handoff(id)
	if err == nil && h == nil {
		err = fault.NotFound("there is no instruction %q", id)
	}
	return h, err
}

func (d *Desk) load(ctx context.Context, id string) (h *store.Handoff, err error) {
	err = d.Store.Read(ctx, func(r store.Reader) error {
		h, err = find(r, id)
		return err
	})
	return h, err
}

// advance reads a handoff afresh, and stores its next step, in the same transaction.
func advance(tx *store.Tx, id string, step func(*store.Handoff) error) error {
	h, err := find(tx.Reader, id)
	if err != nil {
		return err
	}
	if err := step(h); err != nil {
		return err
	}
	return tx.UpdateHandoff(h)
}

type hashed interface {
	proto.Message
	GetId() string
	GetBody() string
	GetBodySha256() string
}

// verified decodes a record and checks the hash of its body, and that of the whole if a person has confirmed one.
func verified[T hashed](id string, data []byte, confirmed string, record T) (none T, _ error) {
	if proto.Unmarshal(data, record) != nil || record.GetId() != id || store.SHA256([]byte(record.GetBody())) != record.GetBodySha256() ||
		confirmed != "" && store.SHA256(data) != confirmed {
		return none, fault.New(codes.DataLoss, "handoff %s is damaged in the store, so it cannot be used: have it saved again under a new id", id)
	}
	return record, nil
}

func instructionIn(id string, data []byte) (*pb.Instruction, error) {
	return verified(id, data, "", &pb.Instruction{})
}

func pinned(h *store.Handoff) (*pb.Instruction, error) {
	return verified(h.ID, h.Pinned, h.PinnedSHA256, &pb.Instruction{})
}

func resultIn(h *store.Handoff) (*pb.InstructionResult, error) {
	return verified(h.ID, h.Result, h.ResultSHA256, &pb.InstructionResult{})
}
