package forgetest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
)

func (s *Subject) pulls(t *testing.T, filter forge.PullFilter) []*pb.PullRequest {
	return Must(s.Pulls(t.Context(), s.Target, filter, 1))(t).Items
}

// testBase moves a pull request to the default branch and back.
func (s *Subject) testBase(t *testing.T, number int32, original string) {
	before := Must(s.Pull(t.Context(), s.Target, number))(t)
	for _, base := range []string{Must(s.Repo(t.Context(), s.Target))(t).GetDefaultBranch(), original} {
		assert.Empty(t, Must(s.EditIssue(t.Context(), s.Target, &pb.IssueEdit{Number: number, IsPullRequest: true, Base: base}))(t).GetWarnings())
		after := Must(s.Pull(t.Context(), s.Target, number))(t)
		assert.Equal(t, []any{base, before.GetBody(), before.GetLabels(), true}, []any{after.GetBase(), after.GetBody(), after.GetLabels(), after.GetDraft()})
	}
}

// testPullRequest takes one from draft to merge, between branches of its own.
func (s *Subject) testPullRequest(t *testing.T) {
	ctx, marker := t.Context(), unique("op-")
	base, head := unique("forgegate-base-"), unique("機能/fix#12(ui)%-")
	assert.False(t, Must(s.Protected(ctx, s.Target, head, false))(t))
	commit := s.PushBranches(t, base, head)
	assert.False(t, Must(s.Protected(ctx, s.Target, head, true))(t))
	assert.Empty(t, s.pulls(t, forge.PullFilter{Head: head}))

	plan := &pb.NewPullRequest{Head: head, Base: base, Title: "Add a file", Body: marker, Draft: true, Labels: []*pb.Label{s.label(t, LabelNames[1])}}
	made := Must(s.CreatePull(ctx, s.Target, plan))(t)
	number := made.GetNumber()
	assert.Equal(t, LabelNames[1:], made.GetLabels())
	assert.Empty(t, made.GetWarnings())
	findsAgain(t, s.FindPull, s.Target, plan, marker, made)
	_, err := s.CreatePull(ctx, s.Target, plan)
	RequireFault(t, err, codes.AlreadyExists, "already open")

	found := s.pulls(t, forge.PullFilter{Head: head, Base: base, Author: s.login(t)})
	require.Len(t, found, 1)
	open := found[0]
	assert.Equal(t, []string{"Add a file", "open", head, base, commit, ""},
		[]string{open.GetTitle(), open.GetState(), open.GetHead(), open.GetBase(), open.GetHeadCommit(), open.GetMergeCommit()})
	assert.True(t, open.GetDraft())
	assert.False(t, open.GetHasConflicts())
	assert.Empty(t, s.pulls(t, forge.PullFilter{Head: head, Base: "another"}))
	assert.Empty(t, s.pulls(t, forge.PullFilter{Base: base, Author: "another"}))
	assert.Len(t, s.pulls(t, forge.PullFilter{State: "all", Base: base}), 1)
	assert.True(t, Must(s.Writes(ctx, s.Target, s.login(t)))(t))
	assert.False(t, Must(s.Writes(ctx, s.Target, unique("nobody")))(t))
	assert.False(t, Must(s.AutoMerges(ctx, s.Target, head))(t))
	assert.Equal(t, number, s.pulls(t, forge.PullFilter{})[0].GetNumber())
	asIssue := Must(s.Issue(ctx, s.Target, number))(t)
	assert.True(t, asIssue.GetIsPullRequest())
	assert.Equal(t, "Add a file", asIssue.GetTitle())
	for _, issue := range Must(s.Issues(ctx, s.Target, forge.IssueFilter{}, 1))(t).Items {
		assert.NotEqual(t, number, issue.GetNumber())
	}
	files := Must(s.PullFiles(ctx, s.Target, number, 1))(t).Items
	require.Len(t, files, 1)
	assert.Equal(t, []any{"new file.txt", "added", int32(3)}, []any{files[0].GetPath(), files[0].GetStatus(), files[0].GetAdditions()})

	t.Run("base", func(t *testing.T) { s.testBase(t, number, base) })
	t.Run("draft", func(t *testing.T) { s.testDraft(t, number) })
	t.Run("review", func(t *testing.T) { s.testReview(t, number, commit) })
	t.Run("status", func(t *testing.T) { s.testStatus(t, commit) })
	t.Run("merge", func(t *testing.T) {
		s.testMerge(t, &pb.Merge{Number: number, HeadCommit: commit, Base: base, Method: "squash"})
	})
	t.Run("release", func(t *testing.T) { s.testRelease(t, commit) })
}

