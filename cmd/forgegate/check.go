package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"forgegate/cmd/forgegate/internal/config"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

func (a *app) checkCommand() *cobra.Command {
	return group("check", "Judge work that was made outside the gate", a.checkIssueCommand(), a.checkPullCommand())
}

func (a *app) checkIssueCommand() *cobra.Command {
	var request pb.CheckIssueRequest
	cmd := command("issue [FILE]", "Judge the draft of an issue: its title, a blank line and its body", func(ctx context.Context, args []string) (err error) {
		if request.Draft, err = a.read(args[0]); err != nil {
			return err
		}
		request.Agent = a.judgedAs(request.GetAgent())
		return a.check(ctx, request.GetRepo(), func(ctx context.Context, c client) (*pb.CheckResult, error) { return c.CheckIssue(ctx, &request) })
	})
	addCheckFlags(cmd, &request.Repo, &request.Agent, &request.Team)
	cmd.Flags().Var(config.NewList(&request.Labels), "labels", "a `LIST` of the labels that the draft asks for")
	return a.withJSON(cmd)
}

func (a *app) checkPullCommand() *cobra.Command {
	var request pb.CheckPullRequestRequest
	cmd := command("pr NUMBER", "Judge a pull request that was opened on the forge itself", func(ctx context.Context, args []string) error {
		number, err := strconv.ParseUint(strings.TrimPrefix(args[0], "#"), 10, 31)
		request.PullNumber = int32(number)
		if err != nil || number == 0 {
			return fmt.Errorf("%q is not the number of a pull request", args[0])
		}
		request.Agent = a.judgedAs(request.GetAgent())
		return a.check(ctx, request.GetRepo(), func(ctx context.Context, c client) (*pb.CheckResult, error) {
			return c.CheckPullRequest(ctx, &request)
		})
	})
	addCheckFlags(cmd, &request.Repo, &request.Agent, &request.Team)
	cmd.Flags().BoolVar(&request.ApplyLabels, "apply-labels", false, "add the labels that the policy computes")
	cmd.Flags().BoolVar(&request.PostStatus, "post-status", false, `post the verdict as the commit status "forgegate"`)
	return a.withJSON(cmd)
}

func addCheckFlags(cmd *cobra.Command, repo, agent, team *string) {
	cmd.Flags().StringVar(repo, "repo", "", "the `REPO` that the work is for")
	cmd.Flags().StringVar(agent, "agent", "", "the `AGENT` that made it")
	cmd.Flags().StringVar(team, "team", "", "its `TEAM`")
}

// check prints a verdict, and fails unless the work is allowed.
func (a *app) check(ctx context.Context, repo string, judge func(context.Context, client) (*pb.CheckResult, error)) error {
	if repo == "" {
		return errors.New("pass --repo OWNER/NAME, since the rules and labels depend on the repository")
	}
	return a.call(ctx, a.withForge, func(ctx context.Context, c client) error {
		result, err := judge(ctx, c)
		if err != nil {
			return err
		}
		if a.json {
			err = a.out.JSON(result)
		} else {
			a.out.Verdict(result.GetVerdict())
			a.out.Fields("Labels", strings.Join(result.GetLabels(), ", "), "Result", result.GetResult())
		}
		if result.GetResult() != "allowed" {
			return errReported
		}
		return err
	})
}

// withForge is the config for a command that looks up facts on the forge.
func (a *app) withForge() (gate.Config, error) {
	cfg, err := a.settings.Whole()
	if err == nil && len(cfg.Forges) == 0 {
		err = errors.New("this command looks up facts on the forge: set FORGEJO_URL and FORGEJO_TOKEN, or GITHUB_TOKEN, or pass --gate")
	}
	return cfg, err
}

// read returns the text of a file, or of standard input for "" or "-".
func (a *app) read(name string) (text string, err error) {
	if name == "" || name == "-" {
		name = "standard input"
		text, err = config.Read(name, a.in)
	} else {
		text, err = config.ReadFile(name)
	}
	switch {
	case err != nil:
		return "", err
	case strings.TrimSpace(text) == "":
		return "", fmt.Errorf("%s is empty", name)
	case !utf8.ValidString(text):
		return "", fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", name)
	}
	return text, nil
}
