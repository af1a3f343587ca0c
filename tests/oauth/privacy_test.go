package oauth_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
)

const vault = "acme/vault"

// hold asks for a write that waits for a person, and returns the approval's id.
func (w *world) hold(token, branch string) string {
	held, err := pb.NewGateServiceClient(w.atMCP()).CommitFiles(w.as(token), &pb.CommitFilesRequest{
		Repo: vault, Branch: branch, Message: "Add a job", Files: []*pb.FileChange{{Path: ".github/workflows/job.yml", Content: new("on: push\n")}},
	})
	require.NoError(w.t, err)
	require.NotEmpty(w.t, held.GetApprovalId())
	return held.GetApprovalId()
}

func TestNoCacheOrListShowsOnePersonWhatOnlyAnotherMayRead(t *testing.T) {
	t.Parallel()
	g := newGitHub(t)
	ann, bob := g.user(practice.Token{Login: "ann"}), g.user(practice.Token{Login: "bob", Teams: []string{"partners/any"}, Repos: []string{"acme/app"}})
	c, agents, people := g.client(callback), pb.NewGateServiceClient(g.atMCP()), pb.NewPeopleServiceClient(g)
	anns, bobs := c.connect(ann).access, c.connect(bob).access
	issue, err := agents.CreateIssue(g.as(anns), &pb.CreateIssueRequest{Repo: vault, Title: "Inside"})
	require.NoError(t, err)
	approval := g.hold(anns, "job")

	// Ann goes first, and so fills whatever cache there is.
	for i, read := range []func(token string) (any, error){
		func(token string) (any, error) { return g.readme(token, vault) },
		func(token string) (any, error) {
			return agents.ListFiles(g.as(token), &pb.ListFilesRequest{Repo: vault})
		},
		func(token string) (any, error) {
			return agents.ListCommits(g.as(token), &pb.ListCommitsRequest{Repo: vault})
		},
		func(token string) (any, error) {
			return agents.ListBranches(g.as(token), &pb.ListBranchesRequest{Repo: vault})
		},
		func(token string) (any, error) {
			return agents.ListLabels(g.as(token), &pb.ListLabelsRequest{Repo: vault})
		},
		func(token string) (any, error) {
			return agents.ListIssues(g.as(token), &pb.ListIssuesRequest{Repo: vault})
		},
		func(token string) (any, error) {
			return agents.SearchCode(g.as(token), &pb.SearchCodeRequest{Repo: vault, Query: "inside"})
		},
		func(token string) (any, error) {
			return agents.GetIssue(g.as(token), &pb.GetIssueRequest{Repo: vault, IssueNumber: issue.GetNumber()})
		},
		func(token string) (any, error) {
			return agents.GetApproval(g.as(token), &pb.GetApprovalRequest{ApprovalId: approval})
		},
	} {
		_, err := read(anns)
		require.NoError(t, err, i)
		_, err = read(bobs)
		assert.Equal(t, codes.NotFound, status.Code(err), i)
	}

	annsSession, bobsSession := ann.console(), bob.console()
	_, err = people.Reject(g.as(annsSession), &pb.RejectRequest{Id: g.hold(anns, "other"), Reason: "not in the vault"})
	require.NoError(t, err)
	for i, look := range []func(session string) (any, error){
		func(session string) (any, error) {
			return people.ListApprovals(g.as(session), &pb.ListApprovalsRequest{})
		},
		func(session string) (any, error) {
			return people.ShowApproval(g.as(session), &pb.ShowApprovalRequest{Id: approval})
		},
		func(session string) (any, error) {
			return people.ShowRecord(g.as(session), &pb.ShowRecordRequest{Id: approval})
		},
		func(session string) (any, error) { return people.GetActivity(g.as(session), &pb.GetActivityRequest{}) },
		func(session string) (any, error) {
			return people.ListRecords(g.as(session), &pb.ListRecordsRequest{WithInputs: true})
		},
		func(session string) (any, error) { return agents.ListRepos(g.as(session), &pb.ListReposRequest{}) },
	} {
		// The chart names no repository, but does name the rule that held the write.
		assert.Regexp(t, "vault|held_files", fmt.Sprint(look(annsSession)), i)
		assert.NotRegexp(t, "vault|held_files", fmt.Sprint(look(bobsSession)), i)
	}
}

