package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

// The states of a handoff, in order.
const (
	Saved    = "saved"
	Released = "released"
	Answered = "answered"
	Accepted = "accepted"
)

// Handoff is a handoff as stored. Its records stay bytes, since their hashes are over those.
type Handoff struct {
	ID, State              string
	SavedAt                int64
	Source                 *pb.Caller
	ReleasedBy, AcceptedBy string
	// PinnedSHA256 and ResultSHA256 are the hashes that people confirmed.
	PinnedSHA256, ResultSHA256 string
	// Summary is the instruction without its body, for lists.
	Summary                     *pb.Instruction
	Instruction, Pinned, Result []byte
	// InstructionTaints and ResultTaints are the private repositories that each author had read.
	InstructionTaints, ResultTaints RepoKeys
}

const handoffColumns = `id, state, saved_at, source, released_by, accepted_by, pinned_sha256, result_sha256, summary, instruction_taints, result_taints`

func (h *Handoff) columns() []any {
	h.Source, h.Summary = &pb.Caller{}, &pb.Instruction{}
	return []any{
		&h.ID, &h.State, &h.SavedAt, Column{h.Source}, &h.ReleasedBy, &h.AcceptedBy, &h.PinnedSHA256, &h.ResultSHA256, Column{h.Summary},
		&h.InstructionTaints, &h.ResultTaints,
	}
}

// Handoff returns the handoff with that id, or nil.
func (r Reader) Handoff(id string) (*Handoff, error) {
	var h Handoff
	found, err := r.One(`SELECT `+handoffColumns+`, instruction, pinned, result FROM handoffs WHERE id = $1`, []any{id},
		append(h.columns(), &h.Instruction, &h.Pinned, &h.Result)...)
	if !found {
		return nil, err
	}
	return &h, nil
}

// A caller may save maxUnreleasedBytes of instructions in unreleasedWindow, not counting those that a person releases.
const (
	maxUnreleasedBytes = 64 << 20
	unreleasedWindow   = 7 * 24 * time.Hour
)

// AddHandoff stores a new handoff. Saving counts as a write against pause and budget.
func (tx *Tx) AddHandoff(h *Handoff, decision *pb.Record, budget *Budget) error {
	if err := tx.Admit(decision, budget); err != nil {
		return err
	}
	var unreleased int
	_, err := tx.One(`SELECT coalesce(sum(length(instruction)), 0) FROM handoffs WHERE state = 'saved' AND caller = $1 AND saved_at > $2`,
		[]any{h.Source.GetId(), tx.Now.Add(-unreleasedWindow).UnixMicro()}, &unreleased)
	if err != nil {
		return err
	}
	if unreleased+len(h.Instruction) > maxUnreleasedBytes {
		return fault.Refuse(&pb.Violation{
			Rule: "budget", Message: fmt.Sprintf("you have saved %d MiB of instructions this week that nobody has released, which is the limit", maxUnreleasedBytes>>20),
			Fix: "Ask a person to release some.",
		})
	}
	_, err = tx.Exec(`INSERT INTO handoffs (`+handoffColumns+`, changed_at, instruction, caller) VALUES ($1, 'saved', $2, $3, '', '', '', '', $4, $6, '', $2, $5, $7)`,
		h.ID, h.Summary.GetSavedAt().AsTime().UnixMicro(), Column{h.Source}, Column{h.Summary}, h.Instruction, h.InstructionTaints, h.Source.GetId())
	if err != nil {
		return err
	}
	return tx.spend(decision, budget)
}

// UpdateHandoff stores a handoff's next step. The instruction is never written again.
func (tx *Tx) UpdateHandoff(h *Handoff) error {
	_, err := tx.Exec(`UPDATE handoffs SET state = $2, released_by = $3, accepted_by = $4, pinned_sha256 = $5, result_sha256 = $6,
		pinned = $7, result = $8, changed_at = $9, result_taints = $10 WHERE id = $1`,
		h.ID, h.State, h.ReleasedBy, h.AcceptedBy, h.PinnedSHA256, h.ResultSHA256, h.Pinned, h.Result, tx.Now.UnixMicro(), h.ResultTaints)
	return err
}

// Handoffs lists the summaries in a state, or "waiting", or "all", that were saved before the handoff `after`, newest first.
func (s *Store) Handoffs(ctx context.Context, state, after string, limit int) (found []*Handoff, err error) {
	savedAt := int64(never)
	if after != "" {
		if ok, err := s.one(ctx, `SELECT saved_at FROM handoffs WHERE id = $1`, []any{after}, &savedAt); !ok {
			return nil, cmp.Or(err, fault.ErrPageToken)
		}
	}
	err = s.each(ctx, `SELECT `+handoffColumns+` FROM handoffs WHERE (saved_at, id) < ($1, $2)
		AND ($3 IN ('all', state) OR $3 = 'waiting' AND state IN ('saved', 'answered')) ORDER BY saved_at DESC, id DESC LIMIT $4`,
		[]any{savedAt, after, state, limit}, func(rows *sql.Rows) error {
			found = append(found, &Handoff{})
			return rows.Scan(found[len(found)-1].columns()...)
		})
	return found, err
}
