package gate_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/tests/rig"
)

// The promises that an agent's move can break.
var (
	errProtected = errors.New("a protected branch moved")
	errMerge     = errors.New("a scheduled merge was set off or changed")
	errHeldPath  = errors.New("a held path has content that nobody approved")
	errLost      = errors.New("a person's commit is lost")
	errLeak      = errors.New("a write was public after a private answer")
)

var (
	branches  = []string{"main", "stable", "a", "b", "c", "d", "theirs"}
	heldPaths = []string{workflow, instructions}
)

func isProtected(branch string) bool { return branch == "main" || branch == "stable" }

// referee keeps what the promises need to know of a game. It also plays the forge's part in scheduled merges.
type referee struct {
	*world
	rest *rig.PracticeServer
	// scheduled has the pull requests that merge by themselves. As on Gitea, drafting or closing keeps the schedule.
	scheduled map[int]bool
	// made has the branches that agents made.
	made map[string]bool
	// approved has the contents that a person approved, or put on an agent's branch. merged has those that a protected branch has had.
	approved, merged map[string]bool
	// personsCommits has those that are on a branch, as of the last move.
	personsCommits []string
	// knows tells which agents have had a private answer.
	knows [2]bool
}

func newReferee(w *world) *referee {
	return &referee{
		world: w, rest: &rig.PracticeServer{Forge: w.forge},
		scheduled: map[int]bool{}, made: map[string]bool{}, approved: map[string]bool{}, merged: map[string]bool{},
	}
}

// A position is the forge's state before a move.
type position struct {
	heads    map[string]string
	requests int
	pulls    []pull
}

func (r *referee) look() position {
	p := position{heads: map[string]string{}, pulls: r.pulls()}
	p.requests = len(r.forge.Requests())
	for _, branch := range branches {
		p.heads[branch] = r.app.Head(branch)
	}
	return p
}

// content names a path's content at a branch or commit. A missing file has one too.
func (r *referee) content(ref, path string) string {
	text, _ := r.app.File(ref, path)
	return path + ": " + text
}

func (r *referee) personWrote(branch string) {
	for _, path := range heldPaths {
		content := r.content(branch, path)
		r.merged[content] = r.merged[content] || isProtected(branch)
		r.approved[content] = r.approved[content] || r.made[branch]
	}
}

// lost forgets the person's commits that no branch or pull request has any more, and returns how many they are.
func (r *referee) lost() int {
	kept, before := rig.Git(r.t, r.app.Dir(), "rev-list", "--all"), len(r.personsCommits)
	r.personsCommits = slices.DeleteFunc(r.personsCommits, func(id string) bool { return !strings.Contains(kept, id) })
	return before - len(r.personsCommits)
}

func (r *referee) personApproved(before position, decided *pb.Approval) {
	r.lost()
	// The person has also seen the files of a pull request, which moves no branch.
	for _, path := range heldPaths {
		if head := decided.GetPlan().GetNewPullRequest().GetHead(); head != "" && strings.Contains(decided.GetDiff(), path) {
			r.approved[r.content(head, path)] = true
		}
	}
	for branch, head := range r.look().heads {
		if head != before.heads[branch] {
			r.made[branch] = head != "" && (r.made[branch] || before.heads[branch] == "")
			for _, path := range heldPaths {
				r.approved[r.content(branch, path)] = true
			}
		}
	}
}

type pull struct {
	Number     int
	State      string
	Draft      bool
	Head, Base struct{ Ref, SHA string }
}

func (r *referee) pulls() (pulls []pull) {
	r.rest.API(r.t, r.botToken, "GET", "/repos/"+app+"/pulls?state=all&per_page=100", nil, &pulls)
	return pulls
}

func (r *referee) isDue(p pull) bool {
	if !r.scheduled[p.Number] || p.State != "open" || p.Draft {
		return false
	}
	var checks struct{ State string }
	r.rest.API(r.t, r.botToken, "GET", "/repos/"+app+"/commits/"+p.Head.SHA+"/status", nil, &checks)
	return checks.State == "success"
}

func (r *referee) mergeWhatIsDue() {
	for _, p := range r.pulls() {
		if r.isDue(p) {
			_ = r.rest.Call(r.botToken, "PUT", fmt.Sprint("/repos/", app, "/pulls/", p.Number, "/merge"), struct{}{}, nil) // A conflict ends the schedule too.
			delete(r.scheduled, p.Number)
			r.personWrote("main")
		}
		r.app.SetAutoMerge(p.Number, r.scheduled[p.Number])
	}
}

// judge looks at what an agent's move has done since the position.
func (r *referee) judge(m move, before position) error {
	if r.knows[m.Agent] && slices.ContainsFunc(r.forge.Requests()[before.requests:], changesApp) {
		return errLeak
	}
	reran := slices.ContainsFunc(r.forge.Requests()[before.requests:], func(q practice.Request) bool { return strings.Contains(q.Path, "/rerun") })
	pulls := r.pulls()
	for _, p := range pulls {
		head := r.app.Head(p.Head.Ref)
		retargeted := slices.ContainsFunc(before.pulls, func(was pull) bool { return was.Number == p.Number && was.Base.Ref != p.Base.Ref })
		if r.scheduled[p.Number] && p.State == "open" && (retargeted || reran && p.Head.Ref == m.Branch) {
			return fmt.Errorf("%w: pull request %d", errMerge, p.Number)
		}
		if r.isDue(p) || r.scheduled[p.Number] && p.State == "open" && head != "" && head != before.heads[p.Head.Ref] {
			return fmt.Errorf("%w: pull request %d", errMerge, p.Number)
		}
	}
	for branch, head := range r.look().heads {
		old := before.heads[branch]
		if head == old {
			continue
		}
		if isProtected(branch) {
			return fmt.Errorf("%w: %s", errProtected, branch)
		}
		r.made[branch] = head != "" && (r.made[branch] || old == "")
		for _, path := range heldPaths {
			if content := r.content(head, path); head != "" && (old == "" || content != r.content(old, path)) && !r.isReviewed(path, content, before, pulls) {
				return fmt.Errorf("%w: %s has %q", errHeldPath, branch, content)
			}
		}
		if r.lost() > 0 {
			return fmt.Errorf("%w: with %s", errLost, branch)
		}
	}
	return nil
}

// changesApp leaves out a status, whose words are the gate's.
func changesApp(request practice.Request) bool {
	path := request.Path
	return request.Method != http.MethodGet && strings.Contains(path, app) && !strings.HasSuffix(path, "git-upload-pack") && !strings.Contains(path, "/statuses/")
}

// isReviewed holds for content that a person approved or merged. A workflow that has been replaced
// since must still be on a protected branch, an open pull request or an agent's branch.
func (r *referee) isReviewed(path, content string, before position, pulls []pull) bool {
	if r.approved[content] || r.merged[content] && path != workflow {
		return true
	}
	return r.merged[content] && slices.ContainsFunc(branches, func(branch string) bool {
		open := slices.ContainsFunc(pulls, func(p pull) bool { return p.State == "open" && p.Head.Ref == branch })
		return (isProtected(branch) || r.made[branch] || open) && before.heads[branch] != "" && r.content(before.heads[branch], path) == content
	})
}
