package ops

import (
	"cmp"
	"context"
	"fmt"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/names"
)

var createRelease = operation[*pb.CreateReleaseRequest]{
	describe: func(req *pb.CreateReleaseRequest) (Intent, error) {
		draft := Draft{Title: new(cmp.Or(req.GetTitle(), req.GetTag())), Body: &req.Notes}
		return Intent{Action: "create_release", Creates: true, Draft: draft}, names.Branch("tag", req.GetTag())
	},
	plan: planRelease,
	step: step[*pb.NewRelease]{apply: viaAPI(forge.Writer.CreateRelease), find: byMarker(forge.Finder.FindRelease)},
}

func planRelease(ctx context.Context, w *facts.World, req *pb.CreateReleaseRequest, d Draft) (*Write, error) {
	write, tag := newWrite(d), req.GetTag()
	view, err := w.View(ctx)
	if err != nil {
		return nil, err
	}
	if view.Head(tag) != "" {
		return nil, fault.Conflict("a branch is named %q, and a tag of that name would shadow it: choose another tag", tag)
	}
	commit, err := view.Resolve(ctx, req.GetCommit())
	if err != nil {
		return nil, err
	}
	switch tagged, err := view.Resolve(ctx, tag); {
	case fault.Is(err, codes.NotFound):
	case err != nil:
		return nil, err
	case req.GetCommit() != "" && tagged != commit:
		return nil, fault.Conflict("the tag %q exists at %s, not at %s: tags are never moved", tag, tagged, commit)
	default:
		commit = tagged
	}
	reviewed, err := branchesOf(w, view).reviewed(ctx, commit)
	if err != nil {
		return nil, err
	}
	write.Content.Tag, write.Facts.Draft, write.Facts.Unreviewed = tag, req.GetDraft(), !reviewed
	write.Summary = fmt.Sprintf("Release %s at %.10s", tag, commit)
	write.Plan = &pb.Plan{Change: &pb.Plan_NewRelease{NewRelease: &pb.NewRelease{
		Tag: tag, Commit: commit, Title: *d.Title, Notes: sign(w, *d.Body), Draft: req.GetDraft(),
	}}}
	return write, nil
}
