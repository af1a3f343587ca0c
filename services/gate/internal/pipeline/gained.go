package pipeline

import (
	"context"
	"maps"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/ops"
	"forgegate/services/gate/internal/store"
)

// judgeGained asks the policy what it would say if the caller committed the gained files
// itself. It leaves out the findings about content that a person has approved for the branch, or for one that it is stacked on.
func (p *Pipeline) judgeGained(ctx context.Context, w *facts.World, write *ops.Write) (*pb.Gained, error) {
	findings, err := p.findingsAboutFiles(ctx, w.Doing("commit_files"), write)
	if err != nil {
		return nil, err
	}
	files, branches := map[string]*pb.PlannedFile{}, append(write.Content.Gained.BuiltOn(), write.Content.Branch)
	for _, file := range write.Content.Gained.Update.GetCommits()[0].GetFiles() {
		files[w.Mask(file.GetPath())] = file
	}
	gained, open, all := &pb.Gained{}, map[string]bool{}, slices.Collect(maps.Keys(files))
	for _, finding := range findings {
		paths := slices.DeleteFunc(slices.Clone(finding.GetSubjects().GetPaths()), func(path string) bool { return files[path] == nil })
		if len(paths) == 0 {
			paths = all
		}
		for _, path := range paths {
			if _, known := open[path]; !known {
				settled, err := w.Settled(ctx, branches, files[path])
				if err != nil {
					return nil, err
				}
				open[path] = !settled
			}
		}
		if slices.ContainsFunc(paths, func(path string) bool { return open[path] }) {
			gained.Findings = append(gained.Findings, finding.GetRule()+": "+finding.GetMessage())
		}
	}
	gained.Paths = slices.DeleteFunc(slices.Sorted(maps.Keys(open)), func(path string) bool { return !open[path] })
	versions := names.Of(gained.GetPaths(), func(path string) string { return w.FileVersion(write.Content.Branch, files[path]) })
	gained.Key = store.SHA256([]byte(strings.Join(versions, " ")))[:32]
	return gained, nil
}

// findingsAboutFiles returns what refuses or holds a commit of the gained files, and would not refuse or hold an empty one.
func (p *Pipeline) findingsAboutFiles(ctx context.Context, w *facts.World, write *ops.Write) ([]*pb.Violation, error) {
	branch := &pb.BranchFacts{Name: write.Content.Branch, Change: "update", Own: true, SoleWriter: true}
	input, err := w.Inspect(ctx, &pb.Input{Branch: branch, Target: write.Facts.GetTarget()}, facts.Content{Objects: write.Content.Gained, IssueText: write.Content.IssueText})
	if err != nil {
		return nil, err
	}
	with, err := w.Rules.Decide(ctx, input)
	if err != nil {
		return nil, fault.Refuse(p.policyFailed(ctx, w, err)...)
	}
	input.Files, input.Secrets = nil, nil
	anyway, err := w.Rules.Decide(ctx, input)
	if err != nil {
		return nil, fault.Refuse(p.policyFailed(ctx, w, err)...)
	}
	return without(slices.Concat(with.GetDeny(), with.GetHold()), slices.Concat(anyway.GetDeny(), anyway.GetHold())), nil
}
