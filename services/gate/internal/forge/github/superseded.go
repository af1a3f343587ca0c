package github

import (
	"fmt"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/forge/rest"
)

// This file picks, from all that CI has said of a commit, what still counts.

// A job is what a later run of the same workflow, or a later report of the same app, can repeat.
type job struct {
	trigger
	app, name string
}

// identify returns a check's job, and a number that is higher for a later instance of it.
func (p *report) identify(c checkRun) (job, int64) {
	if at, ok := p.runOfSuite[c.Suite.ID]; ok {
		return job{p.runs[at].trigger, actionsApp, c.Name}, int64(at + 1)
	}
	if c.App.Slug == actionsApp {
		return job{app: fmt.Sprint(c.ID)}, 0 // Its workflow is not known, so nothing supersedes it.
	}
	return job{app: c.App.Slug, name: c.Name}, c.ID
}

// family drops a matrix's values from the name, which a job that is cancelled early does not have yet.
func (j job) family() job {
	j.name, _, _ = strings.Cut(j.name, "${{")
	j.name, _, _ = strings.Cut(j.name, " (")
	return j
}

// current leaves out the checks that a later run has repeated: GitHub's own filter works only within a suite.
// A skipped job repeats nothing, since a mere label can start a run that skips it. Two jobs of one run may have the same name.
func (p *report) current() []checkRun {
	ran, familyRan := map[job]int64{}, map[job]int64{}
	for _, c := range p.checks {
		if id, turn := p.identify(c); c.Conclusion != "skipped" {
			ran[id], familyRan[id.family()] = max(ran[id], turn), max(familyRan[id.family()], turn)
		}
	}
	return slices.DeleteFunc(slices.Clone(p.checks), func(c checkRun) bool {
		id, turn := p.identify(c)
		switch c.Conclusion {
		case "skipped":
			return ran[id] != 0 && ran[id] != turn
		case "cancelled":
			return turn < familyRan[id.family()]
		}
		return turn < ran[id]
	})
}

// unlisted has a check for each run that is not over, or is its workflow's last word and has failed, though none of its jobs shows that.
func (p *report) unlisted() (checks []*pb.Check) {
	repeated := map[trigger]bool{}
	for _, run := range slices.Backward(p.runs) {
		state := rest.CheckState(run.Conclusion)
		shows := func(c checkRun) bool { return c.Suite.ID == run.Suite && rest.CheckState(c.Conclusion) == state }
		if (state == "pending" || state == "failure" && !repeated[run.trigger]) && !slices.ContainsFunc(p.checks, shows) {
			checks = append(checks, &pb.Check{Name: run.Name, State: state, Description: run.Conclusion, Url: run.URL})
		}
		repeated[run.trigger] = repeated[run.trigger] || state != "skipped"
	}
	return checks
}
