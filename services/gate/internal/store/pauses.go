package store

import (
	"context"
	"database/sql"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

// checkPause refuses a write by a caller who is paused.
func (tx *Tx) checkPause(decision *pb.Record) error {
	var by string
	paused, err := tx.One(`SELECT paused_by FROM pauses WHERE agent IN ('', $1) LIMIT 1`, []any{decision.GetAgent()}, &by)
	if !paused {
		return err
	}
	return &fault.Error{Code: codes.PermissionDenied, Temporary: true, Violations: []*pb.Violation{{
		Rule: "paused", Message: "writes are paused by " + by, Fix: "Stop, and tell the person you work for. Reads still work.",
	}}}
}

// Pause stops the writes of an agent, or with "" of all.
func (tx *Tx) Pause(agent, by string) error {
	_, err := tx.Exec(`INSERT INTO pauses VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, agent, by, tx.Now.UnixMicro())
	return err
}

// Resume lifts an agent's pause, or with "" every pause. If only is set, they must all be that person's.
func (tx *Tx) Resume(agent, only string) error {
	var other string
	found, err := tx.One(`SELECT paused_by FROM pauses WHERE $1 IN ('', agent) AND $2 NOT IN ('', paused_by) LIMIT 1`, []any{agent, only}, &other)
	if found {
		return fault.Refuse(&pb.Violation{Rule: "caller", Message: "the pause is by " + other + ", and binds other teams too", Fix: "Ask them, or an administrator."})
	}
	if err == nil {
		_, err = tx.Exec(`DELETE FROM pauses WHERE $1 IN ('', agent)`, agent)
	}
	return err
}

// Pauses lists what is paused.
func (s *Store) Pauses(ctx context.Context) (pauses []*pb.Paused, err error) {
	err = s.each(ctx, `SELECT agent, paused_by, at FROM pauses ORDER BY agent`, nil, func(rows *sql.Rows) error {
		var p pb.Paused
		var at int64
		err := rows.Scan(&p.Agent, &p.By, &at)
		p.Since = timestamp(at)
		pauses = append(pauses, &p)
		return err
	})
	return pauses, err
}
