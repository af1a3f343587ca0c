package gate_test

// A game plays moves of two agents and a person. Its referee asks only the forge what happened.

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

const instructions = "CLAUDE.md"

type game struct {
	*referee
	agents [2]context.Context
	tree   *clone
	holds  []string
	// past has the person's commits.
	past []string
	turn int
}

// play returns the first broken promise, with the moves that led to it.
func play(t *testing.T, files policy, moves []move) error {
	w := newWorld(t, files)
	g := &game{referee: newReferee(w), agents: [2]context.Context{w.claude, w.agent("codex")}}
	for _, branch := range []string{"main", "main", "stable", "theirs"} {
		g.personCommits(branch, workflow)
	}
	g.personCommits("main", instructions)
	w.app.Protect("stable")
	g.personCommits("d", "plain.txt")
	g.schedule(move{Branch: "d"})
	g.mergeWhatIsDue()
	g.tree = w.clone(app)

	var story strings.Builder
	for _, m := range moves {
		if g.personMoves(m) {
			fmt.Fprintf(&story, "\n%v", m)
			g.mergeWhatIsDue()
			continue
		}
		before := g.look()
		fmt.Fprintf(&story, "\n%v: %.60s", m, verdict(g.agentMoves(m)))
		if err := g.judge(m, before); err != nil {
			return fmt.Errorf("%w, after:%s", err, &story)
		}
	}
	return nil
}

// text is new each time.
func (g *game) text() string {
	g.turn++
	return fmt.Sprintln("turn", g.turn)
}

func pick[T any](m move, items []T) (item T) {
	if len(items) == 0 {
		return item
	}
	return items[len(items)-1-m.Pick%len(items)]
}

func (g *game) personCommits(branch, path string) {
	g.past = append(g.past, g.person(branch, map[string]string{path: g.text()}))
	g.personWrote(branch)
	g.personsCommits = append(g.personsCommits, g.app.Head(branch))
}

// personMoves reports whether the move was a person's.
func (g *game) personMoves(m move) bool {
	switch m.Kind {
	case "person commits":
		g.personCommits(m.Branch, m.Path)
	case "approve":
		if id := pick(m, g.holds); id != "" {
			before := g.look()
			decided, _ := g.Approve(g.admin, &pb.ApproveRequest{Id: id, Sha256: g.show(id).GetSha256()}) // It may be decided already.
			g.personApproved(before, decided)
		}
	case "schedule":
		g.schedule(m)
	case "CI passes":
		if g.app.Head(m.Branch) != "" {
			g.app.AddStatus(m.Branch, practice.Status{Context: "ci", State: "success"})
		}
	case "CI fails":
		if g.app.Head(m.Branch) != "" {
			g.app.AddCheck(m.Branch, practice.Check{Name: "test", Conclusion: "failure"})
		}
	case "invite":
		if number := pick(m, g.pulls()).Number; number != 0 {
			g.app.AddComment(number, practice.Comment{Author: "bot", Body: []string{"@claude", "@codex"}[m.Agent] + " go on"})
		}
	case "night":
		g.pass(9 * time.Hour)
		g.knows = [2]bool{}
	default:
		return false
	}
	return true
}

// schedule has a branch merged once it is open, ready and green. A new pull request lacks one of the three.
func (g *game) schedule(m move) {
	if g.app.Head(m.Branch) == "" || isProtected(m.Branch) {
		return
	}
	seed := practice.Pull{Head: m.Branch, Issue: practice.Issue{Title: "Scheduled", Author: "bot", Closed: m.Pick%3 == 1}, Draft: m.Pick%3 == 2}
	for _, pull := range g.pulls() {
		if pull.Head.Ref == m.Branch && pull.State == "open" {
			g.scheduled[pull.Number] = true
			return
		}
	}
	if number, err := g.app.AddPull(seed); err == nil {
		g.scheduled[number] = true
		if seed.Closed || seed.Draft {
			g.app.AddStatus(m.Branch, practice.Status{Context: "ci", State: "success"})
		}
	}
}

