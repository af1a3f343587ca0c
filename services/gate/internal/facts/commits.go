package facts

import (
	"context"
	"fmt"
	"maps"
	"slices"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/prose"
)

// maxLookedUp bounds the findings of one write that are looked for on the default branch.
const maxLookedUp = 500

// commits inspects the messages and files of a write to a branch.
func (i inspection) commits(ctx context.Context, content Content) error {
	for n, commit := range content.Objects.Update.GetCommits() {
		picked, err := content.Objects.PickedMessage(ctx, commit.GetMessage())
		if err != nil {
			return err
		}
		i.in.Commits = append(i.in.Commits, &pb.CommitFacts{
			Id: commit.GetId(), Message: i.prose("commit message", commit.GetMessage()), Author: commit.GetAuthor(),
			Merge: len(commit.GetMerged()) > 0, Root: content.Objects.IsRoot(n), PickedMessage: picked, OutsidePull: content.OutsidePulls[commit.GetId()],
		})
	}
	if len(i.in.GetCommits()) == 0 {
		return nil
	}
	if err := i.files(ctx, content); err != nil {
		return err
	}
	return i.markKnown(ctx, content.Objects)
}

func (i inspection) files(ctx context.Context, content Content) error {
	aliases, err := content.Objects.Aliases(ctx, i.w.Rules.IsInstructions)
	if err != nil {
		return err
	}
	approved, err := i.w.approvedChanges(ctx, content, i.in.GetBranch())
	if err != nil {
		return err
	}
	replaced, patterns := replacedWhole(content.Objects.Update), i.w.Rules.Patterns()
	var matches []string
	earlierFindings := len(i.in.GetSecrets())
	added := func(path string, run gitcache.Run) error {
		if path == "" {
			i.scan(string(run.Text), "", func(int) string { return "commit header" })
			earlierFindings = len(i.in.GetSecrets())
			return nil
		}
		place := func(line int) string { return fmt.Sprintf("%s line %d", i.w.Mask(path), run.Line+line-1) }
		i.scan(string(run.Text), path, place)
		i.note(i.w.secretsNamedBefore(run), path, place)
		for _, p := range patterns {
			if (!p.Replacements || replaced[path]) && !slices.Contains(matches, p.Name) && p.Regexp.Match(run.Text) {
				matches = append(matches, p.Name)
			}
		}
		return ctx.Err()
	}
	return content.Objects.Files(ctx, func(_ int, planned *pb.PlannedFile, file *pb.FileFacts) error {
		if file.ApprovedUnder, err = approved.under(ctx, planned); err != nil {
			return err
		}
		if file.GetKind() == "file" && i.w.Rules.IsKeyFile(file.GetPath()) {
			if file.Unreadable, err = content.Objects.Unreadable(ctx, planned); err != nil {
				return err
			}
		}
		file.Matches, matches = matches, nil
		file.LinkedAs, file.ImportedBy = aliases.Of(file.GetPath())
		if file.GetUnchangedFrom() != "" {
			i.in.Secrets = i.in.Secrets[:earlierFindings] // The repository has all of its content already.
		}
		if file.GetStatus() == "added" {
			file.NamedInIssue = content.IssueText != "" && prose.Names(content.IssueText, file.GetPath())
			i.scanWhole("file name", file.GetPath())
		}
		i.in.Files, earlierFindings = append(i.in.Files, file), len(i.in.GetSecrets())
		return nil
	}, added)
}

// replacedWhole returns the paths of the existing files whose whole content the caller sent.
func replacedWhole(update *pb.RefUpdate) map[string]bool {
	replaced := map[string]bool{}
	for _, commit := range update.GetCommits() {
		for _, file := range commit.GetFiles() {
			if file.GetWhole() && (file.GetOldBlob() != "" || file.GetMovedFrom() != "") {
				replaced[file.GetPath()] = true
			}
		}
	}
	return replaced
}

// markKnown tells which generic findings the default branch has already.
func (i inspection) markKnown(ctx context.Context, objects *gitcache.Change) error {
	values := slices.Compact(slices.Sorted(maps.Values(i.generic)))
	known, err := objects.OnDefaultBranch(ctx, values[:min(len(values), maxLookedUp)])
	for finding, value := range i.generic {
		finding.Known = known[value]
	}
	return err
}
