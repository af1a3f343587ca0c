package ops

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/gitcache"
)

// push is `git push`. The policy sees it as commit_files or delete_branch.
var push = operation[*pb.PushRequest]{describe: describePush, plan: planPush, step: branchStep, storable: withPack}

const branchPrefix = "refs/heads/"

func describePush(req *pb.PushRequest) (Intent, error) {
	if violations := unforwardable(req); len(violations) > 0 {
		return Intent{Action: actionCommit}, fault.Refuse(violations...)
	}
	command, action := req.GetCommands()[0], actionCommit
	if command.GetNewCommit() == "" {
		action = actionDeleteBranch
	}
	return describeMove(action, strings.TrimPrefix(command.GetRef(), branchPrefix))
}

// unforwardable lists what the gate has no operation for. On Gitea, refs/for/ opens
// a pull request and a push option can make a repository public.
func unforwardable(req *pb.PushRequest) (violations []*pb.Violation) {
	add := func(message, fix string) {
		violations = append(violations, &pb.Violation{Rule: "push", Message: message, Fix: fix})
	}
	if len(req.GetOptions()) > 0 {
		add("push options are not forwarded", "Push without -o.")
	}
	if n := len(req.GetCommands()); n != 1 {
		add(fmt.Sprintf("this pushes %d refs at once", n), "Push one branch at a time, without --all, --tags or --follow-tags.")
	}
	for _, command := range req.GetCommands()[:min(len(req.GetCommands()), 20)] {
		if !strings.HasPrefix(command.GetRef(), branchPrefix) {
			add(fmt.Sprintf("%.260q is not a branch", command.GetRef()), "Push a branch. Tags and other refs are for people.")
		}
	}
	return violations
}

func planPush(ctx context.Context, w *facts.World, req *pb.PushRequest, d Draft) (*Write, error) {
	command, pack := req.GetCommands()[0], io.NewSectionReader(bytes.NewReader(req.GetData()), 0, int64(len(req.GetData())))
	if d.stream != nil {
		pack = d.stream.Reader()
	}
	return planMove(ctx, w, strings.TrimPrefix(command.GetRef(), branchPrefix), func(view *gitcache.View) (*gitcache.Change, error) {
		return view.Receive(ctx, command, pack)
	})
}

// withPack puts the objects that came in the stream into the request.
func withPack(ctx context.Context, req *pb.PushRequest, write *Write) (whole *pb.PushRequest, err error) {
	whole = proto.CloneOf(req)
	whole.Data, err = write.Content.Objects.Pack(ctx)
	return whole, err
}
