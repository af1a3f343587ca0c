package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
)

const decisionCounts = `coalesce(sum(records) FILTER (WHERE result = 'allowed'), 0),
	coalesce(sum(records) FILTER (WHERE result = 'held'), 0), coalesce(sum(records) FILTER (WHERE result = 'refused'), 0)`

// Activity counts the decisions by hour and by rule.
func (s *Store) Activity(ctx context.Context, f Filter) (*pb.GetActivityResponse, error) {
	where, err := s.visibleActivity(ctx, f)
	if err != nil {
		return nil, err
	}
	activity, hours, rules := &pb.GetActivityResponse{}, where.and("rule = ?", f.GetRule()), where.and("rule > ?", "")
	err = s.each(ctx, `SELECT hour, `+decisionCounts+` FROM activity WHERE `+hours.sql+` GROUP BY hour ORDER BY hour`, hours.args, func(rows *sql.Rows) error {
		var start int64
		hour := &pb.ActivityHour{}
		err := rows.Scan(&start, &hour.Allowed, &hour.Held, &hour.Refused)
		hour.Start, activity.Hours = timestamp(start), append(activity.Hours, hour)
		return err
	})
	if err != nil {
		return nil, err
	}
	if f.GetRule() != "" {
		rules = hours
	}
	err = s.each(ctx, `SELECT rule, `+decisionCounts+` FROM activity WHERE `+rules.sql+` GROUP BY rule`, rules.args, func(rows *sql.Rows) error {
		rule := &pb.RuleCount{}
		activity.Rules = append(activity.Rules, rule)
		return rows.Scan(&rule.Rule, new(int32), &rule.Held, &rule.Refused)
	})
	slices.SortFunc(activity.Rules, func(a, b *pb.RuleCount) int {
		return cmp.Or(cmp.Compare(b.GetRefused(), a.GetRefused()), cmp.Compare(b.GetHeld(), a.GetHeld()), cmp.Compare(a.GetRule(), b.GetRule()))
	})
	return activity, err
}

// visibleActivity is the filter on the activity table, less the repositories that it hides.
func (s *Store) visibleActivity(ctx context.Context, f Filter) (clause, error) {
	where := f.clause().and("hour > ?", f.sinceHour())
	if f.Visible == nil {
		return where, nil
	}
	var repos []string
	all := where.and("rule = ?", "")
	err := s.each(ctx, `SELECT DISTINCT repo FROM activity WHERE `+all.sql, all.args, func(rows *sql.Rows) error {
		repos = append(repos, "")
		return rows.Scan(&repos[len(repos)-1])
	})
	shown := slices.DeleteFunc(repos, func(repo string) bool { return !f.Visible(repo) })
	// Neither database has the other's way to pass a list, and both have replace.
	return where.and(`replace(?, '<' || repo || '>', '') <> ?`, "<"+strings.Join(shown, "><")+">"), err
}
