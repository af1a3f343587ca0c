package oauth_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

func TestMembershipIsCheckedAgainBeforeAnAgentMayGoOn(t *testing.T) {
	t.Parallel()
	g := newGitHub(t)
	people, handoff := pb.NewPeopleServiceClient(g), &pb.ConfirmHandoffRequest{Id: "plan", Sha256: "0"}
	for login, step := range map[string]func(session string) (any, error){
		"approver": func(s string) (any, error) { return people.Approve(g.as(s), &pb.ApproveRequest{Id: "o1", Sha256: "0"}) },
		"releaser": func(s string) (any, error) { return people.ReleaseHandoff(g.as(s), handoff) },
		"accepter": func(s string) (any, error) { return people.AcceptHandoff(g.as(s), handoff) },
		"resumer":  func(s string) (any, error) { return people.Pause(g.as(s), &pb.PauseRequest{Resume: true}) },
	} {
		session := g.user(practice.Token{Login: login, Teams: []string{"acme/web"}}).console()
		g.forge.SetTeams(login)
		_, err := step(session)
		require.ErrorContains(t, err, "no longer among those who may use this gate", login)
		g.dead(session)
	}
}

func TestAConnectedAgentCanBePausedWhileTheForgeIsDown(t *testing.T) {
	onBothStores(t, func(t *testing.T, store option) {
		g := newGitHub(t, store)
		ann, people := g.user(practice.Token{Login: "ann"}), pb.NewPeopleServiceClient(g)
		g.client(callback).connect(ann)
		session := g.as(ann.console())

		g.forge.Inject(practice.Fault{Path: "/user/teams", Status: http.StatusBadGateway})
		_, err := people.Pause(session, &pb.PauseRequest{Agent: "codex"})
		require.NoError(t, err)
		_, err = people.Pause(session, &pb.PauseRequest{Agent: "codex", Resume: true})
		require.Error(t, err)
		g.forge.Heal()
		left, err := people.Pause(session, &pb.PauseRequest{Agent: "codex", Resume: true})
		require.NoError(t, err)
		assert.Empty(t, left.GetPaused())
	})
}

func TestAMentionMeansTheAuthorsOwnConnectionFirst(t *testing.T) {
	t.Parallel()
	g := newGitHub(t)
	repo := g.forge.Repo(t, practice.Repo{Owner: "acme", Name: "shop", Files: map[string]string{"a": "1"}})
	connected := map[string]string{}
	for _, login := range []string{"ann", "bob"} {
		connected[login] = g.client(callback).connect(g.user(practice.Token{Login: login, Teams: []string{"acme/web"}})).access
	}
	g.forge.AddUser("cat")
	token := g.token("codex", "agent")
	for author, invited := range map[string]string{"ann": connected["ann"], "cat": token} {
		_, err := repo.Commit(author, "Work", map[string]string{"b": "2"})
		require.NoError(t, err)
		number, err := repo.AddPull(practice.Pull{Head: author, Issue: practice.Issue{Title: "Work", Author: author}})
		require.NoError(t, err)
		repo.AddComment(number, practice.Comment{Author: author, Body: "@codex fix this"})
		for _, caller := range []string{connected["bob"], token, connected["ann"]} {
			result, err := pb.NewGateServiceClient(g.atMCP()).CommitFiles(g.as(caller), &pb.CommitFilesRequest{
				Repo: "acme/shop", Branch: author, Message: "Fix", Files: []*pb.FileChange{{Path: rig.Unique("c"), Content: new("3")}},
			})
			require.NoError(t, err)
			assert.Equal(t, caller == invited, result.GetStatus() == "done", "%s on the branch of %s", g.caller(caller).GetId(), author)
		}
	}
}
