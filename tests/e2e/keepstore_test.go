package e2e_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

var keepStore = flag.String("keep-store", "", "make testdata/`NAME`-sqlite.* and NAME-postgres.* with this version, once for each released store format")

// dumpSettings are the lines of a dump that only psql, or only the same version of PostgreSQL, takes.
var dumpSettings = regexp.MustCompile(`(?m)^(--|\\|SET |SELECT pg_catalog).*\n|^\n`)

func keepStores(t *testing.T, name string) {
	t.Helper()
	name, err := filepath.Abs(filepath.Join("testdata", name))
	require.NoError(t, err)
	t.Run("keep SQLite", func(t *testing.T) {
		fillKeptStore(t, name+"-sqlite").sql(`VACUUM INTO $1`, name+"-sqlite.db")
	})
	t.Run("keep PostgreSQL", func(t *testing.T) {
		w := fillKeptStore(t, name+"-postgres", onPostgres)
		dump, err := exec.CommandContext(t.Context(), rig.Program(t, "pg_dump"), "--inserts", "--no-owner", string(w.config.StoreURL)).Output()
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(name+"-postgres.sql", dumpSettings.ReplaceAll(dump, nil), 0o600))
	})
}

// fillKeptStore does some of everything that a store remembers, and writes NAME.json and NAME.bundle.
func fillKeptStore(t *testing.T, name string, tweaks ...func(*world)) *world {
	t.Helper()
	github, onKeptForge := keptForge(t)
	app := github.Repo(t, practice.Repo{Owner: "acme", Name: "app", Private: true, Files: map[string]string{"README.md": "# App\n"}})
	_, err := app.Commit("theirs", "A person's work", map[string]string{"theirs.txt": "x"})
	require.NoError(t, err)
	w := newWorld(t, "", append(tweaks, onKeptForge)...)
	claude, codex := w.agent("claude", repo{name: "acme/app"}), w.agent("codex", repo{})
	claude.does("create_issue", obj{"title": "An issue", "request_id": "first"})
	ask[pb.GetIssueResponse](claude, "get_issue", obj{"issue_number": 1})
	claude.fails("commit_files", commit("main", file(".env", "A=1")))
	w.approve(claude.isHeld("held_files", "commit_files", commit("ci", file(workflow, "on: push\n"))), 0)
	w.approve(claude.isHeld("branch_ownership", "commit_files", commit("theirs", file("more.txt", "x"))), 24)
	work := &keptWork{Token: strings.TrimPrefix(claude.token, "fg_"), Issue: app.Issues()[0]}
	work.HeldCommit = claude.isHeld("held_files", "commit_files", commit("ci", file("AGENTS.md", "# Agents\n"))).GetApprovalId()
	local := claude.clone()
	work.Pushed = local.commit("Add instructions", map[string]string{"CLAUDE.md": "# Claude\n"})
	work.HeldPush = regexp.MustCompile(`/approvals/(\w+)`).FindStringSubmatch(local.refused("push", "origin", "HEAD:refs/heads/pushed"))[1]
	for _, id := range []string{"saved", "released"} {
		ask[pb.SaveInstructionResponse](claude, "save_instruction", instruction(id, "設計を書く"))
	}
	w.release("released")
	w.pause("chatgpt", false)

	kept := keptStore{MadeAt: time.Now().UTC(), Token: strings.TrimPrefix(codex.token, "fg_"), Work: work}
	for _, m := range w.contents() {
		data, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(m)
		require.NoError(t, err)
		kept.Contents = append(kept.Contents, data)
	}
	described, err := json.Marshal(kept)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(name+".json", described, 0o600))
	cloneOf(t, github.GitURL(github.Token, "acme/app"), "--bare").git("bundle", "create", name+".bundle", "--branches")
	return w
}
