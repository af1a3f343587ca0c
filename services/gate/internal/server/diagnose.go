package server

import (
	"context"
	"slices"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/forge"
)

func (s *Server) diagnose(ctx context.Context, w *facts.World, _ *pb.DiagnoseRequest) (*pb.DiagnoseResponse, error) {
	var findings []*pb.Finding
	for _, f := range s.Sources.Forges {
		findings = append(findings, diagnoseForge(ctx, w, f)...)
	}
	if len(s.Sources.Forges) == 0 {
		findings = append(findings, &pb.Finding{
			Subject: "forge", State: "warning", Message: "no forge is configured, so the gate serves only handoffs",
			Fix: "Set FORGEJO_URL and FORGEJO_TOKEN, or GITHUB_TOKEN, in the environment or in .env.",
		})
	}
	return &pb.DiagnoseResponse{Findings: slices.Concat(findings, s.Sources.Git.Diagnose(ctx), []*pb.Finding{
		finding(w, "policy", s.Sources.Policy.Err(), "revision "+w.Revision()+" is in force", "Mend that file; `forgegate policy check` tries it."),
		finding(w, "store", s.Store.Ping(ctx), "it takes writes", "Check the data folder's disk and permissions, or the database."),
	})}, nil
}

// diagnoseForge checks a forge against the first repository in scope that its credential can see.
func diagnoseForge(ctx context.Context, w *facts.World, f *facts.Forge) []*pb.Finding {
	repos, err := forge.AllPages("repositories", func(page int) (forge.Page[*pb.Repo], error) { return f.Repos(ctx, "", page) })
	for _, repo := range repos {
		if sample := w.Usable(f, repo.GetName()); sample != nil {
			return f.Diagnose(ctx, sample.Repo)
		}
	}
	findings := f.Diagnose(ctx, forge.Repo{})
	if err == nil {
		findings = append(findings, &pb.Finding{
			Subject: "scope", State: "warning", Message: "no repository that the token of " + f.Name + " can see is in scope",
			Fix: "Check --repos and `repos` in the settings, and what the token may see.",
		})
	}
	return findings
}

func finding(w *facts.World, subject string, err error, ok, fix string) *pb.Finding {
	if err != nil {
		return &pb.Finding{Subject: subject, State: "failed", Message: w.Mask(err.Error()), Fix: fix}
	}
	return &pb.Finding{Subject: subject, State: "ok", Message: ok}
}
