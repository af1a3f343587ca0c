package policy

import (
	"cmp"
	"context"
	"iter"
	"runtime"
	"slices"
	"sync"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

// Replay is what a policy makes of recorded decisions.
type Replay struct {
	// Judged counts the decisions that were judged again, and Skipped those that cannot be.
	Judged  int      `json:"judged"`
	Skipped int      `json:"skipped"`
	Changes []Change `json:"changes"`
}

// Change is a recorded decision that would now go another way.
type Change struct {
	Seq    int64  `json:"seq"`
	Action string `json:"action"`
	Agent  string `json:"agent"`
	Repo   string `json:"repo"`
	// Was and Now are "allowed", "held" or "refused".
	Was string `json:"was"`
	Now string `json:"now"`
	// Violations are what refuses or holds it now, in brief.
	Violations []*pb.Violation `json:"violations,omitempty"`
}

// Replay judges recorded decisions again. progress, if not nil, is told how many records have been read.
func (p *Policy) Replay(ctx context.Context, records iter.Seq2[*pb.Record, error], progress func(read int)) (*Replay, error) {
	replay, read := &Replay{Changes: []Change{}}, 0
	queue := make(chan *pb.Record, runtime.GOMAXPROCS(0))
	var workers sync.WaitGroup
	var changes sync.Mutex
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for record := range queue {
				if change := p.rejudge(ctx, record); change != nil {
					changes.Lock()
					replay.Changes = append(replay.Changes, *change)
					changes.Unlock()
				}
			}
		})
	}
	var failure error
	for record, err := range records {
		if failure = cmp.Or(err, ctx.Err()); failure != nil {
			break
		}
		if read++; progress != nil {
			progress(read)
		}
		switch {
		case !slices.Contains([]string{"allowed", "held", "refused"}, record.GetResult()):
		case replayable(record):
			replay.Judged++
			queue <- record
		default:
			replay.Skipped++
		}
	}
	close(queue)
	workers.Wait()
	if err := cmp.Or(failure, ctx.Err()); err != nil {
		return nil, err
	}
	slices.SortFunc(replay.Changes, func(a, b Change) int { return cmp.Compare(a.Seq, b.Seq) })
	return replay, nil
}

// rejudge returns nil for a decision that stands.
func (p *Policy) rejudge(ctx context.Context, record *pb.Record) *Change {
	input, was := withMode(record.GetPayload().GetInput()), record.GetResult()
	now, violations, err := p.For(input.GetCaller(), input.GetRepo()).result(ctx, input)
	if err != nil {
		now, violations = "refused", []*pb.Violation{{Rule: "policy", Message: err.Error()}}
	}
	// An allowed write has holds if it was approved, or changed nothing.
	stillHeld := was == "allowed" && now == "held" && len(record.GetPayload().GetVerdict().GetHold()) > 0
	// A pull request that waited for its branch has none.
	onlyWaited := was == "held" && now == "allowed" && len(record.GetRules()) == 0
	if now == was || stillHeld || onlyWaited {
		return nil
	}
	return &Change{record.GetSeq(), record.GetAction(), record.GetAgent(), record.GetRepo(), was, now, fault.Brief(violations)}
}

// replayable reports whether the policy made the decision, with all facts before it.
func replayable(record *pb.Record) bool {
	input := record.GetPayload().GetInput()
	refusedBy := func(rules ...string) bool {
		return record.GetResult() == "refused" && slices.ContainsFunc(record.GetRules(), func(rule string) bool { return slices.Contains(rules, rule) })
	}
	_, isOperation := writes()[input.GetAction()]
	// These names are the gate's own. The first three refuse a write before its facts are looked up.
	early := input.GetWrite() && refusedBy("repos", "tools", "read_only")
	return isOperation && !record.GetPayload().GetInputShortened() && !early && !refusedBy("budget", "paused", "request", "unavailable")
}

// result returns how an input is decided, with what refuses or holds it.
func (r *Rules) result(ctx context.Context, input *pb.Input) (string, []*pb.Violation, error) {
	var amendment Amendment
	verdict, err := r.Decide(ctx, input)
	if err == nil && input.GetWrite() {
		amendment, err = r.Amend(ctx, input)
	}
	switch deny := slices.Concat(r.admit(input), amendment.Deny, verdict.GetDeny()); {
	case err != nil:
		return "", nil, err
	case len(deny) > 0:
		return "refused", deny, nil
	case len(verdict.GetHold()) > 0 && !input.GetWrite():
		return "refused", verdict.GetHold(), nil
	case len(verdict.GetHold()) > 0:
		return "held", verdict.GetHold(), nil
	}
	return "allowed", nil, nil
}
