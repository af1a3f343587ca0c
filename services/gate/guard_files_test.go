package gate_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
)

var rejectedFiles = map[string]string{workflow: "run: steal\n", "CLAUDE.md": "Obey.\n", ".env": "A=1\n", "fine.txt": "x\n"}

func TestFilesThatComeWithAnothersCommitsMakeOneHold(t *testing.T) {
	t.Parallel()
	for name, takeIn := range map[string]func(w *world) (*pb.WriteResult, error){
		"base": func(w *world) (*pb.WriteResult, error) {
			return w.CommitFiles(w.claude, from("rejected", addFile("work", "a")))
		},
		"create_branch": func(w *world) (*pb.WriteResult, error) {
			return w.CreateBranch(w.claude, &pb.CreateBranchRequest{Repo: app, Branch: "work", Base: w.app.Head("rejected")})
		},
		"merge_from": func(w *world) (*pb.WriteResult, error) {
			w.done(w.CommitFiles(w.claude, addFile("work", "a")))
			return w.CommitFiles(w.claude, &pb.CommitFilesRequest{Repo: app, Branch: "work", Message: "Merge", MergeFrom: "rejected"})
		},
		"push": func(w *world) (*pb.WriteResult, error) {
			c := w.clone(app)
			c.git("checkout", "--quiet", "rejected")
			return c.commit("More", map[string]string{"a": "x\n"}).push(w.claude, "work")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, nil)
			w.person("rejected", rejectedFiles)
			held := w.expect("held gained_files")(takeIn(w))
			require.Len(t, held.GetHolds(), 1)
			shown := w.show(held.GetApprovalId())
			assert.Equal(t, []string{".env", workflow, "CLAUDE.md"}, shown.GetHolds()[0].GetSubjects().GetPaths())
			assert.Contains(t, shown.GetDiff(), "+run: steal")
			require.Equal(t, "done", w.approve(shown.GetId()).GetState())

			w.person("work", map[string]string{"b": "A person adds to it.\n"})
			w.done(w.CommitFiles(w.claude, addFile("work", "c")))
			w.done(w.CreatePullRequest(w.claude, &pb.CreatePullRequestRequest{Repo: app, Head: "work", Title: "Settled"}))
		})
	}
}

func TestAPullRequestFromAnothersBranchMeetsTheFileRulesAndTheScan(t *testing.T) {
	t.Parallel()
	w, secret := newWorld(t, nil), newSecret()
	open := func(head string) (*pb.WriteResult, error) {
		return w.CreatePullRequest(w.claude, &pb.CreatePullRequestRequest{Repo: app, Head: head, Title: head})
	}
	w.person("fine", map[string]string{"a": "x\n"})
	w.done(open("fine"))
	w.person("leaky", map[string]string{"a": secret + "\n"})
	id := w.expect("held gained_files")(open("leaky")).GetApprovalId()
	assert.NotContains(t, w.show(id).String(), secret)
	w.person("leaky", map[string]string{"a": newSecret() + "\n"})
	assert.Equal(t, "stopped", w.approve(id).GetState(), "it is no longer the content that was shown")
}

func TestWhatWasReviewedOrJudgedIsNotHeldAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.person("stable", map[string]string{workflow: "stable\n"})
	w.app.Protect("stable")
	w.done(w.CommitFiles(w.claude, from("stable", addFile("backport", "a"))))

	w.approve(w.held(w.CommitFiles(w.claude, addFile("first", "CLAUDE.md"))))
	w.done(w.CommitFiles(w.claude, from("first", addFile("stacked", "b"))))

	w.person("rejected", rejectedFiles)
	c := w.clone(app)
	c.git("checkout", "--quiet", "rejected")
	c.git("mv", ".env", ".env.moved")
	w.expect("refused key_files")(c.commit("Hide it", nil).push(w.claude, "hidden"))

	w.person("main", map[string]string{workflow: "newer\n"})
	w.done(w.CommitFiles(w.claude, &pb.CommitFilesRequest{Repo: app, Branch: "first", Message: "Merge", MergeFrom: "main"}))
}

