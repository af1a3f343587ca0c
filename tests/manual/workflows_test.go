package manual_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"forgegate/practice"
	"forgegate/tests/rig"
)

const (
	githubRequest  = ".github/workflows/forgegate-request.yml"
	githubJudge    = ".github/workflows/forgegate.yml"
	forgejoJudge   = ".forgejo/workflows/forgegate.yml"
	policyFile     = ".forgegate/policy/settings.yaml"
	postingAllowed = "identity: {post_status: true}\n"
)

type workflow struct {
	text string
	Name string
	On   map[string]struct{ Workflows, Branches []string }
	Jobs map[string]struct{ Steps []step }
}

type step struct {
	Name, Uses, Run string
	With, Env       map[string]string
}

// readWorkflows returns the manual's workflows by their file names.
func readWorkflows(t *testing.T) map[string]workflow {
	all := map[string]workflow{}
	for _, p := range readManual(t) {
		for _, b := range p.blocks {
			if b.isWorkflow() {
				w := workflow{text: b.text}
				require.NoError(t, yaml.Unmarshal([]byte(b.text), &w))
				all[b.file] = w
			}
		}
	}
	require.Len(t, all, 3)
	return all
}

func (b block) isWorkflow() bool { return strings.Contains(b.text, "\njobs:\n") }

func TestWorkflowsPassActionlintAndTakeNothingFromThePullRequest(t *testing.T) {
	t.Parallel()
	lint := func(text string) string {
		cmd := exec.Command(rig.Program(t, "actionlint"), "-")
		cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader(text)
		out, err := cmd.CombinedOutput()
		if err == nil {
			return ""
		}
		return fmt.Sprint(err, string(out))
	}
	all := readWorkflows(t)
	require.Contains(t, lint(strings.Replace(all[githubJudge].text, "github.token", "github.tokn", 1)), "tokn")
	for name, w := range all {
		assert.Empty(t, lint(w.text), name)
		for _, job := range w.Jobs {
			for _, s := range job.Steps {
				assert.Regexp(t, `^$|@[0-9a-f]{40}$`, s.Uses, "%s pins its actions", name)
				assert.Empty(t, s.With["ref"]+s.With["repository"], "%s checks out only the default branch", name)
				assert.NotContains(t, s.Run, "${{", "%s puts no outside text into a script", name)
			}
		}
	}
	assert.Len(t, all[githubJudge].On, 1)
	assert.Equal(t, []string{all[githubRequest].Name}, all[githubJudge].On["workflow_run"].Workflows)
	assert.Equal(t, []string{"main"}, all[forgejoJudge].On["pull_request_target"].Branches)
}

var expression = regexp.MustCompile(`\$\{\{ (\S+) }}`)

