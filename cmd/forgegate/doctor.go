package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"forgegate/cmd/forgegate/internal/show"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

func (a *app) doctorCommand() *cobra.Command {
	var broken error
	var request pb.DiagnoseRequest
	cmd := command("doctor", "Check the forge, its token, git, the policy and the store", func(ctx context.Context, _ []string) error {
		if broken != nil {
			return a.report([]*pb.Finding{failed("config", broken, "Mend that, and run `forgegate doctor` again for the other checks.")})
		}
		return a.report(slices.Concat(a.diagnose(ctx, &request), a.bypasses(ctx)))
	})
	cmd.Flags().StringVar(&request.Repository, "repo", "", "the `REPO` on which to try the token (default: one in scope)")
	cmd.PersistentPreRun = func(cmd *cobra.Command, _ []string) { broken = a.load(cmd) }
	return a.withJSON(cmd)
}

func failed(subject string, err error, fix string) *pb.Finding {
	return &pb.Finding{Subject: subject, State: "failed", Message: message(err), Fix: fix}
}

// diagnose asks the gate. In process, it reports each part that would stop the gate
// from opening and goes on without it, so that one run finds all that is wrong.
func (a *app) diagnose(ctx context.Context, request *pb.DiagnoseRequest) (findings []*pb.Finding) {
	var cfg gate.Config
	if a.settings.Gate == "" {
		cfg, findings = a.soundConfig()
	}
	ask := func() error {
		return a.call(ctx, func() (gate.Config, error) { return cfg, nil }, func(ctx context.Context, c client) error {
			answer, err := c.Diagnose(ctx, request)
			found := slices.DeleteFunc(answer.GetFindings(), func(f *pb.Finding) bool {
				replaced := slices.ContainsFunc(findings, func(own *pb.Finding) bool { return own.GetSubject() == f.GetSubject() })
				return replaced || f.GetSubject() == "signed commits" && cfg.SigningKey != ""
			})
			findings = append(findings, found...)
			return err
		})
	}
	err := ask()
	if errors.Is(err, gate.ErrNoRepos) {
		if !slices.ContainsFunc(findings, func(f *pb.Finding) bool { return f.GetSubject() == "policy" }) {
			findings = append(findings, failed("scope", err, ""))
		}
		cfg.Policy.Repos = []string{"**"}
		err = ask()
	}
	if err != nil {
		findings = append(findings, failed("gate", err, "Mend that, and run `forgegate doctor` again for the other checks."))
	}
	return findings
}

func (a *app) soundConfig() (cfg gate.Config, findings []*pb.Finding) {
	cfg, err := a.settings.Whole()
	if err != nil {
		findings = append(findings, failed("forge", err, ""))
	}
	if _, err := gate.CheckPolicy(cfg.Policy); err != nil {
		cfg.Policy = gate.PolicySource{}
		findings = append(findings, failed("policy", err, "Mend that; `forgegate policy check` tries it."))
	}
	return cfg, findings
}

func (a *app) report(findings []*pb.Finding) (err error) {
	if a.json {
		err = a.out.JSON(show.Array(findings))
	} else {
		for _, f := range findings {
			for i, line := range lines(f.GetSubject() + ": " + f.GetMessage()) {
				if i == 0 {
					a.out.Linef("%-8s %s", f.GetState(), line)
				} else {
					a.out.Linef("%8s %s", "", line)
				}
			}
			if f.GetFix() != "" {
				a.out.Linef("%8s Fix: %s", "", f.GetFix())
			}
		}
	}
	if slices.ContainsFunc(findings, func(f *pb.Finding) bool { return f.GetState() == "failed" }) {
		return errReported
	}
	return err
}
