// Package forgetest has the conformance suite that every back end must pass, and helpers for
// the back ends' own tests.
package forgetest

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
)

// RunConformance tests what every back end must do. It uses nothing but a token and a repository,
// so that it also runs against a live forge (see docs/forges.md).
func RunConformance(t *testing.T, s *Subject) {
	t.Run("repository", s.testRepository)
	t.Run("missing things", s.testMissing)
	t.Run("issue", s.testIssue)
	t.Run("filters", s.testFilters)
	t.Run("comments", s.testComments)
	t.Run("pull request", s.testPullRequest)
}

const awkwardText = "<T> &amp; <details>x</details>\n\n```go\na := `b`\n```\n👩‍👩‍👧 議事録"

// RequireFault checks that err is a fault with that code, and contains the words.
func RequireFault(t *testing.T, err error, code codes.Code, words string) {
	t.Helper()
	require.Truef(t, fault.Is(err, code), "want %s, got %v", code, err)
	assert.ErrorContains(t, err, words)
}

// Eventually waits for what a forge does in the background.
func Eventually(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(max(100*time.Millisecond, livePause())) {
		require.True(t, time.Now().Before(deadline), "the forge never got there")
	}
}

// livePause keeps polling below a live forge's rate limits.
func livePause() time.Duration {
	if os.Getenv("FORGEGATE_TEST_FORGE") != "" {
		return 3 * time.Second
	}
	return 0
}

// findsAgain checks that find gives what was made, and nothing for another marker.
func findsAgain[Plan any](t *testing.T, find func(context.Context, forge.Repo, Plan, forge.Marker) (*pb.WriteResult, error),
	r forge.Repo, plan Plan, marker string, made *pb.WriteResult,
) {
	t.Helper()
	found := Must(find(t.Context(), r, plan, forge.Marker{Text: marker, Since: time.Now()}))(t)
	require.NotNil(t, found)
	assert.Equal(t, made.GetNumber(), found.GetNumber())
	assert.Equal(t, made.GetCommentId(), found.GetCommentId())
	assert.NotEmpty(t, found.GetUrl())
	assert.Nil(t, Must(find(t.Context(), r, plan, forge.Marker{Text: unique("never-"), Since: time.Now()}))(t))
	_, err := find(t.Context(), r, plan, forge.Marker{})
	RequireFault(t, err, codes.FailedPrecondition, "without a marker")
}

func (s *Subject) testRepository(t *testing.T) {
	repo := Must(s.Repo(t.Context(), s.Target))(t)
	assert.True(t, strings.EqualFold(s.Target.String(), repo.GetName()))
	assert.NotEmpty(t, repo.GetDefaultBranch())
	assert.NotEmpty(t, Must(s.Repos(t.Context(), "", 1))(t).Items)
	assert.Contains(t, Must(s.Assignees(t.Context(), s.Target))(t), s.assignee(t))
	assert.Contains(t, Must(s.Address(t.Context(), s.Target))(t), "@")
	findings := s.Diagnose(t.Context(), s.Target)
	assert.GreaterOrEqual(t, len(findings), 6)
	for _, finding := range findings {
		assert.Equal(t, "ok", finding.GetState(), finding.GetMessage())
	}
}

func (s *Subject) testMissing(t *testing.T) {
	const none = 99_999_999
	ctx := t.Context()
	_, err := s.Repo(ctx, forge.Repo{Owner: s.Target.Owner, Name: unique("none-")})
	RequireFault(t, err, codes.NotFound, "repository "+s.Target.Owner+"/none-")
	_, err = s.Issue(ctx, s.Target, none)
	RequireFault(t, err, codes.NotFound, "issue 99999999 in")
	_, err = s.Comments(ctx, s.Target, none, 1)
	RequireFault(t, err, codes.NotFound, "issue 99999999 in")
	_, _, err = s.Comment(ctx, s.Target, none)
	RequireFault(t, err, codes.NotFound, "comment 99999999 in")
	_, err = s.Pull(ctx, s.Target, none)
	RequireFault(t, err, codes.NotFound, "pull request 99999999 in")
	_, err = s.Protected(ctx, s.Target, unique("none-"), true)
	RequireFault(t, err, codes.NotFound, "branch none-")
	_, err = s.EditIssue(ctx, s.Target, &pb.IssueEdit{Number: none, State: "closed"})
	RequireFault(t, err, codes.NotFound, "issue 99999999 in")
	assert.NotErrorIs(t, err, fault.ErrAnswerLost)
}