// runStep stands in for a runner. The context has the values of the step's expressions.
func (r *reader) runStep(file, name string, context map[string]string) (string, error) {
	for _, s := range readWorkflows(r.t)[file].Jobs["check"].Steps {
		if s.Name != name {
			continue
		}
		cmd := exec.Command("sh", "-ec", s.Run)
		cmd.Dir, cmd.Env = r.home, append([]string{"TMPDIR=" + r.t.TempDir()}, r.env...)
		for variable, value := range s.Env {
			cmd.Env = append(cmd.Env, variable+"="+expression.ReplaceAllStringFunc(value, func(found string) string {
				key := expression.FindStringSubmatch(found)[1]
				require.Contains(r.t, context, key)
				return context[key]
			}))
		}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	return "", fmt.Errorf("%s has no step %q", file, name)
}

// standIn puts a script in the place of a program.
func (r *reader) standIn(name, script string) {
	r.write("bin/"+name, "#!/bin/sh\n"+script)
	r.run("chmod +x bin/" + name)
}

func TestWorkflowsBuildOnlyThePinnedCommit(t *testing.T) {
	r, source := newReader(t), t.TempDir()
	rig.Git(t, source, "init")
	rig.Git(t, source, "commit", "--allow-empty", "-m", "Reviewed")
	rig.Git(t, source, "tag", "v1")
	pinned := rig.Git(t, source, "rev-parse", "HEAD")
	rig.Git(t, source, "commit", "--allow-empty", "-m", "Later")
	r.standIn("go", `echo "built $(git log -1 --format=%s)"`)
	for _, file := range []string{githubJudge, forgejoJudge} {
		for _, commit := range []string{pinned, "main", "v1", pinned[:12], ""} {
			out, err := r.runStep(file, "Build forgegate", map[string]string{"vars.FORGEGATE_SOURCE": "file://" + source, "vars.FORGEGATE_COMMIT": commit})
			assert.Equal(t, commit == pinned, err == nil, "%s at %q: %s", file, commit, out)
			assert.Equal(t, commit == pinned, strings.Contains(out, "built Reviewed"), "%s at %q: %s", file, commit, out)
		}
	}
}

func TestTheGitHubWorkflowPostsItsVerdict(t *testing.T) {
	r, forge := newReader(t), rig.Practice(t)
	repo := forge.Repo(t, practice.Repo{Owner: "acme", Name: "app", Files: map[string]string{"README.md": "An app\n"}})
	head, err := repo.Commit("codex/notes", "Add notes", map[string]string{"notes.md": "Notes\n"})
	require.NoError(t, err)
	_, err = repo.AddPull(practice.Pull{Issue: practice.Issue{Title: "Add notes", Author: "acme"}, Head: "codex/notes"})
	require.NoError(t, err)
	r.write(policyFile, postingAllowed)
	r.env = append(r.env, "GITHUB_API_URL="+forge.APIURL)
	r.standIn("gh", `case "$*" in *"GET repos/acme/app/pulls -f head=acme:codex/notes -f base=main "*) echo 1 ;; esac`)

	for branch, want := range map[string]string{"codex/notes": "Result: +allowed", "codex/$(exit 1)": "no longer open"} {
		out, err := r.runStep(githubJudge, "Judge the pull request", map[string]string{
			"github.event.workflow_run.head_repository.owner.login": "acme", "github.event.workflow_run.head_branch": branch,
			"github.event.repository.default_branch": "main", "github.token": forge.Token, "github.repository": "acme/app",
		})
		require.NoError(t, err, out)
		assert.Regexp(t, want, out)
	}
	var status struct{ State string }
	forge.API(t, forge.Token, http.MethodGet, "/repos/acme/app/commits/"+head+"/status", nil, &status)
	assert.Equal(t, "success", status.State)
}

func TestTheForgejoWorkflowJudgesByTheDefaultBranchsPolicy(t *testing.T) {
	r, gitea, owner := newReader(t), rig.Gitea(t), rig.Unique("ann")
	gitea.User(t, owner)
	repo := gitea.Repo(t, rig.Repo{Owner: owner, Name: "app", Private: true, Files: map[string]string{policyFile: postingAllowed}})
	work := filepath.Join(t.TempDir(), "work")
	rig.Git(t, r.home, "clone", gitea.GitURL(gitea.Token, repo), work)
	open := func(branch string, files map[string]string) {
		rig.Git(t, work, "switch", "--create", branch, "origin/main")
		for name, text := range files {
			(&reader{t: t, home: work}).write(name, text)
		}
		rig.Git(t, work, "add", ".")
		rig.Git(t, work, "commit", "-m", "Add a file")
		rig.Git(t, work, "push", "origin", branch)
		gitea.API(t, gitea.Token, http.MethodPost, "/repos/"+repo+"/pulls", rig.Object{"head": branch, "base": "main", "title": "Add a file"}, nil)
	}
	open("good", map[string]string{"notes.md": "Notes\n"})
	open("bad", map[string]string{"server.key": "x\n", policyFile: postingAllowed + "files: {except: ['**']}\n"})

	// A runner sets these too.
	r.env = append(r.env, "GITHUB_API_URL="+gitea.URL+"/api/v1", "GITHUB_TOKEN=the-runners-own")
	token := gitea.UserToken(t, owner, "write:issue", "write:repository")
	for i, want := range []struct{ branch, printed, state string }{{"good", "allowed", "success"}, {"bad", "[key_files]", "failure"}} {
		out, _ := r.runStep(forgejoJudge, "Judge the pull request", map[string]string{
			"github.event.pull_request.number": fmt.Sprint(i + 1), "github.server_url": gitea.URL, "secrets.GATE_FORGE_TOKEN": token, "github.repository": repo,
		})
		assert.Contains(t, out, want.printed)
		var status struct{ State string }
		gitea.API(t, token, http.MethodGet, "/repos/"+repo+"/commits/"+want.branch+"/status", nil, &status)
		assert.Equal(t, want.state, status.State, out)
	}
}
