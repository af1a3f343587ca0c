package e2e_test

import (
	"encoding/json"
	"io"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
	"forgegate/tests/rig"
)

// keptStore describes a store that a released version made: NAME.db for SQLite, or NAME.sql
// for PostgreSQL. None of its files ever changes.
type keptStore struct {
	MadeAt time.Time
	// Token is the end of the secret of an agent that is the target of the handoff "released".
	Token    string
	Contents []json.RawMessage
	Work     *keptWork
}

// keptWork is the unfinished work of an agent in acme/app, whose branches are in NAME.bundle.
type keptWork struct {
	// Token is the end of the agent's secret.
	Token string
	// Issue is the one that the agent opened, as the forge had it.
	Issue practice.Issue
	// HeldCommit and HeldPush are the ids of pending holds. Pushed is the commit of the second.
	HeldCommit, HeldPush, Pushed string
}

// keptForgeAddress is fixed, because a store knows a repository by its forge's address.
const keptForgeAddress = "127.0.0.1:18479"

// keptForge starts a forge at that address, with the public repository acme/app-site.
func keptForge(t *testing.T) (*rig.PracticeServer, func(*world)) {
	t.Helper()
	github := rig.Practice(t)
	github.Repo(t, practice.Repo{Owner: "acme", Name: "app-site", Files: map[string]string{"README.md": "# Site\n"}})
	target, err := url.Parse(github.URL)
	require.NoError(t, err)
	front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(target))
	require.NoError(t, front.Listener.Close())
	front.Listener, err = new(net.ListenConfig).Listen(t.Context(), "tcp", keptForgeAddress)
	require.NoError(t, err)
	front.Start()
	t.Cleanup(front.Close)
	return github, func(w *world) {
		onGitHub(github)(w)
		w.config.Forges[0].URL = front.URL + "/api/v3"
	}
}

// contents is all that the API shows of a store: tokens, holds, handoffs, the record and its head.
func (w *world) contents() (all []proto.Message) {
	t, ctx := w.t, w.asAdmin()
	add := func(m proto.Message, err error) {
		require.NoError(t, err)
		all = append(all, m)
	}
	add(w.admin().ListTokens(ctx, &pb.ListTokensRequest{}))
	add(w.people().ListPauses(ctx, &pb.ListPausesRequest{}))
	approvals, err := w.people().ListApprovals(ctx, &pb.ListApprovalsRequest{State: "all"})
	add(approvals, err)
	for _, approval := range approvals.GetApprovals() {
		add(w.people().ShowApproval(ctx, &pb.ShowApprovalRequest{Id: approval.GetId()}))
	}
	for _, id := range []string{"saved", "released"} {
		add(w.people().ShowHandoff(ctx, &pb.ShowHandoffRequest{Id: id}))
	}
	add(w.verify(""))
	records, err := w.admin().ExportRecords(ctx, &pb.ExportRecordsRequest{})
	require.NoError(t, err)
	for record, err := records.Recv(); err != io.EOF; record, err = records.Recv() { //nolint:errorlint // gRPC returns it bare
		add(record, err)
	}
	return all
}

// restore gives a world the kept store with that name.
func restore(name string) func(*world) {
	return func(w *world) {
		if dump, err := os.ReadFile(name + ".sql"); err == nil {
			w.config.StoreURL = gate.Secret(rig.Postgres(w.t))
			w.sql(string(dump))
			return
		}
		data, err := os.ReadFile(name + ".db")
		require.NoError(w.t, err)
		require.NoError(w.t, os.WriteFile(filepath.Join(w.config.DataDir, "forgegate.db"), data, 0o600))
	}
}