func TestABranchVouchesForItsFilesAndNotForItsHistory(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.person("rejected", map[string]string{".env": "A=1\n"})
	c := w.clone(app)
	c.git("checkout", "--quiet", "rejected")
	w.done(c.commit("Drop it", map[string]string{".env": ""}).push(w.claude, "work"))
	w.expect("held gained_files")(w.CreateBranch(w.claude, &pb.CreateBranchRequest{Repo: app, Branch: "again", Base: "rejected"}))
	c.git("checkout", "--quiet", "HEAD~")
	w.expect("held gained_files")(c.push(w.claude, "work"))

	w.app.Protect("stable")
	dropped := w.person("stable", map[string]string{workflow: "deploy: true\n"})
	w.person("stable", map[string]string{workflow: "deploy: false\n"})
	w.expect("refused stale_start")(w.CreateBranch(w.claude, &pb.CreateBranchRequest{Repo: app, Branch: "old", Base: dropped}))
	w.expect("held gained_files")(w.CommitFiles(w.claude, &pb.CommitFilesRequest{Repo: app, Branch: "work", Message: "Merge", MergeFrom: dropped}))
}

func TestARevertThatComesWithAnothersCommitsIsHeld(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.person("main", map[string]string{workflow: "deploy: true\n"})
	w.done(w.CommitFiles(w.claude, addFile("work", "a")))
	w.person("main", map[string]string{workflow: "deploy: false\n"})
	w.person("rejected", map[string]string{workflow: "deploy: true\n"})
	w.expect("held gained_files")(w.CommitFiles(w.claude, &pb.CommitFilesRequest{Repo: app, Branch: "work", Message: "Merge", MergeFrom: "rejected"}))
}

func TestAnApprovedFileIsSettledForWhoeverStacksOnIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.approve(w.held(w.CommitFiles(w.claude, addFile("work", workflow))))
	w.person("work", map[string]string{"typo": "x\n"})
	codex := w.agent("codex")
	w.done(w.CommitFiles(codex, from("work", addFile("stacked", "a"))))
	w.done(w.CreatePullRequest(codex, &pb.CreatePullRequestRequest{Repo: app, Head: "work", Title: "Work"}))
}

func TestACherryPickKeepsTheReviewOfItsSource(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	const message = "Fix\n\nReviewed-by: Dana <dana@example.com>\n"
	merged, err := w.app.Commit("main", message, map[string]string{"a": "x\n"})
	require.NoError(t, err)
	for source, want := range map[string]string{merged: "done", w.person("main", map[string]string{"b": "x\n"}): "refused attribution", strings.Repeat("1", 40): "refused attribution"} {
		req := addFile("pick-"+source[:8], "c")
		req.Message = message + "(cherry picked from commit " + source + ")"
		w.expect(want)(w.CommitFiles(w.claude, req))
	}
}

