package store

import (
	"context"
	"database/sql"
	"slices"
)

// Part is what a caller had to do with a commit. Of several, the greatest counts.
type Part int

const (
	// NoPart is that in a commit which the caller did not send.
	NoPart Part = iota
	// Wrote is that in the caller's own work.
	Wrote
	// Copied is that in its rewritten copy of another's commit, which stays the other's.
	Copied
	// Carried is Copied with a person's approval. The caller may move the commit again, but not change or drop it.
	Carried
)

var partKinds = []string{Wrote: "commit", Copied: "copied", Carried: "carried"}

// In says that a caller had that part in a commit.
func (p Part) In(caller string, repo RepoKey, id string) HistoryItem {
	return HistoryItem{caller, partKinds[p], string(repo) + " " + id}
}

// PartIn returns a caller's part in a commit.
func (s *Store) PartIn(ctx context.Context, caller string, repo RepoKey, id string) (part Part, err error) {
	err = s.each(ctx, `SELECT kind FROM marks WHERE caller = $1 AND kind IN ('commit', 'copied', 'carried') AND subject = $2`,
		[]any{caller, Wrote.In(caller, repo, id).subject}, func(rows *sql.Rows) error {
			var kind string
			err := rows.Scan(&kind)
			part = max(part, Part(slices.Index(partKinds, kind)))
			return err
		})
	return part, err
}
