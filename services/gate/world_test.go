package gate_test

// These tests call a gate in process, on the practice forge. They never sleep: they move
// the gate's clock, and run its recovery by hand.

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

const (
	app      = "acme/app"
	vault    = "acme/vault"
	workflow = ".github/workflows/ci.yml"
)

// world is a gate and its forge, which has the public acme/app with issue 1, and the private acme/vault.
type world struct {
	pb.GateServiceClient
	pb.PeopleServiceClient
	pb.RulesServiceClient
	pb.GitServiceClient

	t          *testing.T
	forge      *practice.Forge
	app, vault *practice.Repository
	botToken   string
	config     gate.Config
	gate       *gate.Gate
	skew       *atomic.Int64
	// claude and admin are the contexts of two callers.
	claude, admin context.Context
}

// policy has the files of a policy folder, by name.
type policy map[string]string

func newWorld(t *testing.T, files policy, tweaks ...func(*world)) *world {
	t.Helper()
	forge, err := practice.Start()
	require.NoError(t, err)
	t.Cleanup(func() { _ = forge.Close() })
	w := &world{t: t, forge: forge, skew: new(atomic.Int64)}
	w.app = w.addRepo("app", false)
	w.vault = w.addRepo("vault", true)
	w.botToken = forge.AddUser("bot")
	w.config = gate.Config{
		Forges:  []gate.Forge{{ForgeConfig: gate.ForgeConfig{Name: "github", Kind: "github", URL: forge.APIURL, Token: gate.Secret(w.botToken)}}},
		Policy:  gate.PolicySource{Repos: []string{"acme/*"}},
		DataDir: t.TempDir(),
		Settle:  time.Millisecond,
		Now:     func() time.Time { return time.Now().Add(time.Duration(w.skew.Load())) },
	}
	w.setPolicy(files)
	for _, tweak := range tweaks {
		tweak(w)
	}
	w.open()
	t.Cleanup(func() { require.NoError(t, w.gate.Close()) })
	return w
}

func (w *world) addRepo(name string, private bool) *practice.Repository {
	repo, err := w.forge.AddRepo(practice.Repo{
		Owner: "acme", Name: name, Private: private, Files: map[string]string{"flag": "off\n"}, Labels: []string{"bug", "ui"}, Milestones: []string{"v1"},
	})
	require.NoError(w.t, err)
	repo.AddIssue(practice.Issue{Title: "A person's issue", Body: "As it was.", Author: "bot", Labels: []string{"bug"}})
	return repo
}

// setPolicy takes effect when the gate is next opened.
func (w *world) setPolicy(files policy) {
	if files == nil {
		return
	}
	w.config.Policy.Dir = w.t.TempDir()
	for name, text := range files {
		require.NoError(w.t, os.WriteFile(filepath.Join(w.config.Policy.Dir, name), []byte(text), 0o600))
	}
}

func (w *world) open() {
	g, err := gate.Open(w.t.Context(), w.config)
	require.NoError(w.t, err)
	w.gate = g
	w.GateServiceClient = pb.NewGateServiceClient(g.Conn())
	w.PeopleServiceClient = pb.NewPeopleServiceClient(g.Conn())
	w.RulesServiceClient = pb.NewRulesServiceClient(g.Conn())
	w.GitServiceClient = pb.NewGitServiceClient(g.Conn())
	w.claude, w.admin = w.agent("claude"), w.as(g.AdminToken())
}

func (w *world) reopen() {
	require.NoError(w.t, w.gate.Close())
	w.open()
}

func (w *world) as(token string) context.Context {
	return metadata.AppendToOutgoingContext(w.t.Context(), pb.HeaderAuthorization, "Bearer "+token)
}

func (w *world) agent(name string) context.Context {
	token, err := w.gate.AgentToken(name)
	require.NoError(w.t, err)
	return w.as(token)
}

// pass moves the clock, and lets the gate do what it would have done meanwhile.
func (w *world) pass(d time.Duration) {
	w.skew.Add(int64(d))
	require.NoError(w.t, w.gate.Recover(w.t.Context()))
}