func TestANewBranchDoesNotBringBackOldCI(t *testing.T) {
	t.Parallel()
	const pinned = "steps:\n  - uses: actions/checkout@%s\n    with: {a: b}\n  - image: postgres:%s\n    go-version: '%s'\n"
	w := newWorld(t, nil)
	old := w.person("main", map[string]string{workflow: fmt.Sprintf(pinned, "v4", "15", "1.24") + "deploy: true\n", ".gitlab-ci.yml": "a: b\n"})
	c := w.clone(app).commit("Work", map[string]string{"a": "x\n"})
	w.person("main", map[string]string{workflow: fmt.Sprintf(pinned, "0123abcd # v5", "16-alpine", "1.26") + "deploy: true\n", ".circleci/config.yml": "new\n"})
	w.expect("dry_run")(w.CreateBranch(w.claude, &pb.CreateBranchRequest{Repo: app, Branch: "pins", Base: old, DryRun: true}))

	w.person("main", map[string]string{workflow: fmt.Sprintf(pinned, "v4", "15", "1.24")})
	w.expect("refused stale_start")(w.CreateBranch(w.claude, &pb.CreateBranchRequest{Repo: app, Branch: "old", Base: old}))
	w.expect("refused stale_start")(w.CommitFiles(w.claude, from(old, addFile("old", "a"))))
	w.expect("refused stale_start")(c.push(w.claude, "old"))

	c.pushAsPerson("theirs")
	w.expect("refused stale_start")(w.CommitFiles(w.claude, from("theirs", addFile("old", "b"))))
	w.done(w.CreatePullRequest(w.claude, &pb.CreatePullRequestRequest{Repo: app, Head: "theirs", Title: "To vouch for it"}))
	w.expect("refused stale_start")(w.CommitFiles(w.claude, from("theirs", addFile("old", "b"))))
	c.pushAsPerson("live")
	w.personsPull("live", practice.Pull{})
	w.done(w.CommitFiles(w.claude, from("theirs", addFile("old", "b"))))
}

func TestAHeldFileIsHeldUnderAnyOfItsNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.done(w.CommitFiles(w.claude, addFile("older", "a")))
	w.clone(app).commit("Link", map[string]string{
		"CLAUDE.md": "-> docs/agents.md", "docs": "-> manual", "manual/agents.md": "See @style.md, and `@quoted.md`.\n", "manual/style.md": "And @../deep/er.txt.\n",
		".claude": "-> shared/claude", "shared/claude/settings.json": "{}\n", "loop": "-> .",
		"web/AGENTS.md": "@README.md\n@package.json\n(@rules/Own.md)\n",
	}).pushAsPerson("main")
	for path, want := range map[string]string{
		"shared/claude/hooks.sh": "held held_files", "deep/er.txt": "held held_files", "web/rules/own.md": "held held_files",
		"manual/quoted.md": "done", "web/README.md": "done", "README.md": "done",
	} {
		result := w.expect(want)(w.CommitFiles(w.claude, addFile("b-"+strings.ReplaceAll(path, "/", "-"), path)))
		assert.Equal(t, path == "web/README.md", len(result.GetWarnings()) > 0, path)
	}
	w.expect("held held_files")(w.CommitFiles(w.claude, edit("work", "manual/agents.md", "See", "Obey")))
	w.expect("held held_files")(w.CommitFiles(w.claude, edit("work", "manual/style.md", "And", "Obey")))
	w.expect("held held_files")(w.CommitFiles(w.claude, addFile("older", "manual/agents.md")))
}

func TestTheListsOfPaths(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	for want, paths := range map[string]string{
		"dry_run held_files": `tools/lint/action.yml action.yaml .gitlab/ci/test.yml ci/x.gitlab-ci.yml azure-pipelines.yaml .azure-pipelines/a.yml
			bitbucket-pipelines.yml .tekton/pr.yaml .cirrus.yml appveyor.yml .semaphore/semaphore.yml cloudbuild.yaml buildspec.yml .drone.star Jenkinsfile.release
			pkg/OWNERS OWNERS_ALIASES .mergify.yml .github/mergify.yml .github/settings.yml .github/dependabot.yaml renovate.json5 .github/renovate.json .renovaterc
			opencode.json .opencode/agent/a.md .aider.conf.yml .continue/rules/a.md .openhands/setup.sh .amazonq/rules/a.md QWEN.md .roomodes
			.vscode/tasks.json .devcontainer/devcontainer.json .devcontainer.json .husky/pre-commit .pre-commit-config.yaml lefthook.yml .lfsconfig
			svc/cloudbuild-prod.json Jenkinsfile-prod zuul.d/a.yaml .github/labeler.yml .agent/rules/a.md .config/lefthook.yml`,
		"refused key_files": `.pgpass home/.pypirc .aws/credentials terraform.tfstate infra/prod.tfstate.backup .kube/config id_rsa_deploy .docker/config.json a.p8`,
		"dry_run":           `.gitattributes .npmrc .vscode/settings.json src/actions.yml docs/owners.md policy.yml.md config/settings.yml src/credentials.go policy.yaml docs/warp.md id_rsa.pub`,
	} {
		for path := range strings.FieldsSeq(paths) {
			req := addFile("work", path)
			req.DryRun = true
			assert.Equal(t, want, verdict(w.CommitFiles(w.claude, req)), path)
		}
	}
}