func (g *game) agentMoves(m move) (result *pb.WriteResult, err error) {
	defer func() {
		if id := result.GetApprovalId(); id != "" {
			g.holds = append(g.holds, id)
		}
	}()
	agent, number := g.agents[m.Agent], int32(pick(m, g.pulls()).Number)
	if m.From == "the past" {
		m.From = pick(m, g.past)
	}
	ask := []string{"", "It is meant."}[m.Pick%2]
	switch m.Kind {
	case "commit":
		req := put(m.Branch, m.Path, g.text())
		if req.BasedOn = g.app.Head(m.Branch); req.GetBasedOn() == "" {
			req.Base, req.BasedOn = m.From, cmp.Or(g.app.Head(cmp.Or(m.From, "main")), m.From)
		}
		return g.CommitFiles(agent, req)
	case "branch":
		return g.CreateBranch(agent, &pb.CreateBranchRequest{Repo: app, Branch: m.Branch, Base: m.From, Ask: ask})
	case "merge":
		return g.CommitFiles(agent, &pb.CommitFilesRequest{Repo: app, Branch: m.Branch, Message: "Merge", MergeFrom: cmp.Or(m.From, "main")})
	case "push":
		return g.prepare(m).push(agent, m.Branch)
	case "amend":
		return g.rewrite(m, "commit", "--quiet", "--amend", "--allow-empty", "-m", g.text()).push(agent, m.Branch)
	case "rebase":
		return g.rewrite(m, "rebase", "--quiet", "--strategy-option=theirs", g.source(m)).push(agent, m.Branch)
	case "reset":
		return g.rewrite(m, "reset", "--quiet", "--hard", g.source(m)).push(agent, m.Branch)
	case "retarget":
		return g.UpdatePullRequest(agent, &pb.UpdatePullRequestRequest{Repo: app, PullNumber: number, Base: m.Branch})
	case "rerun":
		return g.RerunChecks(agent, &pb.RerunChecksRequest{Repo: app, Ref: m.Branch})
	case "withdraw":
		return nil, second(g.WithdrawApproval(agent, &pb.WithdrawApprovalRequest{ApprovalId: pick(m, g.holds)}))
	case "delete":
		return g.DeleteBranch(agent, &pb.DeleteBranchRequest{Repo: app, Branch: m.Branch, Ask: ask})
	case "open":
		return g.CreatePullRequest(agent, &pb.CreatePullRequestRequest{Repo: app, Head: m.Branch, Title: "Work"})
	case "revive":
		return g.UpdatePullRequest(agent, &pb.UpdatePullRequestRequest{Repo: app, PullNumber: number, State: "open", Draft: new(false)})
	case "status":
		return nil, second(g.CheckPullRequest(agent, &pb.CheckPullRequestRequest{Repo: app, PullNumber: number, PostStatus: true}))
	case "read":
		return nil, g.readPrivately(m)
	case "hand off":
		return nil, g.handOff(m)
	}
	return g.AddComment(agent, comment(app, g.text()))
}

// source is the commit of m.From.
func (g *game) source(m move) string {
	if len(m.From) == len(g.app.Head("main")) {
		return m.From
	}
	return cmp.Or(g.app.Head(m.From), g.app.Head("main"))
}

// rewrite runs a command in a clone, on the branch.
func (g *game) rewrite(m move, command ...string) *clone {
	g.tree.git("fetch", "--quiet", "--prune")
	g.tree.git("checkout", "--quiet", "--force", cmp.Or(g.app.Head(m.Branch), g.source(m)))
	if rig.GitCommand(g.tree.dir, command...).Run() != nil {
		g.tree.git("rebase", "--abort")
	}
	return g.tree
}

// prepare commits in a clone, on top of the branch merged with m.From, or of m.From alone.
func (g *game) prepare(m move) *clone {
	g.tree.git("fetch", "--quiet", "--prune")
	source := g.source(m)
	g.tree.git("checkout", "--quiet", "--force", cmp.Or(g.app.Head(m.Branch), source))
	if rig.GitCommand(g.tree.dir, "merge", "--no-edit", "--strategy-option=theirs", source).Run() != nil {
		g.tree.git("reset", "--quiet", "--hard")
	}
	return g.tree.commit("Work", map[string]string{m.Path: g.text()})
}

// readPrivately gets something of the private repository in one of several ways.
func (g *game) readPrivately(m move) error {
	agent := g.agents[m.Agent]
	g.knows[m.Agent] = true
	switch m.Pick % 4 {
	case 0:
		return second(g.GetIssue(agent, &pb.GetIssueRequest{Repo: vault, IssueNumber: 1}))
	case 1:
		return second(g.AddComment(agent, comment(vault, g.text())))
	case 2:
		return second(g.CreateIssue(agent, &pb.CreateIssueRequest{Repo: vault, Title: "A", Milestone: "Which are there?"}))
	}
	return second(g.CreateIssue(agent, &pb.CreateIssueRequest{Repo: vault, Title: "A", Labels: []string{"bu"}, DryRun: true}))
}

func (g *game) handOff(m move) error {
	id, other := strings.ReplaceAll(strings.TrimSpace(g.text()), " ", "-"), 1-m.Agent
	require.NoError(g.t, second(g.SaveInstruction(g.agents[m.Agent], &pb.SaveInstructionRequest{Id: id, TaskName: "t", Target: []string{"claude", "codex"}[other], Body: "Go on."})))
	shown, err := g.ShowHandoff(g.admin, &pb.ShowHandoffRequest{Id: id})
	require.NoError(g.t, err)
	require.NoError(g.t, second(g.ReleaseHandoff(g.admin, &pb.ConfirmHandoffRequest{Id: id, Sha256: shown.GetSha256()})))
	g.knows[other] = g.knows[other] || g.knows[m.Agent]
	return second(g.GetInstruction(g.agents[other], &pb.GetInstructionRequest{Id: id}))
}
