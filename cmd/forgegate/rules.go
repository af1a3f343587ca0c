package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"forgegate/cmd/forgegate/internal/config"
	"forgegate/cmd/forgegate/internal/show"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

func (a *app) rulesCommand() *cobra.Command {
	var request pb.DescribeRulesRequest
	var check string
	cmd := command("rules", "Write the rules in force as text for a prompt", func(ctx context.Context, _ []string) error {
		if err := a.refuseFlags("with --check", "json"); err != nil && check != "" {
			return err
		}
		request.Agent = a.judgedAs(request.GetAgent())
		rules, err := a.describeRules(ctx, &request)
		if err != nil {
			return err
		}
		if rules.GetPolicyError() != "" {
			a.notes.Linef("These are the rules of the last good policy. The gate's policy folder is broken: %s", rules.GetPolicyError())
		}
		switch {
		case check != "":
			return a.checkCopy(check, rules.GetText())
		case a.json:
			return a.out.JSON(rules)
		}
		fmt.Fprint(a.out, show.Text(rules.GetText()))
		return nil
	})
	flags := cmd.Flags()
	flags.StringVar(&request.Agent, "agent", "", "the `AGENT` whose rules to write")
	flags.StringVar(&request.Team, "team", "", "its `TEAM`")
	flags.StringVar(&request.Repo, "repo", "", "the `REPO` that it works in")
	flags.StringVar(&request.Format, "format", "agents", "the `FORMAT`: agents, a section for AGENTS.md, or memory, a compact text")
	flags.StringVar(&check, "check", "", "fail unless this `FILE` has the text")
	return a.withJSON(cmd)
}

// describeRules asks no forge anything, so it works in CI with the policy folder alone.
func (a *app) describeRules(ctx context.Context, request *pb.DescribeRulesRequest) (rules *pb.DescribeRulesResponse, err error) {
	describe := func(scope ...string) error {
		local := func() (gate.Config, error) {
			cfg, err := a.settings.Whole()
			if len(cfg.Forges) == 0 {
				// A repository's name means something to the gate only on a forge. This one is never called.
				cfg.Forges = []gate.Forge{{ForgeConfig: gate.ForgeConfig{Name: "forge", Kind: "forgejo", URL: "https://forge.invalid", Token: "none"}}}
			}
			cfg.Policy.Repos = append(cfg.Policy.Repos, scope...)
			return cfg, err
		}
		return a.call(ctx, local, func(ctx context.Context, c client) (err error) {
			rules, err = c.DescribeRules(ctx, request)
			return err
		})
	}
	if err = describe(); errors.Is(err, gate.ErrNoRepos) {
		err = describe("**")
	}
	return rules, err
}

// checkCopy fails unless a file has the rules' lines in a row, with no further rule after them.
func (a *app) checkCopy(name, rules string) error {
	text, err := config.ReadFile(name)
	if err != nil {
		return err
	}
	want, have := lines(show.Text(rules)), lines(text)
	drift := fmt.Sprintf("it lacks the line %q", want[0])
	if start := slices.Index(have, want[0]); start >= 0 {
		end := start + 1
		for end < len(have) && len(want) > 1 && strings.HasPrefix(have[end], "- ") {
			end++
		}
		drift = firstDifference(have[start:end], want)
	}
	if drift != "" {
		return fmt.Errorf("%s has drifted from the policy, as %s: paste in what this command prints without --check", name, drift)
	}
	a.out.Linef("%s has the rules in force.", name)
	return nil
}

// lines returns the lines that have text, without the space around them.
func lines(text string) (all []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			all = append(all, line)
		}
	}
	return all
}

func firstDifference(have, want []string) string {
	for i, line := range want {
		if i == len(have) || have[i] != line {
			return fmt.Sprintf("its next rule should be %q", line)
		}
	}
	if len(have) > len(want) {
		return fmt.Sprintf("it also has %q", have[len(want)])
	}
	return ""
}
