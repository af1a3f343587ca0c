// Package approval has the life of a held write: it is prepared for a person (hold.go), decided
// (desk.go), performed when approved (resume.go), and bound to what the person saw (bind.go).
// Its caller follows or withdraws it (caller.go), or overtakes it with a newer write (overtake.go). Some need no person in the end (behind.go).
package approval

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/footer"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/ops"
	"forgegate/services/gate/internal/prose"
	"forgegate/services/gate/internal/store"
)

// The kinds of clearance that a hold can offer.
const (
	clearsBranch    = "branch"
	clearsAutoMerge = "auto_merge"
	clearsFlow      = "flow"
)

// Prepare returns what a person is shown of a write that the policy holds, or that waits for another.
func Prepare(ctx context.Context, w *facts.World, write *ops.Write, decision audit.Decision) (shown *pb.Approval, err error) {
	holds := decision.Verdict.GetHold()
	shown = &pb.Approval{
		Id: w.Call.Operation, State: store.Pending, Action: w.Call.Action, Repo: w.Name, RepoUrl: string(w.Key), Caller: w.Call.Caller, Via: w.Call.Via,
		Summary: w.Mask(write.Summary), Holds: holds, Plan: write.Plan, PrivateRepos: privateRepos(w, holds), Settles: heldFiles(w, write, holds),
		CreatedAt: timestamppb.New(w.Now()), ExpiresAt: timestamppb.New(w.Now().Add(w.Rules.HoldFor())), Ask: decision.Input.GetAsk(),
	}
	if write.Behind != nil {
		WaitBehind(shown, write.Behind, len(holds) == 0)
	}
	shown.PrivateRepoUrls = names.Of(shown.GetPrivateRepos(), func(repo string) string { return string(w.KeyOf(repo)) })
	for _, kind := range []string{clearsBranch, clearsAutoMerge} {
		if branch := write.Plan.GetRefUpdate().GetBranch(); branch != "" && len(clearedBy(kind, holds)) > 0 {
			shown.Clearable = append(shown.Clearable, &pb.Clearance{Kind: kind, Subject: branch})
		}
	}
	for _, repo := range privateRepos(w, clearedBy(clearsFlow, holds)) {
		shown.Clearable = append(shown.Clearable, &pb.Clearance{Kind: clearsFlow, Subject: repo})
	}
	shown.Diff, shown.Documents, err = diffOf(ctx, w, write)
	if gained := decision.Input.GetGained(); err == nil && len(gained.GetFindings()) > 0 {
		var files string
		if files, err = write.Content.Gained.DiffOf(ctx, gained.GetPaths()); err == nil {
			files, err = w.MaskDiff(ctx, write.Content.Gained, files)
		}
		shown.Diff += "\nThe files that need review, among those that come with commits from other branches:\n\n" + files
	}
	return shown, err
}

// maxSettled bounds the files that one approval settles. Further ones are asked about again.
const maxSettled = 1000

// heldFiles returns the versions that a write leaves of the files that the holds are about.
func heldFiles(w *facts.World, write *ops.Write, holds []*pb.Violation) (versions []string) {
	held, _ := heldPaths(holds)
	for _, change := range []*gitcache.Change{write.Content.Gained, write.Content.Objects} {
		if change == nil {
			continue
		}
		for path, file := range facts.LastChanges(change.Update) {
			if held[path] {
				versions = append(versions, w.FileVersion(write.Content.Branch, file))
			}
		}
	}
	slices.Sort(versions)
	return versions[:min(len(versions), maxSettled)]
}

// heldPaths returns the paths that holds are about, and reports whether each hold names some.
func heldPaths(holds []*pb.Violation) (held map[string]bool, allNamed bool) {
	held, allNamed = map[string]bool{}, true
	for _, hold := range holds {
		allNamed = allNamed && len(hold.GetSubjects().GetPaths()) > 0
		for _, path := range hold.GetSubjects().GetPaths() {
			held[path] = true
		}
	}
	return held, allNamed
}