func (s *Subject) testDraft(t *testing.T, number int32) {
	for _, step := range []struct {
		edit  *pb.IssueEdit
		draft bool
	}{
		{&pb.IssueEdit{Title: new("Renamed")}, true},
		{&pb.IssueEdit{Draft: new(false)}, false},
		{&pb.IssueEdit{Draft: new(true)}, true},
		{&pb.IssueEdit{Draft: new(false), Title: new("Renamed")}, false},
	} {
		step.edit.Number, step.edit.IsPullRequest = number, true
		assert.Empty(t, Must(s.EditIssue(t.Context(), s.Target, step.edit))(t).GetWarnings())
		pull := Must(s.Pull(t.Context(), s.Target, number))(t)
		assert.Equal(t, "Renamed", pull.GetTitle())
		assert.Equal(t, step.draft, pull.GetDraft())
	}
	_, err := s.EditIssue(t.Context(), s.Target, &pb.IssueEdit{
		Number: number, IsPullRequest: true, Title: new("Half"), AddReviewers: []string{unique("nobody-")},
	})
	require.Error(t, err)
	assert.Equal(t, "Renamed", Must(s.Pull(t.Context(), s.Target, number))(t).GetTitle(), "a refused edit changes nothing")
}

func (s *Subject) testReview(t *testing.T, number int32, commit string) {
	ctx, marker := t.Context(), unique("op-")
	plan := &pb.NewReview{Number: number, Commit: commit, Event: "comment", Body: marker, Comments: []*pb.InlineComment{
		{Path: "new file.txt", Line: 1, Body: "Why?"}, {Path: "new file.txt", StartLine: 2, Line: 3, Body: "Typo"},
	}}
	findsAgain(t, s.FindReview, s.Target, plan, marker, Must(s.Review(ctx, s.Target, plan))(t))
	reviews, threads, err := s.Discussion(ctx, s.Target, number)
	require.NoError(t, err)
	require.Len(t, reviews, 1)
	assert.Equal(t, []string{"commented", commit, marker}, []string{reviews[0].GetState(), reviews[0].GetCommit(), reviews[0].GetComment().GetBody()})
	require.Len(t, threads, 2)
	assert.Equal(t, "new file.txt", threads[1].GetPath())
	assert.EqualValues(t, 3, threads[1].GetLine())

	marker = unique("op-")
	reply := &pb.NewComment{Number: number, ThreadId: threads[0].GetId(), Body: marker}
	findsAgain(t, s.FindComment, s.Target, reply, marker, Must(s.AddComment(ctx, s.Target, reply))(t))
	resolved := Must(s.AddComment(ctx, s.Target, &pb.NewComment{Number: number, ThreadId: threads[1].GetId(), Body: "Mended", Resolve: true}))(t)
	_, threads, err = s.Discussion(ctx, s.Target, number)
	require.NoError(t, err)
	assert.Equal(t, []string{"Why?", marker}, Bodies(threads[0].GetComments()))
	if s.ResolvesThreads {
		assert.Len(t, threads, 1)
		assert.Empty(t, resolved.GetWarnings())
	} else {
		assert.Len(t, threads, 2)
		assert.Contains(t, strings.Join(resolved.GetWarnings(), ""), "cannot resolve a thread: a person can at http")
	}
	_, err = s.AddComment(ctx, s.Target, &pb.NewComment{Number: number, ThreadId: "../1", Body: "Lost"})
	RequireFault(t, err, codes.NotFound, "has no thread")

	plain := Must(s.AddComment(ctx, s.Target, &pb.NewComment{Number: number, Body: "Plain"}))(t)
	_, on, err := s.Comment(ctx, s.Target, plain.GetCommentId())
	require.NoError(t, err)
	assert.Equal(t, number, on)
}

