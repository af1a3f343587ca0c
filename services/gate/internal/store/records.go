package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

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

// Records visits the records before a seq, newest first, until visit returns false. It reads
// only the stretches in which the activity table counts a match.
func (s *Store) Records(ctx context.Context, f Filter, before int64, visit func(*pb.Record) bool) error {
	where := f.clause().and("at >= ?", f.since())
	if f.GetRule() != "" {
		where = where.and(`replace(' ' || rules || ' ', ?, '') <> ' ' || rules || ' '`, " "+f.GetRule()+" ")
	}
	const page = 64
	for before > 1 {
		// The arithmetic keeps the planner on the primary key, which has the order that is wanted.
		next := f.clause().and("hour + 0 > ?", f.sinceHour()).and("rule || '' = ?", f.GetRule()).and("stretch <= ?", (before-1)/stretch)
		var at int64
		if ok, err := s.one(ctx, `SELECT stretch FROM activity WHERE `+next.sql+` ORDER BY stretch DESC LIMIT 1`, next.args, &at); !ok {
			return err
		}
		part := where.and("seq >= ?", at*stretch).and("seq < ?", min(before, (at+1)*stretch))
		entries, err := s.entries(ctx, outcomeColumn, fmt.Sprintf("%s ORDER BY seq DESC LIMIT %d", part.sql, page), part.args...)
		if err != nil {
			return err
		}
		if before = at * stretch; len(entries) == page {
			before = entries[page-1].seq
		}
		for _, e := range entries {
			record, err := s.record(ctx, e)
			if err != nil || f.ShowsRow(record) && !visit(record) {
				return err
			}
		}
	}
	return nil
}

// Operation returns the rows of one operation, named by its id or by a row's seq. Each payload takes at most half of the room that is left.
func (s *Store) Operation(ctx context.Context, id string) (records []*pb.Record, err error) {
	const ofOperation = `operation = $1 AND operation <> '' ORDER BY seq`
	var entries []*entry
	if seq, notNumber := strconv.ParseInt(id, 10, 64); notNumber != nil {
		entries, err = s.entries(ctx, outcomeColumn, ofOperation, id)
	} else if entries, err = s.entries(ctx, outcomeColumn, `seq = $1`, seq); err == nil && len(entries) > 0 && entries[0].operation != "" {
		entries, err = s.entries(ctx, outcomeColumn, ofOperation, entries[0].operation)
	}
	if err != nil {
		return nil, err
	}
	room := 2 * MaxPayloadBytes
	for _, e := range entries {
		record, err := s.record(ctx, e)
		if err != nil {
			return nil, err
		}
		record.Payload = Shorten(record.GetPayload(), room/2)
		records, room = append(records, record), room-proto.Size(record)
	}
	return records, nil
}
