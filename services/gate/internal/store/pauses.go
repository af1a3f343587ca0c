package store

import (
	"context"
	"database/sql"
	"path"
	"slices"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

// Pause is a pause and the caller id of the person who made it.
type Pause struct {
	*pb.Paused
	Owner string
}

// checkPause refuses a write by a caller whose agent or token is paused.
func (tx *Tx) checkPause(decision *pb.Record) error {
	var by string
	paused, err := tx.One(`SELECT paused_by FROM pauses WHERE agent IN ('', $1, $2) LIMIT 1`, []any{decision.GetAgent(), tokenName(decision.GetCaller())}, &by)
	if !paused {
		return err
	}
	return &fault.Error{Code: codes.PermissionDenied, Temporary: true, Violations: []*pb.Violation{{
		Rule: "paused", Message: "writes are paused by " + by, Fix: "Stop, and tell the person you work for. Reads still work.",
	}}}
}

// Pause stops the writes of the agent and the token with that name, or with "" of all.
func (tx *Tx) Pause(name string, by *pb.Caller) error {
	_, err := tx.Exec(`INSERT INTO pauses VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, name, by.GetName(), tx.Now.UnixMicro(), by.GetId())
	return err
}

// Resume lifts one owner's pause of a name, or with no owner everyone's.
func (tx *Tx) Resume(name, owner string) error {
	_, err := tx.Exec(`DELETE FROM pauses WHERE agent = $1 AND $2 IN ('', paused_by_id)`, name, owner)
	return err
}

// Pauses lists what is paused.
func (s *Store) Pauses(ctx context.Context) (pauses []Pause, err error) {
	err = s.each(ctx, `SELECT agent, paused_by, at, paused_by_id FROM pauses ORDER BY agent, at`, nil, func(rows *sql.Rows) error {
		p := Pause{Paused: &pb.Paused{}}
		var at int64
		err := rows.Scan(&p.Agent, &p.By, &at, &p.Owner)
		p.Since = timestamp(at)
		pauses = append(pauses, p)
		return err
	})
	return pauses, err
}

// AddLocalAgent makes known an agent that has no stored token, so that it can be paused by name.
func (tx *Tx) AddLocalAgent(agent string) error {
	_, err := tx.Exec(`INSERT INTO local_agents VALUES ($1) ON CONFLICT DO NOTHING`, agent)
	return err
}

// PausableNames lists, in order, the tokens that are not revoked, and the agents of those, of connections and of gates in process.
func (s *Store) PausableNames(ctx context.Context) (all []string, err error) {
	// The id of each such caller ends with its agent.
	err = s.each(ctx, `SELECT caller_id FROM tokens WHERE purpose = 'named' AND NOT revoked
		UNION SELECT caller_id FROM connections UNION SELECT agent FROM local_agents`, nil, func(rows *sql.Rows) error {
		var id string
		err := rows.Scan(&id)
		all = append(all, path.Base(id))
		if name := tokenName(id); name != "" {
			all = append(all, name)
		}
		return err
	})
	slices.Sort(all)
	return slices.Compact(all), err
}