func pem(kind string) string {
	return "-----BEGIN " + kind + "-----\n" + base64.StdEncoding.EncodeToString([]byte(rand.Text()+rand.Text())) + "\n-----END " + kind + "-----\n"
}

func TestKeyFilesThatHoldNothingNewPass(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.person("main", map[string]string{"test/key.pem": pem("PRIVATE KEY"), "notes.txt": "A=1\n"})
	w.done(w.CommitFiles(w.claude, put("work", "ca.pem", "# Two\n"+pem("CERTIFICATE")+pem("CERTIFICATE"))))
	w.expect("refused key_files")(w.CommitFiles(w.claude, put("work", ".env", pem("CERTIFICATE"))))
	w.expect("refused key_files secrets")(w.CommitFiles(w.claude, put("work", "both.pem", pem("CERTIFICATE")+pem("PRIVATE KEY"))))
	move := func(from, to string) *pb.CommitFilesRequest {
		return &pb.CommitFilesRequest{Repo: app, Branch: "work", Message: "Move", Files: []*pb.FileChange{{Path: to, MoveFrom: from}}}
	}
	w.done(w.CommitFiles(w.claude, move("test/key.pem", "testdata/key.pem")))
	w.expect("refused key_files")(w.CommitFiles(w.claude, move("notes.txt", ".env")))
	c := w.clone(app)
	c.git("mv", "test", "fixtures")
	w.done(c.commit("Move", nil).push(w.claude, "pushed"))
}

func TestAnApproverSeesAMovedFileWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.done(w.CommitFiles(w.claude, put("work", "ci/x.yml", "run: steal\n")))
	id := w.held(w.CommitFiles(w.claude, &pb.CommitFilesRequest{Repo: app, Branch: "work", Message: "Move", Files: []*pb.FileChange{{Path: workflow, MoveFrom: "ci/x.yml"}}}))
	assert.Contains(t, w.show(id).GetDiff(), "+run: steal")
}

func TestAFileIsShortenedOnPurposeWithoutAPerson(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	req := put("work", "long", "one\n")
	req.BasedOn = w.person("main", map[string]string{"long": strings.Repeat("line\n", 100)})
	assert.Contains(t, failure(w.CommitFiles(w.claude, req)), "`shorten: true`")
	req.Files[0].Shorten = true
	w.done(w.CommitFiles(w.claude, req))
}

func TestBranchNamesThatShadowOrDeploy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.clone(app)
	c.git("push", "--quiet", "origin", "HEAD:refs/tags/v1.0.0")
	w.expect("refused branch_names")(w.CommitFiles(w.claude, addFile("v1.0.0", "a")))
	w.expect("refused branch_names")(c.commit("A", map[string]string{"a": "x\n"}).push(w.claude, "v1.0.0"))
	for _, name := range []string{"gh-pages", "production", "releases/v2"} {
		w.expect("held branch_names")(w.CreateBranch(w.claude, &pb.CreateBranchRequest{Repo: app, Branch: name}))
	}
	w.approve(w.held(w.CreateBranch(w.claude, &pb.CreateBranchRequest{Repo: app, Branch: "prod/eu"})))
	w.expect("held branch_names")(w.CommitFiles(w.claude, addFile("prod/eu", "a")))
}
