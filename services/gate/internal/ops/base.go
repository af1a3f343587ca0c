package ops

import (
	"cmp"
	"context"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/footer"
	"forgegate/services/gate/internal/names"
)

// planBase looks at what another base makes of a pull request. The rest of the edit must be planned.
func (w *Write) planBase(ctx context.Context, world *facts.World, pull *pb.PullRequest, edit *pb.IssueEdit) error {
	head, base := pull.GetHead(), edit.GetBase()
	branch, view, err := world.Branch(ctx, head)
	switch {
	case err != nil:
		return err
	case pull.GetState() != "open":
		return fault.Conflict("#%d is %s, and only an open pull request can get another base", pull.GetNumber(), pull.GetState())
	case view.Head(base) == "":
		return world.BlameHolds(ctx, base, noBranch(world, base))
	case head == base:
		return fault.Invalid("%q is the head of #%d, and cannot be its base too", base, pull.GetNumber())
	}
	if twin, err := openBetween(ctx, world, head, base); err != nil || twin != nil {
		return cmp.Or(err, fault.Conflict("#%d is open from %s to %s already", twin.GetNumber(), head, base))
	}
	if view.Head(head) == "" { // It is in a fork.
		branch = &pb.BranchFacts{Name: headBranch(pull)}
	} else if !branch.GetSoleWriter() {
		w.Content.Branch = head
		if w.Content.Gained, err = branchesOf(world, view).gainedByPull(ctx, head, base); err != nil {
			return err
		}
	}
	w.sets("base", true)
	w.Facts.Pull.Base = base
	if w.Facts.Pull.Widens, err = view.Widens(ctx, pull, base); w.Facts.GetPull().GetWidens() && err == nil {
		err = w.lookAtReviews(ctx, world, pull)
	}
	w.Opening = opening(pull, edit)
	return cmp.Or(err, w.Opening.lookAtBranch(ctx, world, branch))
}

// opening describes a pull request, as an edit leaves it, as one that is being opened. It posts nothing, so its
// texts are facts and not content.
func opening(pull *pb.PullRequest, edit *pb.IssueEdit) *Write {
	title, body := cmp.Or(edit.GetTitle(), pull.GetTitle()), footer.Strip(*cmp.Or(edit.Body, &pull.Body))
	labels := append(names.Without(pull.GetLabels(), facts.Labels(edit.GetRemoveLabels()).Names()), facts.Labels(edit.GetAddLabels()).Names()...)
	return &Write{
		Content: facts.Content{Closes: title + "\n\n" + body},
		Facts: &pb.Input{
			Title: title, Body: body, Labels: labels, Draft: *cmp.Or(edit.Draft, &pull.Draft), Changes: []string{"base"},
			Pull: &pb.PullFacts{Base: edit.GetBase(), HeadCommit: pull.GetHeadCommit()},
		},
	}
}
