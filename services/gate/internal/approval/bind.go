package approval

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/ops"
)

// Bind stops an approved write that is no longer what the person saw, or that is now held for another reason.
// One that goes on without a person must not be held at all.
func Bind(ctx context.Context, w *facts.World, write *ops.Write, holds []*pb.Violation) error {
	shown := w.Call.Approved.Approval
	seen := shown.GetHolds()
	if !w.Call.ByPerson() {
		seen = nil
	}
	if hold := firstUnseen(holds, seen); hold != nil {
		return stopped(fmt.Sprintf("it is now also held by %s (%s)", hold.GetRule(), hold.GetMessage()))
	}
	update, same := write.Plan.GetRefUpdate(), true
	// A write to a branch must not bring it back after someone has deleted it.
	revives := update != nil && update.GetOldCommit() == "" && shown.GetPlan().GetRefUpdate().GetOldCommit() != ""
	if w.Call.ByPerson() {
		same = proto.Equal(boundPart(write.Plan), boundPart(shown.GetPlan())) &&
			(!update.GetPushed() || len(names.Without(commitIDs(write.Plan), commitIDs(shown.GetPlan()))) == 0)
		if same && update == nil && write.Replaced != nil {
			text, _, err := diffOf(ctx, w, write)
			same = err == nil && text == shown.GetDiff()
		}
	}
	if revives || !same {
		return stopped("what it would change is no longer what was shown")
	}
	return nil
}

func commitIDs(plan *pb.Plan) []string {
	return names.Of(plan.GetRefUpdate().GetCommits(), (*pb.PlannedCommit).GetId)
}

func stopped(why string) error {
	return fault.Conflict("%s, so nothing was done; the agent can ask again", why)
}

// firstUnseen returns a hold that the approval does not cover, or nil. Wording never counts.
// A shown hold covers those of its rule with its key and among its paths. One that has
// neither key nor paths covers any one hold of its rule.
func firstUnseen(holds, shown []*pb.Violation) *pb.Violation {
	type identity struct{ rule, key, path string }
	seen, anonymous := map[identity]bool{}, map[string]int{}
	identities := func(v *pb.Violation) (all []identity) {
		for _, path := range v.GetSubjects().GetPaths() {
			all = append(all, identity{v.GetRule(), v.GetKey(), path})
		}
		if all == nil && v.GetKey() != "" {
			all = []identity{{rule: v.GetRule(), key: v.GetKey()}}
		}
		return all
	}
	for _, hold := range shown {
		ids := identities(hold)
		if ids == nil {
			anonymous[hold.GetRule()]++
		}
		for _, id := range ids {
			seen[id] = true
		}
	}
	for _, hold := range holds {
		ids := identities(hold)
		if ids != nil && !slices.ContainsFunc(ids, func(id identity) bool { return !seen[id] }) {
			continue
		}
		if anonymous[hold.GetRule()] == 0 {
			return hold
		}
		anonymous[hold.GetRule()]--
	}
	return nil
}

// boundPart is the part of a plan that an approval binds. A commit that the gate
// builds is bound by its message and each file's old and new content, not by the
// head that it lands on, so others' work on other files does not void it.
// A push is bound by its commit ids. Some may have reached the forge meanwhile, with the branch that it is stacked on.
func boundPart(plan *pb.Plan) *pb.Plan {
	update := plan.GetRefUpdate()
	if update == nil || !update.GetPushed() && len(update.GetCommits()) == 0 {
		return plan
	}
	update = proto.CloneOf(update)
	if update.GetPushed() {
		update.Commits = nil
	} else {
		update.OldCommit, update.NewCommit = "", ""
	}
	for _, commit := range update.GetCommits() {
		commit.Id = ""
		commit.Author, _, _ = strings.Cut(commit.GetAuthor(), " <") // The address is the account's, not the caller's choice.
	}
	return &pb.Plan{Change: &pb.Plan_RefUpdate{RefUpdate: update}}
}
