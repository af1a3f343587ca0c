package store

import (
	"context"
	"database/sql"
	"time"

	pb "forgegate/proto/forgegate/v1"
)

// HistoryItem is something that a caller has read, or may do for now. It is stored with a
// time: when it was read, or when the clearance ends.
type HistoryItem struct{ caller, kind, subject string }

// Taint says that a caller has read a repository that is not known to be public.
func Taint(caller string, repo RepoKey) HistoryItem {
	return HistoryItem{caller, "private", string(repo)}
}

// IssueRead says that a caller has read an issue.
func IssueRead(caller string, issue Thing) HistoryItem {
	return HistoryItem{caller, "issue", string(issue)}
}

// BranchClearance lets a caller write to a branch that is not its own.
func BranchClearance(caller string, branch Thing) HistoryItem {
	return HistoryItem{caller, "branch", string(branch)}
}

// AutoMergeClearance lets a caller write to a branch whose pull request will merge by itself.
func AutoMergeClearance(caller string, branch Thing) HistoryItem {
	return HistoryItem{caller, "auto_merge", string(branch)}
}

// FlowClearance lets a caller write to one repository despite the taint of another.
func FlowClearance(caller string, from, to RepoKey) HistoryItem {
	return HistoryItem{caller, "flow", string(from + " to " + to)}
}

// TextSeen says that a caller has written or read a version of a title or a body.
func TextSeen(caller string, repo RepoKey, version string) HistoryItem {
	return HistoryItem{caller, "text", string(repo) + " " + version}
}

// TextReplaced says that a caller has overwritten a version of a thing's title or body.
func TextReplaced(caller string, thing Thing, version string) HistoryItem {
	return HistoryItem{caller, "replaced", string(thing) + " " + version}
}

// forgetReplaced takes back the TextReplaced items of a write, which has replaced nothing after all.
func (tx *Tx) forgetReplaced(w *Write) error {
	ofSubject := TextReplaced(w.Decision.GetCaller(), w.Subject, "")
	_, err := tx.Exec(`DELETE FROM marks WHERE caller = $1 AND kind = $2 AND substr(subject, 1, length(CAST($3 AS TEXT))) = $3 AND at >= $4`,
		ofSubject.caller, ofSubject.kind, ofSubject.subject, w.Decision.GetTime().AsTime().UnixMicro())
	return err
}

// ClosedOthers says that a caller has closed an issue that it did not make.
func ClosedOthers(caller string, issue Thing) HistoryItem {
	return HistoryItem{caller, "closed", string(issue)}
}

// Settled says that a person has approved a file's content for a branch. The hash is of all three, and serves every caller.
func Settled(hash string) HistoryItem { return HistoryItem{"", "settled", hash} }

// ClosedLately counts the issues of others that a caller has closed in the last hour.
func (s *Store) ClosedLately(ctx context.Context, caller string) (count int, err error) {
	err = s.Read(ctx, func(r Reader) error {
		count, err = r.closedLately(caller, s.now())
		return err
	})
	return count, err
}

func (r Reader) closedLately(caller string, now time.Time) (count int, err error) {
	_, err = r.One(`SELECT count(*) FROM marks WHERE caller = $1 AND kind = 'closed' AND at > $2`, []any{caller, now.Add(-time.Hour).UnixMicro()}, &count)
	return count, err
}

// Remember stores an item, or moves its time forward.
func (tx *Tx) Remember(item HistoryItem, at time.Time) error {
	_, err := tx.Exec(`INSERT INTO marks VALUES ($1, $2, $3, $4) ON CONFLICT (caller, kind, subject) DO UPDATE SET at = $4 WHERE marks.at < $4`,
		item.caller, item.kind, item.subject, at.UnixMicro())
	return err
}

// Promise makes an item part of an approval. It is stored when the write has landed, with a time that much later.
func (tx *Tx) Promise(approval string, item HistoryItem, lasting time.Duration) error {
	_, err := tx.Exec(`INSERT INTO promised VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`, approval, item.caller, item.kind, item.subject, lasting.Microseconds())
	return err
}

func (tx *Tx) keepPromises(approval string) error {
	_, err := tx.Exec(`INSERT INTO marks SELECT caller, kind, subject, lasting + $2 FROM promised WHERE approval = $1 AND kind <> 'change'
		ON CONFLICT (caller, kind, subject) DO UPDATE SET at = excluded.at WHERE marks.at < excluded.at`, approval, tx.Now.UnixMicro())
	if err != nil {
		return err
	}
	return tx.recordClearances(approval)
}

// Recall returns an item's time, which is zero if it is not stored.
func (s *Store) Recall(ctx context.Context, item HistoryItem) (time.Time, error) {
	var at int64
	found, err := s.one(ctx, `SELECT at FROM marks WHERE caller = $1 AND kind = $2 AND subject = $3`, []any{item.caller, item.kind, item.subject}, &at)
	if !found {
		return time.Time{}, err
	}
	return time.UnixMicro(at), nil
}

// Taints lists the private repositories that a caller has read, by their keys, as seen from the one that it now writes to.
func (s *Store) Taints(ctx context.Context, caller string, to RepoKey) (reads []*pb.PrivateRead, err error) {
	err = s.each(ctx, `SELECT r.subject, r.at, coalesce(c.at, 0), (SELECT coalesce(max(last_taint), 0) FROM converted_forges) FROM marks r
		LEFT JOIN marks c ON c.caller = r.caller AND c.kind = 'flow' AND c.subject = r.subject || $2
		WHERE r.caller = $1 AND r.kind = 'private' ORDER BY r.subject`, []any{caller, FlowClearance(caller, "", to).subject}, func(rows *sql.Rows) error {
		var repo string
		var at, clearedUntil, lastConverted int64
		err := rows.Scan(&repo, &at, &clearedUntil, &lastConverted)
		// A converted taint may be that of a namesake on another gate's forge.
		same := repo == string(to) && at > lastConverted
		reads = append(reads, &pb.PrivateRead{Repo: repo, At: timestamp(at), SameRepo: same, Cleared: clearedUntil > s.now().UnixMicro()})
		return err
	})
	return reads, err
}