func (s *Subject) testIssue(t *testing.T) {
	ctx, marker := t.Context(), unique("op-")
	plain, odd, me := s.label(t, LabelNames[0]), s.label(t, LabelNames[1]), s.assignee(t)
	plan := &pb.NewIssue{Title: "WIP: <b>&", Body: awkwardText + marker, Labels: []*pb.Label{odd}, Assignees: []string{me}, Milestone: s.Milestone(t)}
	made := Must(s.CreateIssue(ctx, s.Target, plan))(t)
	assert.Equal(t, []string{odd.GetName()}, made.GetLabels())
	assert.Empty(t, made.GetWarnings())
	findsAgain(t, s.FindIssue, s.Target, plan, marker, made)

	edit := func(edit *pb.IssueEdit) (*pb.WriteResult, *pb.Issue) {
		edit.Number = made.GetNumber()
		return Must(s.EditIssue(ctx, s.Target, edit))(t), Must(s.Issue(ctx, s.Target, made.GetNumber()))(t)
	}
	result, issue := edit(&pb.IssueEdit{AddLabels: []*pb.Label{plain}})
	assert.ElementsMatch(t, LabelNames, result.GetLabels())
	assert.Equal(t, []string{plan.GetTitle(), plan.GetBody(), "open", s.login(t), MilestoneTitle, made.GetUrl()},
		[]string{issue.GetTitle(), issue.GetBody(), issue.GetState(), issue.GetAuthor(), issue.GetMilestone(), issue.GetUrl()})
	assert.Equal(t, []string{me}, issue.GetAssignees())
	assert.False(t, issue.GetUntrusted())
	assert.False(t, issue.GetIsPullRequest())

	result, issue = edit(&pb.IssueEdit{
		Title: new("Renamed"), Body: new(""), RemoveLabels: []*pb.Label{odd}, RemoveAssignees: []string{me}, Milestone: &pb.Milestone{},
	})
	assert.Empty(t, result.GetWarnings())
	assert.Equal(t, []string{plain.GetName()}, result.GetLabels())
	assert.Equal(t, []string{"Renamed", "", ""}, []string{issue.GetTitle(), issue.GetBody(), issue.GetMilestone()})
	assert.Empty(t, issue.GetAssignees())

	result, issue = edit(&pb.IssueEdit{RemoveLabels: []*pb.Label{odd}, AddAssignees: []string{me}, State: "closed", CloseReason: "duplicate"})
	assert.Equal(t, "closed", issue.GetState())
	assert.Equal(t, []string{me}, issue.GetAssignees())
	if issue.GetCloseReason() != "duplicate" {
		require.Len(t, result.GetWarnings(), 1)
		assert.Contains(t, result.GetWarnings()[0], made.GetUrl())
	} else {
		assert.Empty(t, result.GetWarnings())
	}
}

func (s *Subject) testFilters(t *testing.T) {
	ctx, word := t.Context(), unique("word")
	both, me := []*pb.Label{s.label(t, LabelNames[0]), s.label(t, LabelNames[1])}, s.assignee(t)
	first := Must(s.CreateIssue(ctx, s.Target, &pb.NewIssue{Title: "First", Body: "has " + word, Labels: both}))(t).GetNumber()
	second := Must(s.CreateIssue(ctx, s.Target, &pb.NewIssue{Title: "Second", Labels: both[:1], Assignees: []string{me}}))(t).GetNumber()
	third := Must(s.CreateIssue(ctx, s.Target, &pb.NewIssue{Title: "Third"}))(t).GetNumber()
	Must(s.EditIssue(ctx, s.Target, &pb.IssueEdit{Number: third, State: "closed"}))(t)
	list := func(filter forge.IssueFilter) (numbers []int32) {
		for _, issue := range Must(s.Issues(ctx, s.Target, filter, 1))(t).Items {
			if issue.GetNumber() >= first {
				numbers = append(numbers, issue.GetNumber())
			}
		}
		return numbers
	}
	Eventually(t, func() bool { return slices.Equal([]int32{first}, list(forge.IssueFilter{Query: word})) })
	assert.Equal(t, []int32{second, first}, list(forge.IssueFilter{}))
	assert.Equal(t, []int32{third, second, first}, list(forge.IssueFilter{State: "all", Since: time.Now().Add(-time.Hour)}))
	assert.Equal(t, []int32{third}, list(forge.IssueFilter{State: "closed"}))
	assert.Equal(t, []int32{first}, list(forge.IssueFilter{Labels: both}))
	assert.Equal(t, []int32{second}, list(forge.IssueFilter{Assignee: me}))
	assert.Empty(t, list(forge.IssueFilter{Since: time.Now().Add(time.Hour)}))
	assert.Empty(t, list(forge.IssueFilter{Query: word, Assignee: me}))
	assert.Empty(t, list(forge.IssueFilter{Query: word + " " + unique("never")}), "all words must match")
}

func (s *Subject) testComments(t *testing.T) {
	ctx, marker := t.Context(), unique("op-")
	number := Must(s.CreateIssue(ctx, s.Target, &pb.NewIssue{Title: "Comments"}))(t).GetNumber()
	plan := &pb.NewComment{Number: number, Body: awkwardText + marker}
	made := Must(s.AddComment(ctx, s.Target, plan))(t)
	findsAgain(t, s.FindComment, s.Target, plan, marker, made)
	comment, on, err := s.Comment(ctx, s.Target, made.GetCommentId())
	require.NoError(t, err)
	assert.Equal(t, number, on)
	assert.Equal(t, plan.GetBody(), comment.GetBody())

	edited := Must(s.EditComment(ctx, s.Target, &pb.CommentEdit{CommentId: made.GetCommentId(), Body: "Edited"}))(t)
	assert.Equal(t, number, edited.GetNumber())
	Must(s.AddComment(ctx, s.Target, &pb.NewComment{Number: number, Body: "Second"}))(t)
	page := Must(s.Comments(ctx, s.Target, number, 1))(t)
	assert.Equal(t, []string{"Edited", "Second"}, Bodies(page.Items))
	assert.False(t, page.More)
	assert.Empty(t, Must(s.Comments(ctx, s.Target, number, 2))(t).Items)
}

// Bodies returns the body of each comment.
func Bodies(comments []*pb.Comment) []string {
	return rest.Map(comments, func(c **pb.Comment) string { return cmp.Or((*c).GetBody(), "(empty)") })
}