func (s *Subject) testStatus(t *testing.T, commit string) {
	for _, state := range []string{"failure", "success"} {
		Must(s.SetStatus(t.Context(), s.Target, &pb.NewStatus{Commit: commit, State: state, Description: strings.Repeat("é", 200)}))(t)
		checks := Must(s.Checks(t.Context(), s.Target, forge.CheckQuery{Commit: commit, Detail: "forgegate"}))(t)
		i := rest.IndexOfCheck(checks, "forgegate")
		require.GreaterOrEqual(t, i, 0)
		assert.Equal(t, state, checks[i].GetState())
		assert.Contains(t, checks[i].GetNote(), "no log")
	}
}

func (s *Subject) testMerge(t *testing.T, plan *pb.Merge) {
	ctx := t.Context()
	_, err := s.Merge(ctx, s.Target, &pb.Merge{Number: plan.GetNumber(), Base: plan.GetBase(), HeadCommit: strings.Repeat("1", 40)})
	RequireFault(t, err, codes.FailedPrecondition, "is now "+plan.GetHeadCommit())
	_, err = s.Merge(ctx, s.Target, &pb.Merge{Number: plan.GetNumber(), Base: "another", HeadCommit: plan.GetHeadCommit()})
	RequireFault(t, err, codes.FailedPrecondition, "is now "+plan.GetBase())

	var merged *pb.WriteResult
	Eventually(t, func() bool {
		merged, err = s.Merge(ctx, s.Target, plan)
		return !fault.Is(err, codes.Unavailable)
	})
	require.NoError(t, err)
	assert.Equal(t, merged.GetCommit(), strings.Fields(s.git(t, "ls-remote", "forge", "refs/heads/"+plan.GetBase()))[0])
	pull := Must(s.Pull(ctx, s.Target, plan.GetNumber()))(t)
	assert.Equal(t, []string{"merged", merged.GetCommit()}, []string{pull.GetState(), pull.GetMergeCommit()})
	assert.Empty(t, s.pulls(t, forge.PullFilter{Head: pull.GetHead()}))
	assert.Len(t, s.pulls(t, forge.PullFilter{State: "closed", Head: pull.GetHead()}), 1)
	_, err = s.Merge(ctx, s.Target, plan)
	RequireFault(t, err, codes.FailedPrecondition, "no longer open")
}

func (s *Subject) testRelease(t *testing.T, commit string) {
	marker := unique("op-")
	plan := &pb.NewRelease{Tag: unique("forgegate/v"), Commit: commit, Notes: marker}
	findsAgain(t, s.FindRelease, s.Target, plan, marker, Must(s.CreateRelease(t.Context(), s.Target, plan))(t))
	assert.Contains(t, s.git(t, "ls-remote", "forge", "refs/tags/"+plan.GetTag()+"*"), commit)
	_, err := s.CreateRelease(t.Context(), s.Target, plan)
	RequireFault(t, err, codes.AlreadyExists, "already has a release")

	plan.Tag = unique("forgegate/v")
	s.git(t, "tag", "-m", "Earlier", plan.GetTag(), "HEAD~")
	s.git(t, "push", "forge", plan.GetTag())
	_, err = s.CreateRelease(t.Context(), s.Target, plan)
	RequireFault(t, err, codes.FailedPrecondition, "is already at "+s.git(t, "rev-parse", "HEAD~"))
}
