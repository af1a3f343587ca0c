package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"forgegate/cmd/forgegate/internal/trail"
	"forgegate/services/gate"
)

func (a *app) policyCommand() *cobra.Command {
	return group("policy", "Check, test and try out a policy",
		a.withJSON(command("check [DIR]", "Compile a policy folder against the schemas", a.checkPolicy)),
		a.withJSON(command("test [DIR]", "Run a policy folder's Rego tests", a.testPolicy)),
		a.explainCommand(),
		a.withJSON(command("replay [DIR]", "List the recorded decisions that a draft policy would change", a.onStore(a.replayPolicy))),
	)
}

func (a *app) policyIn(dir string) (gate.PolicySource, error) {
	source := a.settings.Policy
	if err := a.checkOneFolder(dir); err != nil {
		return source, err
	}
	source.Dir = cmp.Or(dir, source.Dir)
	if source.Dir+source.Preset == "" {
		return source, errors.New("there is no policy folder: pass --policy DIR, or write one with `forgegate init`")
	}
	return source, nil
}

func (a *app) checkOneFolder(dir string) error {
	if dir == "" {
		return nil
	}
	return a.refuseFlags("beside the folder "+dir, "policy")
}

func (a *app) checkPolicy(_ context.Context, args []string) error {
	source, err := a.policyIn(args[0])
	if err != nil {
		return err
	}
	summary, err := gate.CheckPolicy(source)
	if err != nil {
		return err
	}
	if a.json {
		return a.out.JSON(summary)
	}
	a.out.Linef("The policy has no mistakes.")
	a.out.Fields("Folder", source.Dir, "Revision", summary.Revision, "Own rules", strings.Join(summary.Rules, ", "), "Teams", strings.Join(summary.Teams, ", "))
	return nil
}

func (a *app) testPolicy(ctx context.Context, args []string) error {
	source, err := a.policyIn(args[0])
	if err != nil {
		return err
	}
	tests, err := gate.RunPolicyTests(ctx, source)
	if err != nil {
		return err
	}
	failed := 0
	for _, test := range tests {
		if !test.Passed {
			failed++
		}
	}
	if a.json {
		err = a.out.JSON(append([]gate.PolicyTest{}, tests...))
	} else {
		a.printTests(tests, failed)
	}
	if failed > 0 {
		return errReported
	}
	return err
}

func (a *app) printTests(tests []gate.PolicyTest, failed int) {
	if len(tests) == 0 {
		a.out.Linef("There are no tests: put rules named test_* in a file that ends in _test.rego.")
		return
	}
	for _, test := range tests {
		if test.Passed {
			a.out.Linef("pass  %s", test.Name)
			continue
		}
		a.out.Linef("FAIL  %s (%s)", test.Name, test.Place)
		for line := range strings.Lines(test.Detail) {
			a.out.Linef("      %s", strings.TrimSpace(line))
		}
	}
	a.out.Linef("%d passed, %d failed.", len(tests)-failed, failed)
}

func (a *app) replayPolicy(ctx context.Context, c client, args []string) error {
	if err := a.checkOneFolder(args[0]); err != nil {
		return err
	}
	source, err := a.policyLike(trail.Serve, args[0])
	if err != nil {
		return err
	}
	progress, done := a.progress()
	replay, err := gate.ReplayPolicy(ctx, source, c.records(ctx, 0), progress)
	done()
	if err != nil {
		return err
	}
	if a.json {
		return a.out.JSON(replay)
	}
	rows := [][]string{{"SEQ", "AGENT", "ACTION", "REPO", "WAS", "NOW", "WHY"}}
	for _, change := range replay.Changes {
		var why []string
		for _, v := range change.Violations {
			why = append(why, "["+v.GetRule()+"] "+v.GetMessage())
		}
		rows = append(rows, []string{strconv.FormatInt(change.Seq, 10), change.Agent, change.Action, change.Repo, change.Was, change.Now, strings.Join(why, "; ")})
	}
	if len(replay.Changes) > 0 {
		a.out.Table(rows)
	}
	a.out.Linef("%d of %d decisions would change; %d could not be judged again.", len(replay.Changes), replay.Judged, replay.Skipped)
	return nil
}

// progress counts records on one line of a terminal, which done wipes.
func (a *app) progress() (count func(read int), done func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil, func() {}
	}
	shown := 0
	return func(read int) {
		if read-shown >= 100 {
			shown = read
			fmt.Fprintf(a.notes, "\r%d records read", read)
		}
	}, func() { fmt.Fprintf(a.notes, "\r%30s\r", "") }
}
