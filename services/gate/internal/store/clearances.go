package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
)

// isClearance is the condition for a history item that is a clearance.
const isClearance = `kind IN ('branch', 'auto_merge', 'flow', 'invitation')`

// Clearance is a clearance in force. The subject of one of kind "flow" is a repository's key.
type Clearance struct {
	*pb.GrantedClearance
	// Source is the private repository of a clearance of kind "flow".
	Source RepoKey
	item   HistoryItem
}

// clearanceOf completes what is known of a grant, which for one from a store of format 2 is nothing.
func clearanceOf(item HistoryItem, until int64, granted *pb.GrantedClearance) Clearance {
	c := Clearance{GrantedClearance: granted, item: item}
	repo, subject, _ := strings.Cut(item.subject, " branch ")
	if item.kind == "flow" {
		subject, repo, _ = strings.Cut(item.subject, " to ")
		c.Source = RepoKey(subject)
	}
	c.Id = SHA256([]byte(item.caller + "\n" + item.kind + "\n" + item.subject))[:12]
	c.Clearance, c.ExpiresAt = &pb.Clearance{Kind: item.kind, Subject: subject}, timestamp(until)
	c.Repo, c.RepoUrl = cmp.Or(c.GetRepo(), repo), repo
	c.Caller = cmp.Or(c.GetCaller(), &pb.Caller{Id: item.caller})
	return c
}

// Explain makes a row of the audit log one about this clearance.
func (c Clearance) Explain(row *pb.Record, detail string) *pb.Record {
	row.OperationId, row.Repo = c.GetApprovalId(), c.GetRepo()
	row.Payload.RepoUrl, row.Payload.ApprovedBy = c.GetRepoUrl(), c.GetGrantedBy()
	row.Payload.Detail = fmt.Sprintf("%s: clearance %s for %s to %s", detail, c.GetId(), c.GetCaller().GetId(), c.GetClearance().Permits())
	if c.Source != "" {
		// This keeps the payload from people who cannot read that repository.
		row.Payload.Input = &pb.Input{History: &pb.History{PrivateReads: []*pb.PrivateRead{{Repo: string(c.Source)}}}}
	}
	return row
}

// recordClearances notes who granted the clearances that an approval has just started, and puts each in the audit log.
func (tx *Tx) recordClearances(approval string) error {
	for after := ""; ; {
		var item HistoryItem
		var lasting int64
		held := &pb.Approval{}
		found, err := tx.One(`SELECT p.caller, kind, subject, lasting, summary, decided_by FROM promised p JOIN approvals ON id = approval
			WHERE approval = $1 AND kind || subject > $2 AND `+isClearance+` ORDER BY kind || subject LIMIT 1`,
			[]any{approval, after}, &item.caller, &item.kind, &item.subject, &lasting, Column{held}, &held.DecidedBy)
		if !found {
			return err
		}
		granted := &pb.GrantedClearance{Caller: held.GetCaller(), Repo: held.GetRepo(), GrantedBy: held.GetDecidedBy(), ApprovalId: held.GetId()}
		if err := tx.recordClearance(item, tx.Now.Add(time.Duration(lasting)*time.Microsecond), granted, held.GetVia(), ""); err != nil {
			return err
		}
		after = item.kind + item.subject
	}
}

func (tx *Tx) recordClearance(item HistoryItem, end time.Time, granted *pb.GrantedClearance, via, how string) error {
	caller, until := granted.GetCaller(), end.UnixMicro()
	c := clearanceOf(item, until, granted)
	// If one that lasts longer is in force, it stays its granter's.
	_, err := tx.Exec(`INSERT INTO clearances SELECT caller, kind, subject, $4 FROM marks WHERE caller = $1 AND kind = $2 AND subject = $3 AND at = $5
		ON CONFLICT (caller, kind, subject) DO UPDATE SET granted = excluded.granted`, item.caller, item.kind, item.subject, Column{c.GrantedClearance}, until)
	if err != nil {
		return err
	}
	e, err := newEntry(c.Explain(&pb.Record{
		Time: timestamppb.New(tx.Now), Result: Allowed, Action: "start_clearance",
		Caller: caller.GetId(), Agent: caller.GetAgent(), Team: caller.GetTeam(), Via: via, Payload: &pb.Payload{},
	}, fmt.Sprintf("granted by %s%s for %.3gh", c.GetGrantedBy(), how, end.Sub(tx.Now).Hours())))
	tx.entries = append(tx.entries, e)
	return err
}

// EndClearance ends a clearance now.
func (tx *Tx) EndClearance(c Clearance) error {
	_, err := tx.Exec(`DELETE FROM marks WHERE caller = $1 AND kind = $2 AND subject = $3`, c.item.caller, c.item.kind, c.item.subject)
	return err
}

// Clearances lists those in force, the soonest to end first.
func (s *Store) Clearances(ctx context.Context) (all []Clearance, err error) {
	err = s.each(ctx, `SELECT caller, kind, subject, at, granted FROM marks LEFT JOIN clearances USING (caller, kind, subject)
		WHERE at > $1 AND `+isClearance+` ORDER BY at, kind, subject`, []any{s.now().UnixMicro()}, func(rows *sql.Rows) error {
		var item HistoryItem
		var until int64
		granted := &pb.GrantedClearance{}
		err := rows.Scan(&item.caller, &item.kind, &item.subject, &until, Column{granted})
		all = append(all, clearanceOf(item, until, granted))
		return err
	})
	return all, err
}
