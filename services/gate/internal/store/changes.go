package store

import (
	"context"
	"database/sql"
	"fmt"
)

// ApprovedChange is a change to a file that a rule held and a person approved. It counts until the hold would have expired.
type ApprovedChange struct {
	// From and To are hashes of the path with its content.
	From, To string
	// Last is set if the approved write leaves the file so.
	Last bool
	Rule string
	// Landed is set once the approved write has. It is not stored.
	Landed bool
}

// Item returns the change for Promise. It stays with its approval, and never joins the caller's history.
func (c ApprovedChange) Item() HistoryItem {
	return HistoryItem{"", "change", fmt.Sprintf("%s %s %t %q", c.From, c.To, c.Last, c.Rule)}
}

// ApprovedChanges returns those of a caller's to a branch. It leaves out those of one approval.
func (s *Store) ApprovedChanges(ctx context.Context, caller string, branch Thing, except string) (all []ApprovedChange, err error) {
	err = s.each(ctx, `SELECT DISTINCT subject, state = 'done' FROM approvals a JOIN promised ON approval = id WHERE a.caller = $1 AND branch = $2
		AND expires_at > $3 AND state <> 'rejected' AND id <> $4 AND kind = 'change'`,
		[]any{caller, branch, s.now().UnixMicro(), except}, func(rows *sql.Rows) error {
			var subject string
			var c ApprovedChange
			if err := rows.Scan(&subject, &c.Landed); err != nil {
				return err
			}
			_, err := fmt.Sscanf(subject, "%s %s %t %q", &c.From, &c.To, &c.Last, &c.Rule)
			all = append(all, c)
			return err
		})
	return all, err
}
