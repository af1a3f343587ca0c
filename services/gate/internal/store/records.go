package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "forgegate/proto/forgegate/v1"
)

// The results of a record: three decisions, and three outcomes of an allowed write.
const (
	Allowed = "allowed"
	Held    = "held"
	Refused = "refused"
	Done    = "done"
	Failed  = "failed"
	Unknown = "unknown"
)

// Filter narrows the audit log.
type Filter struct {
	*pb.RecordFilter
	// Team, if set, hides the records of other teams.
	Team string
	// Visible, if set, hides the records of repositories, by name or address, for which it is false.
	Visible func(repo string) bool
}

// Shows reports whether the records of a repository may be seen.
func (f Filter) Shows(repo string) bool { return f.Visible == nil || f.Visible(repo) }

// ShowsRow reports whether a row may be seen. Its repository's address counts too, since
// another gate on this store may give the same name to a repository on another forge.
func (f Filter) ShowsRow(r *pb.Record) bool {
	return (f.Team == "" || r.GetTeam() == f.Team) && f.Shows(r.GetRepo()) && f.Shows(r.GetPayload().GetRepoUrl())
}

// clause is a WHERE clause with its arguments.
type clause struct {
	sql  string
	args []any
}

// and adds a condition, in which ? stands for arg.
func (c clause) and(condition string, arg any) clause {
	args := append(slices.Clone(c.args), arg)
	return clause{c.sql + " AND " + strings.ReplaceAll(condition, "?", "$"+strconv.Itoa(len(args))), args}
}

// clause has the conditions that read the same on records and on activity.
func (f Filter) clause() clause {
	c := clause{sql: `result IN ('allowed', 'held', 'refused')`}
	if f.GetResult() != "" {
		c.sql = `TRUE`
	}
	for _, term := range [][2]string{{"result", f.GetResult()}, {"agent", f.GetAgent()}, {"repo", f.GetRepo()}, {"team", f.Team}} {
		if term[1] != "" {
			c = c.and(term[0]+" = ?", term[1])
		}
	}
	return c
}

func (f Filter) since() int64 { return f.GetSince().AsTime().UnixMicro() }

// sinceHour is the bound on the activity table's hours.
func (f Filter) sinceHour() int64 { return f.since() - time.Hour.Microseconds() }

const outcomeColumn = `CASE WHEN result = 'allowed' AND operation <> '' THEN coalesce((
	SELECT o.result FROM records o WHERE o.operation = records.operation AND o.operation <> '' AND o.seq > records.seq
	AND o.result IN ('done', 'failed', 'unknown') ORDER BY o.result = 'unknown', o.seq LIMIT 1), '') ELSE '' END`

// Records returns up to limit records before a seq, newest first. It reads only the
// stretches in which the activity table counts a match.
func (s *Store) Records(ctx context.Context, f Filter, before int64, limit int) ([]*pb.Record, error) {
	where := f.clause().and("at >= ?", f.since())
	if f.GetRule() != "" {
		where = where.and(`replace(' ' || rules || ' ', ?, '') <> ' ' || rules || ' '`, " "+f.GetRule()+" ")
	}
	var found []*pb.Record
	for before > 1 && len(found) < limit {
		// The arithmetic keeps the planner on the primary key, which has the order that is wanted.
		next := f.clause().and("hour + 0 > ?", f.sinceHour()).and("rule || '' = ?", f.GetRule()).and("stretch <= ?", (before-1)/stretch)
		var at int64
		if ok, err := s.one(ctx, `SELECT stretch FROM activity WHERE `+next.sql+` ORDER BY stretch DESC LIMIT 1`, next.args, &at); !ok {
			return found, err
		}
		part := where.and("seq >= ?", at*stretch).and("seq < ?", min(before, (at+1)*stretch))
		records, err := s.records(ctx, fmt.Sprintf("%s ORDER BY seq DESC LIMIT $%d", part.sql, len(part.args)+1), append(part.args, limit)...)
		if err != nil {
			return nil, err
		}
		if before = at * stretch; len(records) == limit {
			before = records[limit-1].GetSeq()
		}
		found = append(found, slices.DeleteFunc(records, func(r *pb.Record) bool { return !f.ShowsRow(r) })...)
	}
	return found[:min(limit, len(found))], nil
}

// Operation returns the rows of one operation, named by its id or by a row's seq.
func (s *Store) Operation(ctx context.Context, id string) ([]*pb.Record, error) {
	if seq, err := strconv.ParseInt(id, 10, 64); err == nil {
		records, err := s.records(ctx, `seq = $1`, seq)
		if err != nil || len(records) == 0 || records[0].GetOperationId() == "" {
			return records, err
		}
		id = records[0].GetOperationId()
	}
	return s.records(ctx, `operation = $1 AND operation <> '' ORDER BY seq`, id)
}

func (s *Store) records(ctx context.Context, where string, args ...any) ([]*pb.Record, error) {
	var records []*pb.Record
	err := s.each(ctx, `SELECT `+entryColumns+`, `+outcomeColumn+` FROM records WHERE `+where, args, func(rows *sql.Rows) error {
		var outcome string
		e, err := scanEntry(rows, &outcome)
		if err != nil {
			return err
		}
		record, err := e.record()
		if err != nil {
			return err
		}
		record.Outcome = outcome
		records = append(records, record)
		return nil
	})
	return records, err
}
