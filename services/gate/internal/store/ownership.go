package store

import "context"

// Owner is the caller that made a thing through the gate.
type Owner struct {
	Caller string
	// Head is where the caller last left a branch, or the versions of the texts with which it made anything else.
	Head string
	// Sole is set while each of the caller's writes to the branch began where its last one ended.
	Sole bool
	// CommitsKnown is false for a branch from a store of format 2, which did not keep who wrote each commit.
	CommitsKnown bool
}

// Owner returns the zero Owner for a thing that the gate did not make.
func (s *Store) Owner(ctx context.Context, thing Thing) (o Owner, err error) {
	_, err = s.one(ctx, `SELECT caller, head, sole, commits_known FROM owned WHERE thing = $1`, []any{thing}, &o.Caller, &o.Head, &o.Sole, &o.CommitsKnown)
	return o, err
}

// Made is what a write did to a thing that can be owned. The zero Made is a write that owns nothing.
type Made struct {
	Thing Thing
	// From and To are the Head before and after. From is empty for anything new, and To for a deleted branch.
	From, To string
}

func (m Made) deletes() bool { return m.From != "" && m.To == "" }

func (tx *Tx) own(w *Write, made Made) (err error) {
	caller := w.Decision.GetCaller()
	switch {
	case made.Thing == "":
	case made.From == "":
		_, err = tx.Exec(`INSERT INTO owned VALUES ($1, $2, $3, TRUE, TRUE)
			ON CONFLICT (thing) DO UPDATE SET caller = $2, head = $3, sole = TRUE, commits_known = TRUE`, made.Thing, caller, made.To)
	case made.deletes():
		_, err = tx.Exec(`DELETE FROM owned WHERE thing = $1`, made.Thing)
	case w.Decision.GetPayload().GetInput().GetBranch().GetOwn():
		// A write to someone else's branch, which a person approved, does not make it the caller's.
		_, err = tx.Exec(`UPDATE owned SET sole = sole AND head = $3, head = $4 WHERE thing = $1 AND caller = $2`, made.Thing, caller, made.From, made.To)
	}
	return err
}