func TestTextThatMayComeFromAPrivateRepositoryIsShownOnlyToItsReaders(t *testing.T) {
	t.Parallel()
	const site, quoted = "acme/site", "Quoted from inside"
	g := newGitHub(t)
	g.forge.Repo(t, practice.Repo{Owner: "acme", Name: "site", Files: map[string]string{"README.md": "open"}})
	ann, bob := g.user(practice.Token{Login: "ann"}), g.user(practice.Token{Login: "bob", Teams: []string{"partners/any"}, Repos: []string{"acme/app", site}})
	agents, people := pb.NewGateServiceClient(g.atMCP()), pb.NewPeopleServiceClient(g)
	token, anns, bobs := g.client(callback).connect(ann).access, g.as(ann.console()), g.as(bob.console())
	seen := func(by context.Context, id string) []string {
		return []string{
			fmt.Sprint(people.ListApprovals(by, &pb.ListApprovalsRequest{State: "all"})),
			fmt.Sprint(people.ShowApproval(by, &pb.ShowApprovalRequest{Id: id})),
			fmt.Sprint(people.ListRecords(by, &pb.ListRecordsRequest{WithInputs: true})),
			fmt.Sprint(people.ShowRecord(by, &pb.ShowRecordRequest{Id: id})),
		}
	}
	ask := func(repo, title, body string) string {
		held, err := agents.CreateIssue(g.as(token), &pb.CreateIssueRequest{Repo: repo, Title: title, Body: body})
		require.NoError(t, err)
		require.NotEmpty(t, held.GetApprovalId())
		return held.GetApprovalId()
	}
	for i, text := range seen(bobs, ask(site, "Before any read", "/lgtm")) {
		assert.Contains(t, text, "Before any read", i)
	}

	_, err := g.readme(token, vault)
	require.NoError(t, err)
	_, err = agents.CreateIssue(g.as(token), &pb.CreateIssueRequest{Repo: site, Title: quoted, DryRun: true})
	require.NoError(t, err)
	_, err = agents.CreateIssue(g.as(token), &pb.CreateIssueRequest{Repo: site, Title: "Wrong", Milestone: quoted})
	require.ErrorContains(t, err, quoted)
	hidden := func(id string) {
		t.Helper()
		for i, text := range seen(anns, id) {
			assert.Contains(t, text, quoted, i)
		}
		for i, text := range seen(bobs, id) {
			assert.NotRegexp(t, quoted+"|vault", text, i)
		}
		shown, err := people.ShowApproval(anns, &pb.ShowApprovalRequest{Id: id})
		require.NoError(t, err)
		_, err = people.Approve(bobs, &pb.ApproveRequest{Id: id, Sha256: shown.GetSha256()})
		assert.Equal(t, codes.PermissionDenied, status.Code(err))
	}
	public := ask(site, quoted, "To the public.")
	_, err = people.Reject(anns, &pb.RejectRequest{Id: public, Reason: "This is from the vault."})
	require.NoError(t, err)
	hidden(public)
	hidden(ask("acme/app", quoted, "![chart](https://images.example/chart.png)"))

	shown, err := people.ShowApproval(anns, &pb.ShowApprovalRequest{Id: ask(site, "Fit to publish", "Nothing private.")})
	require.NoError(t, err)
	_, err = people.Approve(anns, &pb.ApproveRequest{Id: shown.GetId(), Sha256: shown.GetSha256(), ClearHours: 1})
	require.NoError(t, err)
	assert.Contains(t, fmt.Sprint(people.ListClearances(anns, &pb.ListClearancesRequest{})), "vault")
	assert.NotContains(t, fmt.Sprint(people.ListClearances(bobs, &pb.ListClearancesRequest{}))+fmt.Sprint(seen(bobs, shown.GetId())), "vault")
}

func TestAReaderCannotApproveAnothersWrite(t *testing.T) {
	t.Parallel()
	g := newGitHub(t)
	ann, bob := g.user(practice.Token{Login: "ann"}), g.user(practice.Token{Login: "bob", Teams: []string{"partners/any"}, ReadOnly: true})
	held, err := pb.NewGateServiceClient(g.atMCP()).CreateIssue(g.as(g.client(callback).connect(ann).access),
		&pb.CreateIssueRequest{Repo: "acme/app", Title: "Ship", Body: "/lgtm"})
	require.NoError(t, err)
	people, bobs := pb.NewPeopleServiceClient(g), g.as(bob.console())
	shown, err := people.ShowApproval(bobs, &pb.ShowApprovalRequest{Id: held.GetApprovalId()})
	require.NoError(t, err)
	_, err = people.Approve(bobs, &pb.ApproveRequest{Id: shown.GetId(), Sha256: shown.GetSha256()})
	require.ErrorContains(t, err, "cannot write")
}

func TestAHeldWriteDoesNotOutliveItsConnection(t *testing.T) {
	onBothStores(t, func(t *testing.T, store option) {
		g := newGitHub(t, store)
		ann, c, people := g.user(practice.Token{Login: "ann"}), g.client(callback), pb.NewPeopleServiceClient(g)
		got, ctx := c.connect(ann), g.as(ann.console())
		first, second := g.hold(got.access, "first"), g.hold(got.access, "second")
		approve := func(id string) string {
			shown, err := people.ShowApproval(ctx, &pb.ShowApprovalRequest{Id: id})
			require.NoError(t, err)
			decided, err := people.Approve(ctx, &pb.ApproveRequest{Id: id, Sha256: shown.GetSha256()})
			require.NoError(t, err)
			return decided.GetState()
		}
		assert.Equal(t, "done", approve(first))
		c.post("/oauth/revoke", "token", got.refresh)
		assert.Equal(t, "stopped", approve(second))
	})
}
