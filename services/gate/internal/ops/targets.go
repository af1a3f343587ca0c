package ops

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/footer"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/secrets"
	"forgegate/services/gate/internal/store"
)

// This file looks up the existing thing that a write touches.

// lookAtIssue tells the policy what a number really is, and whose.
func (w *Write) lookAtIssue(ctx context.Context, world *facts.World, number int32) (*pb.Issue, error) {
	issue, err := world.Forge.Issue(ctx, world.Repo, number)
	if err != nil {
		return nil, err
	}
	own, err := world.OwnsText(ctx, world.Key.Issue(number), issue.GetBody())
	w.Facts.Target = &pb.TargetFacts{Kind: "issue", Number: number, Own: own, State: issue.GetState(), Labels: issue.GetLabels()}
	if issue.GetIsPullRequest() {
		w.Facts.Target.Kind = "pull_request"
	}
	return issue, err
}

// lookAtPull tells the policy about an existing pull request.
func (w *Write) lookAtPull(ctx context.Context, world *facts.World, number int32) (*pb.PullRequest, error) {
	pull, err := world.Forge.Pull(ctx, world.Repo, number)
	if err != nil {
		return nil, err
	}
	own, err := world.OwnsText(ctx, world.Key.Issue(number), pull.GetBody())
	w.Facts.Target = &pb.TargetFacts{Kind: "pull_request", Number: number, Own: own, State: pull.GetState(), Labels: pull.GetLabels()}
	w.Facts.Branch = &pb.BranchFacts{Name: pull.GetHead()}
	w.Facts.Pull = &pb.PullFacts{Base: pull.GetBase(), HeadCommit: pull.GetHeadCommit()}
	return pull, err
}

// lookAtReplacedTexts tells the policy of edits by others that the write would overwrite unseen. It needs Content, Replaced and the target.
func (w *Write) lookAtReplacedTexts(ctx context.Context, world *facts.World, thing store.Thing) error {
	var texts, versions []string
	w.Facts.FormerBody = footer.Strip(w.Replaced.GetBody())
	for _, field := range [][2]*string{{w.Replaced.Title, w.Content.Title}, {w.Replaced.Body, w.Content.Body}} {
		if field[0] == nil {
			continue
		}
		old, now := *field[0], *field[1]
		if strings.Contains(now, secrets.OwnMask) && world.Exposes(ctx, old) {
			return secrets.MaskWrittenBack("the text")
		}
		caller := world.Call.Caller.GetId()
		w.History = append(w.History, store.TextSeen(caller, world.Key, facts.TextVersion(now)), store.TextReplaced(caller, thing, facts.TextVersion(old)))
		if !w.Facts.GetTarget().GetOwn() || world.Call.ByPerson() { // An approver has seen the text that is replaced.
			continue
		}
		seen, err := world.HasSeen(ctx, thing, old)
		if err != nil {
			return err
		}
		if !seen {
			texts, versions = append(texts, footer.Strip(old)), append(versions, facts.TextVersion(old))
		}
	}
	if versions != nil {
		w.Facts.Target.UnseenEdit = &pb.UnseenEdit{Text: strings.Join(texts, "\n\n"), Key: strings.Join(versions, " ")}
	}
	return nil
}

// lookAtBranch tells the policy about a branch that the caller names, and about the
// issue that it is named after, where settings tie the two.
func (w *Write) lookAtBranch(ctx context.Context, world *facts.World, branch *pb.BranchFacts) error {
	w.Facts.Branch, w.Content.Branch = branch, branch.GetName()
	number := world.Rules.BranchIssue(branch.GetName())
	if number == 0 {
		return nil
	}
	issue, err := w.lookAtIssue(ctx, world, number)
	if fault.Is(err, codes.NotFound) {
		w.Facts.Target = &pb.TargetFacts{Number: number}
		return nil
	}
	if err != nil {
		return err
	}
	if w.Facts.Target.Read, err = world.HasRead(ctx, number); err != nil {
		return err
	}
	w.Content.IssueText, err = peoplesText(ctx, world, issue)
	return err
}

// peoplesText is what an issue and its comments say, less all that was written through the gate.
func peoplesText(ctx context.Context, w *facts.World, issue *pb.Issue) (string, error) {
	var text strings.Builder
	add := func(thing store.Thing, title, body string) error {
		byPerson, err := w.ByPerson(ctx, thing, body)
		if byPerson {
			text.WriteString(title + "\n" + body + "\n")
		}
		return err
	}
	if err := add(w.Key.Issue(issue.GetNumber()), issue.GetTitle(), issue.GetBody()); err != nil || issue.GetCommentCount() == 0 {
		return text.String(), err
	}
	comments, err := forge.AllPages("comments", func(page int) (forge.Page[*pb.Comment], error) {
		return w.Forge.Comments(ctx, w.Repo, issue.GetNumber(), page)
	})
	for _, comment := range comments {
		if err := add(w.Key.Comment(comment.GetId()), "", comment.GetBody()); err != nil {
			return "", err
		}
	}
	return text.String(), err
}