// heldChanges returns each change to a file that a hold is about.
func heldChanges(held *pb.Approval) (changes []store.HistoryItem) {
	update, rules := held.GetPlan().GetRefUpdate(), map[string][]string{}
	for _, hold := range held.GetHolds() {
		for _, path := range hold.GetSubjects().GetPaths() {
			rules[path] = append(rules[path], hold.GetRule())
		}
	}
	last := facts.LastChanges(update)
	for _, commit := range update.GetCommits() {
		for _, file := range commit.GetFiles() {
			for _, rule := range rules[file.GetPath()] {
				from, to := facts.Contents(file)
				changes = append(changes, store.ApprovedChange{From: from, To: to, Last: last[file.GetPath()] == file, Rule: rule}.Item())
			}
		}
	}
	return changes[:min(len(changes), maxSettled)]
}

func clearedBy(kind string, holds []*pb.Violation) []*pb.Violation {
	return slices.DeleteFunc(slices.Clone(holds), func(v *pb.Violation) bool { return v.GetSubjects().GetClearance() != kind })
}

// privateRepos returns the other repositories whose content the holds say that the write may carry.
func privateRepos(w *facts.World, holds []*pb.Violation) (repos []string) {
	for _, hold := range holds {
		repos = append(repos, hold.GetSubjects().GetPrivateRepos()...)
	}
	slices.Sort(repos)
	return slices.DeleteFunc(slices.Compact(repos), func(repo string) bool { return repo == w.Name })
}

// diffOf returns what a person reviews: the files, or the text that an edit replaces.
func diffOf(ctx context.Context, w *facts.World, write *ops.Write) (string, []*pb.Document, error) {
	if objects := write.Content.Objects; objects != nil {
		unified, documents, err := objects.Diff(ctx)
		// Added lines have passed the scan, but removed lines and context have not.
		for _, document := range documents {
			w.MaskAll(document)
		}
		if err == nil {
			unified, err = w.MaskDiff(ctx, objects, unified)
		}
		return unified, documents, err
	}
	if write.Replaced == nil {
		return "", nil, nil
	}
	var replaced []string
	var title, body string
	if write.Content.Title != nil {
		title, replaced = *write.Content.Title, append(replaced, write.Replaced.GetTitle())
	}
	if write.Content.Body != nil {
		body, replaced = *write.Content.Body, append(replaced, footer.Strip(write.Replaced.GetBody()))
	}
	old, text := strings.Join(replaced, "\n\n"), prose.Paragraphs(title, body)
	if old == "" {
		return "", nil, nil
	}
	return w.Mask(string(diff.Diff("a/text", []byte(old+"\n"), "b/text", []byte(text+"\n")))), nil, nil
}

// CheckStorable refuses to store a request with a secret that the write itself would not add,
// and that the policy has therefore not seen: one that an edit removes, for instance. A file's
// whole content may keep one on an unchanged line, as a pushed pack does, until the hold closes.
func CheckStorable(w *facts.World, request proto.Message, allowed []*pb.SecretFinding) (refusal error) {
	facts.Texts(request, func(field, text string) {
		if strings.HasSuffix(field, "].content") || strings.HasSuffix(field, "].content_base64") {
			return
		}
		for _, found := range w.Secrets(text) {
			if refusal == nil && !slices.ContainsFunc(allowed, func(seen *pb.SecretFinding) bool { return seen.GetFingerprint() == found.Fingerprint }) {
				refusal = fault.Refuse(&pb.Violation{
					Rule:    "secrets",
					Message: fmt.Sprintf("this must wait for a person, and cannot be stored with the secret (%s) in %s", found.Kind, field),
					Fix:     "Send it without the secret. For a file, send edits that do not quote it, or the whole new content.",
				})
			}
		}
	})
	return refusal
}

// Open reports whether a hold may still be performed.
func Open(held *pb.Approval) bool {
	return slices.Contains([]string{store.Pending, store.Waiting, store.Approved}, held.GetState())
}