// losingOutcomes runs a write while the store takes its decision but not its outcome.
func (w *world) losingOutcomes(write func()) {
	w.sql(`CREATE TRIGGER down BEFORE INSERT ON records WHEN NEW.result IN ('done', 'failed') BEGIN SELECT raise(FAIL, 'the store is down'); END`)
	write()
	w.sql(`DROP TRIGGER down`)
}

func (w *world) sql(statement string) {
	db, err := sql.Open("sqlite", filepath.Join(w.config.DataDir, "forgegate.db")+"?_pragma=busy_timeout(10000)")
	require.NoError(w.t, err)
	_, err = db.ExecContext(w.t.Context(), statement)
	require.NoError(w.t, err)
	require.NoError(w.t, db.Close())
}

func (w *world) answered(status string, result *pb.WriteResult, err error) *pb.WriteResult {
	w.t.Helper()
	require.NoError(w.t, err)
	require.Equal(w.t, status, result.GetStatus(), "%v", result)
	return result
}

func (w *world) done(result *pb.WriteResult, err error) *pb.WriteResult {
	w.t.Helper()
	return w.answered("done", result, err)
}

// held returns the id of the hold.
func (w *world) held(result *pb.WriteResult, err error) string {
	w.t.Helper()
	return w.answered("held", result, err).GetApprovalId()
}

// failure returns a call's error as "Code: message", which is "OK: " for none.
func failure[T any](_ T, err error) string {
	s := status.Convert(err)
	return s.Code().String() + ": " + s.Message()
}

func code[T any](_ T, err error) codes.Code { return status.Code(err) }

func (w *world) show(id string) *pb.Approval {
	w.t.Helper()
	shown, err := w.ShowApproval(w.admin, &pb.ShowApprovalRequest{Id: id})
	require.NoError(w.t, err)
	return shown
}

func (w *world) approve(id string) *pb.Approval {
	w.t.Helper()
	approval, err := w.Approve(w.admin, &pb.ApproveRequest{Id: id, Sha256: w.show(id).GetSha256()})
	require.NoError(w.t, err)
	return approval
}

func (w *world) read(repo string) {
	w.t.Helper()
	_, err := w.GetIssue(w.claude, &pb.GetIssueRequest{Repo: repo, IssueNumber: 1})
	require.NoError(w.t, err)
}

// records lists the audit log's rows with a result, or else its decisions, newest first.
func (w *world) records(result string) []*pb.Record {
	w.t.Helper()
	list, err := w.ListRecords(w.admin, &pb.ListRecordsRequest{Filter: &pb.RecordFilter{Result: result}, WithInputs: true})
	require.NoError(w.t, err)
	return list.GetRecords()
}

func comment(repo, body string) *pb.AddCommentRequest {
	return &pb.AddCommentRequest{Repo: repo, IssueNumber: 1, Body: body}
}

func addFile(branch, path string) *pb.CommitFilesRequest {
	return &pb.CommitFilesRequest{Repo: app, Branch: branch, Message: "Add " + path, Files: []*pb.FileChange{{Path: path, Content: new("x\n")}}}
}

func setFlag(from, to string) *pb.CommitFilesRequest {
	return &pb.CommitFilesRequest{
		Repo: app, Branch: "work", Message: "Set the flag", Files: []*pb.FileChange{{Path: "flag", Edits: []*pb.Edit{{OldText: from, NewText: to}}}},
	}
}

// openPull opens pull request 2 of acme/app, from the branch "work".
func (w *world) openPull() {
	w.t.Helper()
	w.done(w.CommitFiles(w.claude, addFile("work", "a.txt")))
	w.done(w.CreatePullRequest(w.claude, &pb.CreatePullRequestRequest{Repo: app, Head: "work", Title: "Work"}))
}

// rule is a policy of one rule named "own".
func rule(definitions string) policy {
	return policy{"own.rego": "package forgegate.rules.own\n\n" + definitions}
}