func TestStoresOfEveryReleasedFormatOpenWhole(t *testing.T) {
	t.Parallel()
	if *keepStore != "" {
		keepStores(t, *keepStore)
	}
	files, err := filepath.Glob("testdata/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		name := strings.TrimSuffix(file, ".json")
		t.Run(filepath.Base(name), func(t *testing.T) {
			var kept keptStore
			described, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(described, &kept))
			github, onKeptForge := keptForge(t)
			w := newWorld(t, "", onKeptForge, restore(name), func(w *world) { w.skew.Store(int64(time.Until(kept.MadeAt))) })

			contents := w.contents()
			require.Len(t, contents, len(kept.Contents))
			for i, got := range contents {
				want := got.ProtoReflect().New().Interface()
				require.NoError(t, protojson.Unmarshal(kept.Contents[i], want))
				assert.True(t, proto.Equal(want, got), "want %v, got %v", want, got)
			}
			codex := agent{t: t, w: w, via: "mcp", token: "fg_" + kept.Token}
			assert.Equal(t, "設計を書く", ask[pb.GetInstructionResponse](codex, "get_instruction", obj{"id": "released"}).GetInstruction().GetBody())
			ask[pb.SubmitResultResponse](codex, "submit_result", obj{"id": "released", "body": "Done"})
			_, err = w.people().Pause(w.person(""), &pb.PauseRequest{Agent: "chatgpt", Resume: true})
			require.ErrorContains(t, err, "the pause is by admin")
			w.pause("chatgpt", true)
			if kept.Work != nil {
				w.restart() // A second start finds the migration done.
				finishKeptWork(w, github, name, kept.Work)
			}
			_, err = w.verify("")
			require.NoError(t, err, "and the chain goes on")
		})
	}
}

func finishKeptWork(w *world, github *rig.PracticeServer, name string, work *keptWork) {
	t := w.t
	app := github.Repo(t, practice.Repo{Owner: "acme", Name: "app", Private: true})
	app.AddIssue(work.Issue)
	bundle, err := filepath.Abs(name + ".bundle")
	require.NoError(t, err)
	cloneOf(t, bundle, "--bare").git("push", "--all", github.GitURL(github.Token, "acme/app"))
	claude := agent{t: t, w: w, via: "mcp", token: "fg_" + work.Token, repo: "acme/app"}

	held := claude.in(repo{name: "acme/app-site"}).isHeld("flow", "create_issue", obj{"title": "After a private read"})
	require.Len(t, held.GetHolds(), 1)
	assert.Contains(t, held.GetHolds()[0].GetMessage(), "repository acme/app,")
	assert.Contains(t, claude.does("create_issue", obj{"title": "An issue", "request_id": "first"}).GetNote(), "repeats")
	claude.does("update_issue", obj{"issue_number": 1, "title": "Still its own"})
	assert.Contains(t, claude.does("commit_files", commit("ci", file("own.txt", "x"))).GetWarnings()[0], work.HeldCommit)
	claude.does("commit_files", commit("theirs", file("cleared.txt", "x")))
	w.agent("claude", repo{name: "acme/app"}).isHeld("branch_ownership", "commit_files", commit("ci", file("other.txt", "x")))

	for _, id := range []string{work.HeldCommit, work.HeldPush} {
		approval := w.approve(&pb.WriteResult{ApprovalId: id}, 0)
		assert.Equal(t, "done", approval.GetState(), approval.GetReason())
	}
	instructions, err := app.File("ci", "AGENTS.md")
	require.NoError(t, err)
	assert.Equal(t, "# Agents\n", instructions)
	assert.Equal(t, work.Pushed, app.Head("pushed"))
	claude.does("delete_branch", obj{"branch": "ci"})

	cleared, err := w.people().ListClearances(w.asAdmin(), &pb.ListClearancesRequest{})
	require.NoError(t, err)
	require.Len(t, cleared.GetClearances(), 1)
	_, err = w.people().EndClearance(w.asAdmin(), &pb.EndClearanceRequest{Id: cleared.GetClearances()[0].GetId()})
	require.NoError(t, err)
	id := claude.isHeld("branch_ownership", "commit_files", commit("theirs", file("ended.txt", "x")))
	assert.Equal(t, "done", w.approve(id, 1).GetState())
	cleared, err = w.people().ListClearances(w.asAdmin(), &pb.ListClearancesRequest{})
	require.NoError(t, err)
	assert.Equal(t, id.GetApprovalId(), cleared.GetClearances()[0].GetApprovalId())
}
