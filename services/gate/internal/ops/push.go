package ops

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/gitcache"
)

// push is one branch of a `git push`. The policy sees it as commit_files or delete_branch.
var push = operation[*pb.PushRequest]{describe: describePush, plan: planPush, step: branchStep, storable: withPack}

const (
	branchPrefix = "refs/heads/"
	askOption    = "ask="
	// maxAskLength is that of the field `ask` in other writes.
	maxAskLength = 2000
	// maxPushedBranches bounds the branches of one push.
	maxPushedBranches = 100
)

func describePush(req *pb.PushRequest) (Intent, error) {
	if violations := Unforwardable(req); len(violations) > 0 {
		return Intent{Action: actionCommit}, fault.Refuse(violations...)
	}
	if len(req.GetCommands()) != 1 {
		return Intent{Action: actionCommit}, fault.Invalid("a write moves one branch, and this names %d", len(req.GetCommands()))
	}
	command, action := req.GetCommands()[0], actionCommit
	if command.GetNewCommit() == "" {
		action = actionDeleteBranch
	}
	intent, err := describeMove(action, strings.TrimPrefix(command.GetRef(), branchPrefix))
	intent.Ask = strings.TrimPrefix(strings.Join(req.GetOptions(), ""), askOption)
	return intent, err
}

// Unforwardable lists what the gate has no operation for, and for which it refuses the whole push. On Gitea,
// refs/for/ opens a pull request and a push option can make a repository public.
func Unforwardable(req *pb.PushRequest) (violations []*pb.Violation) {
	add := func(message, fix string) {
		violations = append(violations, &pb.Violation{Rule: "push", Message: message, Fix: fix})
	}
	options, commands := req.GetOptions(), req.GetCommands()
	switch {
	case len(options) == 0:
	case len(options) > 1 || !strings.HasPrefix(options[0], askOption):
		add("push options are not forwarded", `Push without -o, or with only -o ask="your reason".`)
	case utf8.RuneCountInString(options[0]) > len(askOption)+maxAskLength:
		add(fmt.Sprintf("the reason after ask= has more than %d characters", maxAskLength), "Shorten it.")
	}
	if len(commands) > maxPushedBranches {
		add(fmt.Sprintf("this pushes %d refs, and the limit is %d", len(commands), maxPushedBranches), "Name the branches to push, without --all, --mirror or --tags.")
	}
	if len(commands) > 1 && req.GetAtomic() {
		add("each branch is judged by itself, so the gate cannot promise that all land or none", "Push without --atomic.")
	}
	for _, command := range commands[:min(len(commands), maxPushedBranches)] {
		if !strings.HasPrefix(command.GetRef(), branchPrefix) {
			add(fmt.Sprintf("%.260q is not a branch", command.GetRef()), "Push only branches, without --tags or --follow-tags. Tags and other refs are for people.")
		}
	}
	return violations
}

func planPush(ctx context.Context, w *facts.World, req *pb.PushRequest, d Draft) (*Write, error) {
	command, pack := req.GetCommands()[0], gitcache.StoredPack(req.GetData())
	if d.stream != nil {
		pack = d.stream.Pack()
	}
	var outside map[string]int32
	write, err := planMove(ctx, w, strings.TrimPrefix(command.GetRef(), branchPrefix), func(view *gitcache.View) (*gitcache.Change, error) {
		var heads gitcache.PullHeads
		var listing errgroup.Group
		if command.GetNewCommit() != "" {
			listing.Go(func() (err error) {
				heads, err = view.PullHeads(ctx)
				return err
			})
		}
		change, err := view.Receive(ctx, command, pack)
		if err = cmp.Or(err, listing.Wait()); err == nil {
			outside, err = outsidePulls(ctx, w, heads, change.Update)
		}
		if err != nil && change != nil {
			change.Close()
			return nil, err
		}
		return change, err
	})
	if err == nil {
		write.Content.OutsidePulls = outside
	}
	return write, err
}

// withPack puts the objects that came in the stream into the request.
func withPack(ctx context.Context, req *pb.PushRequest, write *Write) (whole *pb.PushRequest, err error) {
	whole = proto.CloneOf(req)
	whole.Data, err = write.Content.Objects.Pack(ctx)
	return whole, err
}
