package server

import (
	"context"
	"slices"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
)

func (s *Server) diagnose(ctx context.Context, w *facts.World, req *pb.DiagnoseRequest) (*pb.DiagnoseResponse, error) {
	var findings []*pb.Finding
	if name := req.GetRepository(); name != "" {
		there, err := w.In(name)
		if err != nil {
			return nil, err
		}
		if !there.Rules.InScope() {
			return nil, fault.Invalid("%s is not in scope: check --repos, and `repos` in the settings", there.Repo)
		}
		findings = diagnoseRepo(ctx, there)
	} else {
		for _, f := range s.Sources.Forges {
			findings = append(findings, diagnoseForge(ctx, w, f)...)
		}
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

// diagnoseForge checks a forge against a repository in scope. It prefers a private one, since anyone can read the others.
func diagnoseForge(ctx context.Context, w *facts.World, f *facts.Forge) []*pb.Finding {
	repos, err := forge.AllPages("repositories", func(page int) (forge.Page[*pb.Repo], error) { return f.Repos(ctx, "", page) })
	rank := func(r *pb.Repo) int {
		return slices.Index([]bool{!r.GetArchived() && r.GetPrivate(), !r.GetArchived(), true}, true)
	}
	slices.SortStableFunc(repos, func(a, b *pb.Repo) int { return rank(a) - rank(b) })
	for _, repo := range repos {
		if sample := w.Usable(f, repo.GetName()); sample != nil {
			return diagnoseRepo(ctx, sample)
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

func diagnoseRepo(ctx context.Context, w *facts.World) []*pb.Finding {
	findings := w.Forge.Diagnose(ctx, w.Repo)
	switch author, err := w.Author(ctx); {
	case err != nil || slices.ContainsFunc(findings, func(f *pb.Finding) bool { return f.GetState() == "failed" }):
		return findings
	case strings.HasSuffix(author.Email, facts.NoAddress):
		return append(findings, &pb.Finding{
			Subject: "commit author", State: "warning", Message: "the forge does not tell the account's address, so commits carry one that deployments may refuse",
			Fix: "Set `committer` in the config file, or on Forgejo and Gitea give the token the scope read:user.",
		})
	default:
		return append(findings, &pb.Finding{Subject: "commit author", State: "ok", Message: "commits carry the address " + author.Email})
	}
}

func finding(w *facts.World, subject string, err error, ok, fix string) *pb.Finding {
	if err != nil {
		return &pb.Finding{Subject: subject, State: "failed", Message: w.Mask(err.Error()), Fix: fix}
	}
	return &pb.Finding{Subject: subject, State: "ok", Message: ok}
}
