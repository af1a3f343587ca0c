package ops

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/store"
)

// table has every write. Each is defined in the file of its name.
var table = index(
	createIssue, updateIssue, addComment, updateComment,
	createBranch, deleteBranch, commitFiles, push,
	createPullRequest, updatePullRequest, reviewPullRequest, mergePullRequest, rerunChecks, createRelease,
	checkIssue, checkOpening, checkCommits, postStatus,
)

// Operation is one kind of write.
type Operation interface {
	// Describe checks a request, and says what is known of it before anything is looked up.
	// The intent has its action even after an error.
	Describe(Request) (Intent, error)
	// Plan works out the exact change. With an error it may still return what it found of the branch.
	Plan(context.Context, *facts.World, Request, Draft) (*Write, error)
	// Storable returns a request from which the write can be planned again later.
	Storable(context.Context, Request, *Write) (proto.Message, error)

	requestType() protoreflect.FullName
	planStep() Step
}

// Step carries out one kind of plan. Operations that make the same kind share it.
type Step interface {
	// Apply sends the plan to the forge.
	Apply(context.Context, Destination, *pb.Plan) (*pb.WriteResult, error)
	// Find looks for a write whose answer was lost. It returns the result, or nil if the forge does not show it.
	Find(context.Context, *facts.World, *pb.Plan, forge.Marker) (*pb.WriteResult, error)
	// Made returns what the caller comes to own, moves or gives up.
	Made(store.RepoKey, *pb.Plan, *pb.WriteResult) store.Made

	planType() protoreflect.FullName
}

// For returns the operation of a request.
func For(request proto.Message) (Operation, error) {
	if op := table.operations[proto.MessageName(request)]; op != nil {
		return op, nil
	}
	return nil, fmt.Errorf("%s has no operation", proto.MessageName(request))
}

// StepOf returns the step that carries out a plan.
func StepOf(plan *pb.Plan) (Step, error) {
	if s := table.steps[proto.MessageName(changeIn(plan))]; s != nil {
		return s, nil
	}
	return nil, errors.New("the plan is empty, or from a newer gate")
}

type lookup struct {
	operations map[protoreflect.FullName]Operation
	steps      map[protoreflect.FullName]Step
}

func index(operations ...Operation) lookup {
	l := lookup{map[protoreflect.FullName]Operation{}, map[protoreflect.FullName]Step{}}
	for _, op := range operations {
		l.operations[op.requestType()] = op
		if s := op.planStep(); s != nil {
			l.steps[s.planType()] = s
		}
	}
	return l
}

// changeIn returns the one message that a plan holds, or nil.
func changeIn(plan *pb.Plan) (change proto.Message) {
	plan.ProtoReflect().Range(func(_ protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		change = value.Message().Interface()
		return false
	})
	return change
}

// operation defines the Operation of the requests of type R.
type operation[R Message] struct {
	describe func(R) (Intent, error)
	plan     func(context.Context, *facts.World, R, Draft) (*Write, error)
	// step is nil for work that is only judged.
	step Step
	// storable is nil if the request alone is enough.
	storable func(context.Context, R, *Write) (R, error)
}

func (o operation[R]) Describe(r Request) (Intent, error) {
	intent, err := o.describe(r.Message.(R))
	intent.JudgeOnly = o.step == nil
	if asking, ok := r.Message.(interface{ GetAsk() string }); ok {
		intent.Ask = asking.GetAsk()
	}
	intent.Ask = strings.TrimSpace(intent.Ask)
	return intent, err
}

func (o operation[R]) Plan(ctx context.Context, w *facts.World, r Request, d Draft) (*Write, error) {
	d.stream = r.Stream
	return o.plan(ctx, w, r.Message.(R), d)
}

func (o operation[R]) Storable(ctx context.Context, r Request, write *Write) (proto.Message, error) {
	if o.storable == nil {
		return r.Message, nil
	}
	return o.storable(ctx, r.Message.(R), write)
}

func (o operation[R]) requestType() protoreflect.FullName { return proto.MessageName(*new(R)) }
func (o operation[R]) planStep() Step                     { return o.step }

// step defines the Step of the plans that hold a P.
type step[P proto.Message] struct {
	apply func(context.Context, Destination, P) (*pb.WriteResult, error)
	find  func(context.Context, *facts.World, P, forge.Marker) (*pb.WriteResult, error)
	// made is nil if the write changes no ownership.
	made func(store.RepoKey, P, *pb.WriteResult) store.Made
}

func (s step[P]) Apply(ctx context.Context, to Destination, plan *pb.Plan) (*pb.WriteResult, error) {
	return s.apply(ctx, to, changeIn(plan).(P))
}

func (s step[P]) Find(ctx context.Context, w *facts.World, plan *pb.Plan, marker forge.Marker) (*pb.WriteResult, error) {
	return s.find(ctx, w, changeIn(plan).(P), marker)
}

func (s step[P]) Made(repo store.RepoKey, plan *pb.Plan, result *pb.WriteResult) store.Made {
	if s.made == nil {
		return store.Made{}
	}
	return s.made(repo, changeIn(plan).(P), result)
}

func (s step[P]) planType() protoreflect.FullName { return proto.MessageName(*new(P)) }

// viaAPI applies a plan with one method of the forge.
func viaAPI[P any](
	method func(forge.Writer, context.Context, forge.Repo, P) (*pb.WriteResult, error),
) func(context.Context, Destination, P) (*pb.WriteResult, error) {
	return func(ctx context.Context, to Destination, plan P) (*pb.WriteResult, error) {
		return method(to.Forge, ctx, to.Repo, plan)
	}
}

// byMarker finds what a plan created with one method of the forge.
func byMarker[P any](
	method func(forge.Finder, context.Context, forge.Repo, P, forge.Marker) (*pb.WriteResult, error),
) func(context.Context, *facts.World, P, forge.Marker) (*pb.WriteResult, error) {
	return func(ctx context.Context, w *facts.World, plan P, marker forge.Marker) (*pb.WriteResult, error) {
		return method(w.Forge, ctx, w.Repo, plan, marker)
	}
}
