package forge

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
)

// TestConformance is what every back end must do. It uses nothing but a token and a repository,
// so that it also runs against a live forge (see docs/forges.md).
func TestConformance(t *testing.T) {
	if kind := os.Getenv("FORGEGATE_TEST_FORGE"); kind != "" {
		name := os.Getenv("FORGEGATE_TEST_REPO")
		require.Contains(t, name, "/", "set FORGEGATE_TEST_REPO to the owner/name of a scratch repository")
		conforms(t, newSubject(t, Config{
			Kind: kind, URL: os.Getenv("FORGEGATE_TEST_URL"),
			Token: Credential(os.Getenv("FORGEGATE_TEST_TOKEN")), CAFile: os.Getenv("FORGEGATE_TEST_CA_FILE"),
		}, name))
		return
	}
	t.Run("gitea", func(t *testing.T) {
		s, _ := onGitea(t)
		conforms(t, s)
	})
	t.Run("github", func(t *testing.T) {
		s, _, _ := onPractice(t)
		conforms(t, s)
	})
}

func conforms(t *testing.T, s *subject) {
	t.Run("repository", s.testRepository)
	t.Run("missing things", s.testMissing)
	t.Run("issue", s.testIssue)
	t.Run("filters", s.testFilters)
	t.Run("comments", s.testComments)
	t.Run("pull request", s.testPullRequest)
}

const awkwardText = "<T> &amp; <details>x</details>\n\n```go\na := `b`\n```\n👩‍👩‍👧 議事録"

func requireFault(t *testing.T, err error, code codes.Code, words string) {
	t.Helper()
	require.Truef(t, fault.Is(err, code), "want %s, got %v", code, err)
	assert.ErrorContains(t, err, words)
}

