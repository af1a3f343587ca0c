package audit

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/store"
)

const (
	// FlushEvery is how often the counts of repeats should be recorded.
	FlushEvery = 5 * time.Second
	// maxGroups bounds one caller's counts between two flushes. Further calls are counted by their result alone.
	maxGroups = 12
	// lineBytes is what a line of the gate's own log takes, besides its own attributes.
	lineBytes = 300
)

// A group is calls of one caller that one row counts.
type group struct {
	result, action, rules, repo, repoURL, agent, team, via string
	dryRun                                                 bool
}

// tally is what one caller has done past its rate since the last flush.
type tally struct {
	rows map[group]*pb.Record
	// lines counts what was left out of the gate's own log.
	lines int
}

// repeats has the tallies, by caller.
type repeats struct {
	mu      sync.Mutex
	tallies map[string]*tally
}

func (r *repeats) change(caller string, change func(*tally)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tallies[caller] == nil {
		r.tallies[caller] = &tally{rows: map[group]*pb.Record{}}
	}
	change(r.tallies[caller])
}

// count adds the calls of a row to its group. If that takes a new row, it returns what that costs.
func (r *repeats) count(row *pb.Record) (bytes int) {
	g := group{
		row.GetResult(), row.GetAction(), strings.Join(row.GetRules(), " "), row.GetRepo(), row.GetPayload().GetRepoUrl(),
		row.GetAgent(), row.GetTeam(), row.GetVia(), row.GetPayload().GetDryRun(),
	}
	r.change(row.GetCaller(), func(t *tally) {
		if t.rows[g] == nil && len(t.rows) >= maxGroups {
			g = group{result: g.result, action: "other"}
		}
		if t.rows[g] == nil {
			t.rows[g] = &pb.Record{
				Time: row.GetTime(), Result: g.result, Action: g.action, Caller: row.GetCaller(), Agent: row.GetAgent(), Team: row.GetTeam(),
				Via: g.via, Repo: g.repo, Rules: strings.Fields(g.rules), Payload: &pb.Payload{RepoUrl: g.repoURL, DryRun: g.dryRun},
			}
			bytes = rowBytes(t.rows[g])
		}
		t.rows[g].Payload.Repeats += max(row.GetPayload().GetRepeats(), 1)
	})
	return bytes
}

func (r *repeats) takeAll() map[string]*tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := r.tallies
	r.tallies = map[string]*tally{}
	return all
}

// rowBytes estimates what a row takes in the store, with its hashes and its share of the activity table and that table's index.
func rowBytes(row *pb.Record) int {
	return proto.Size(row) + 100 + (1+len(row.GetRules()))*(50+2*(len(row.GetRepo())+len(row.GetAgent())+len(row.GetTeam())))
}

// admit reports whether the caller's rate has room for a row that costs no budget, and for further
// bytes. If not, it counts the call. It shortens the row so that it leaves room for the next.
func (l *Log) admit(w *facts.World, k kind, row *pb.Record, further int) bool {
	if proto.Size(row.GetPayload()) > store.MinPayloadBytes {
		row.Payload = store.Shorten(row.GetPayload(), l.rates.room(w, k)/2)
	}
	if l.rates.take(w, k, rowBytes(row)+further) {
		return true
	}
	l.rates.force(w, k, l.repeats.count(row))
	return false
}

// Note records a call that changed nothing, such as a read or a dry run, off the request path. It fails while the store does.
func (l *Log) Note(ctx context.Context, w *facts.World, row *pb.Record) error {
	return l.note(ctx, w, row.GetResult() == store.Refused, row)
}

// NoteFailure is Note for an allowed read that failed. The error must be fit for the caller.
func (l *Log) NoteFailure(ctx context.Context, w *facts.World, row *pb.Record, failure error) {
	row.Payload.Detail = failure.Error()
	_ = l.note(ctx, w, true, row) // The call fails either way.
}

func (l *Log) note(ctx context.Context, w *facts.World, failed bool, row *pb.Record) error {
	k := reads
	if failed {
		k = refusals
	}
	if l.admit(w, k, row, 0) {
		return l.Store.Note(ctx, row)
	}
	return l.Store.Check(ctx)
}

// Failure writes an error that a caller can repeat at will to the gate's own log, within the caller's rate.
func (l *Log) Failure(ctx context.Context, w *facts.World, message, cause string) {
	const maxCauseBytes = 8 << 10 // A panic comes with its stack.
	cause = fault.Elide(cause, maxCauseBytes)
	if l.rates.take(w, refusals, lineBytes+len(strconv.Quote(cause))) {
		l.Line(ctx, w, slog.LevelError, message, slog.String("error", cause))
		return
	}
	l.repeats.change(w.Call.Caller.GetId(), func(t *tally) { t.lines++ })
}

// Flush records the counts of the calls that were past their callers' rates. If the store fails, they wait for the next flush.
func (l *Log) Flush(ctx context.Context) error {
	l.rates.forgetIdle(l.Now())
	var rows []*pb.Record
	for caller, t := range l.repeats.takeAll() {
		var calls int64
		for _, row := range t.rows {
			row.Payload.Detail = fmt.Sprintf("%d of these calls, counted and not recorded one by one", row.GetPayload().GetRepeats())
			calls += row.GetPayload().GetRepeats()
		}
		rows = slices.AppendSeq(rows, maps.Values(t.rows))
		l.Logger.WarnContext(ctx, "a caller is past its rate, so its calls and errors are only counted", "caller", caller, "calls", calls, "errors", t.lines)
	}
	if len(rows) == 0 {
		return nil
	}
	err := l.Store.Append(context.WithoutCancel(ctx), rows...)
	if err != nil {
		for _, row := range rows {
			l.repeats.count(row)
		}
	}
	return err
}
