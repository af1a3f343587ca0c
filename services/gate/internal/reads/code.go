package reads

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/prose"
)

const branchPrefix = "refs/heads/"

// FromGit turns a method of the git cache into a read. The answer to one that takes a ref has the field `untrusted`.
func FromGit[Request any, Answer proto.Message](
	read func(*gitcache.View, context.Context, Request) (Answer, error),
) func(context.Context, *facts.World, Request) (Answer, error) {
	return func(ctx context.Context, w *facts.World, req Request) (answer Answer, err error) {
		view, err := w.View(ctx)
		if err != nil {
			return answer, err
		}
		answer, err = read(view, ctx, req)
		if err == nil && view.OffBranch(ctx) {
			message := answer.ProtoReflect()
			message.Set(message.Descriptor().Fields().ByName("untrusted"), protoreflect.ValueOfBool(true))
		}
		if r, ok := any(req).(interface{ GetRef() string }); ok {
			err = w.BlameHolds(ctx, strings.TrimPrefix(r.GetRef(), branchPrefix), err)
		}
		return answer, err
	}
}

// GetDiff compares two refs, a commit with its parent, or a pull request with its base.
func GetDiff(ctx context.Context, w *facts.World, req *pb.GetDiffRequest) (*pb.GetDiffResponse, error) {
	ofPull, head := req.GetPullNumber() != 0, req.GetHead()
	given := slices.DeleteFunc([]bool{ofPull, req.GetCommit() != "", head != ""}, func(set bool) bool { return !set })
	if len(given) != 1 || head == "" && req.GetBase() != "" {
		return nil, fault.Invalid("give either pull_number, or commit, or head with an optional base")
	}
	view, err := w.View(ctx)
	if err != nil {
		return nil, err
	}
	var pull *pb.PullRequest
	if ofPull {
		if pull, err = w.Forge.Pull(ctx, w.Repo, req.GetPullNumber()); err != nil {
			return nil, err
		}
		req = proto.CloneOf(req)
		req.Base, req.Head = pull.GetBase(), pull.GetHeadCommit()
	}
	answer, err := view.GetDiff(ctx, req)
	// A fork's commits are whatever its owner likes, whoever opened the pull request.
	if owner, _, fork := strings.Cut(pull.GetHead(), ":"); err == nil && (pull.GetUntrusted() || view.OffBranch(ctx) || fork && !strings.EqualFold(owner, pull.GetAuthor())) {
		answer.Untrusted, answer.Hidden = true, prose.HiddenInDiff(answer.GetDiff())
	}
	return answer, w.BlameHolds(ctx, strings.TrimPrefix(head, branchPrefix), err)
}