// soon waits for what a forge does in the background.
func soon(t *testing.T, done func() bool) {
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
func findsAgain[Plan any](t *testing.T, find func(context.Context, Repo, Plan, Marker) (*pb.WriteResult, error),
	r Repo, plan Plan, marker string, made *pb.WriteResult,
) {
	t.Helper()
	found := must(find(t.Context(), r, plan, Marker{Text: marker, Since: time.Now()}))(t)
	require.NotNil(t, found)
	assert.Equal(t, made.GetNumber(), found.GetNumber())
	assert.Equal(t, made.GetCommentId(), found.GetCommentId())
	assert.NotEmpty(t, found.GetUrl())
	assert.Nil(t, must(find(t.Context(), r, plan, Marker{Text: unique("never-"), Since: time.Now()}))(t))
	_, err := find(t.Context(), r, plan, Marker{})
	requireFault(t, err, codes.FailedPrecondition, "without a marker")
}

func (s *subject) testRepository(t *testing.T) {
	repo := must(s.Repo(t.Context(), s.repo))(t)
	assert.True(t, strings.EqualFold(s.repo.String(), repo.GetName()))
	assert.NotEmpty(t, repo.GetDefaultBranch())
	assert.NotEmpty(t, must(s.Repos(t.Context(), "", 1))(t).Items)
	assert.Contains(t, must(s.Assignees(t.Context(), s.repo))(t), must(s.Account(t.Context(), ""))(t).Login)
	findings := s.Diagnose(t.Context(), s.repo)
	assert.GreaterOrEqual(t, len(findings), 3)
	for _, finding := range findings {
		assert.Equal(t, "ok", finding.GetState(), finding.GetMessage())
	}
}

func (s *subject) testMissing(t *testing.T) {
	const none = 99_999_999
	ctx := t.Context()
	_, err := s.Repo(ctx, Repo{Owner: s.repo.Owner, Name: unique("none-")})
	requireFault(t, err, codes.NotFound, "repository "+s.repo.Owner+"/none-")
	_, err = s.Issue(ctx, s.repo, none)
	requireFault(t, err, codes.NotFound, "issue 99999999 in")
	_, err = s.Comments(ctx, s.repo, none, 1)
	requireFault(t, err, codes.NotFound, "issue 99999999 in")
	_, _, err = s.Comment(ctx, s.repo, none)
	requireFault(t, err, codes.NotFound, "comment 99999999 in")
	_, err = s.Pull(ctx, s.repo, none)
	requireFault(t, err, codes.NotFound, "pull request 99999999 in")
	_, err = s.Protected(ctx, s.repo, unique("none-"), true)
	requireFault(t, err, codes.NotFound, "branch none-")
	_, err = s.EditIssue(ctx, s.repo, &pb.IssueEdit{Number: none, State: "closed"})
	requireFault(t, err, codes.NotFound, "issue 99999999 in")
	assert.NotErrorIs(t, err, fault.ErrAnswerLost)
}

func (s *subject) testIssue(t *testing.T) {
	ctx, marker := t.Context(), unique("op-")
	plain, odd, me := s.label(t, suiteLabels[0]), s.label(t, suiteLabels[1]), must(s.Account(ctx, ""))(t).Login
	plan := &pb.NewIssue{Title: "WIP: <b>&", Body: awkwardText + marker, Labels: []*pb.Label{odd}, Assignees: []string{me}, Milestone: s.milestone(t)}
	made := must(s.CreateIssue(ctx, s.repo, plan))(t)
	assert.Equal(t, []string{odd.GetName()}, made.GetLabels())
	assert.Empty(t, made.GetWarnings())
	findsAgain(t, s.FindIssue, s.repo, plan, marker, made)

	edit := func(edit *pb.IssueEdit) (*pb.WriteResult, *pb.Issue) {
		edit.Number = made.GetNumber()
		return must(s.EditIssue(ctx, s.repo, edit))(t), must(s.Issue(ctx, s.repo, made.GetNumber()))(t)
	}
	result, issue := edit(&pb.IssueEdit{AddLabels: []*pb.Label{plain}})
	assert.ElementsMatch(t, suiteLabels, result.GetLabels())
	assert.Equal(t, []string{plan.GetTitle(), plan.GetBody(), "open", me, suiteMilestone, made.GetUrl()},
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

func (s *subject) testFilters(t *testing.T) {
	ctx, word := t.Context(), unique("word")
	both, me := []*pb.Label{s.label(t, suiteLabels[0]), s.label(t, suiteLabels[1])}, must(s.Account(ctx, ""))(t).Login
	first := must(s.CreateIssue(ctx, s.repo, &pb.NewIssue{Title: "First", Body: "has " + word, Labels: both}))(t).GetNumber()
	second := must(s.CreateIssue(ctx, s.repo, &pb.NewIssue{Title: "Second", Labels: both[:1], Assignees: []string{me}}))(t).GetNumber()
	third := must(s.CreateIssue(ctx, s.repo, &pb.NewIssue{Title: "Third"}))(t).GetNumber()
	must(s.EditIssue(ctx, s.repo, &pb.IssueEdit{Number: third, State: "closed"}))(t)
	list := func(filter IssueFilter) (numbers []int32) {
		for _, issue := range must(s.Issues(ctx, s.repo, filter, 1))(t).Items {
			if issue.GetNumber() >= first {
				numbers = append(numbers, issue.GetNumber())
			}
		}
		return numbers
	}
	soon(t, func() bool { return slices.Equal([]int32{first}, list(IssueFilter{Query: word})) })
	assert.Equal(t, []int32{second, first}, list(IssueFilter{}))
	assert.Equal(t, []int32{third, second, first}, list(IssueFilter{State: "all", Since: time.Now().Add(-time.Hour)}))
	assert.Equal(t, []int32{third}, list(IssueFilter{State: "closed"}))
	assert.Equal(t, []int32{first}, list(IssueFilter{Labels: both}))
	assert.Equal(t, []int32{second}, list(IssueFilter{Assignee: me}))
	assert.Empty(t, list(IssueFilter{Since: time.Now().Add(time.Hour)}))
	assert.Empty(t, list(IssueFilter{Query: word, Assignee: me}))
}

func (s *subject) testComments(t *testing.T) {
	ctx, marker := t.Context(), unique("op-")
	number := must(s.CreateIssue(ctx, s.repo, &pb.NewIssue{Title: "Comments"}))(t).GetNumber()
	plan := &pb.NewComment{Number: number, Body: awkwardText + marker}
	made := must(s.AddComment(ctx, s.repo, plan))(t)
	findsAgain(t, s.FindComment, s.repo, plan, marker, made)
	comment, on, err := s.Comment(ctx, s.repo, made.GetCommentId())
	require.NoError(t, err)
	assert.Equal(t, number, on)
	assert.Equal(t, plan.GetBody(), comment.GetBody())

	edited := must(s.EditComment(ctx, s.repo, &pb.CommentEdit{CommentId: made.GetCommentId(), Body: "Edited"}))(t)
	assert.Equal(t, number, edited.GetNumber())
	must(s.AddComment(ctx, s.repo, &pb.NewComment{Number: number, Body: "Second"}))(t)
	page := must(s.Comments(ctx, s.repo, number, 1))(t)
	assert.Equal(t, []string{"Edited", "Second"}, bodies(page.Items))
	assert.False(t, page.More)
	assert.Empty(t, must(s.Comments(ctx, s.repo, number, 2))(t).Items)
}

func bodies(comments []*pb.Comment) []string {
	return Map(comments, func(c **pb.Comment) string { return cmp.Or((*c).GetBody(), "(empty)") })
}
