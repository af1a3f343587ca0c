package ops_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/ops"
)

func TestEveryWriteRPCHasAnOperationOfItsName(t *testing.T) {
	writes := slices.DeleteFunc(pb.Operations(), func(rpc protoreflect.MethodDescriptor) bool { return rpc.Output().Name() != "WriteResult" })
	require.NotEmpty(t, writes)
	for _, rpc := range writes {
		request := pb.TypeOf(rpc.Input()).New().Interface()
		op, err := ops.For(request)
		require.NoError(t, err)
		intent, _ := op.Describe(ops.Request{Message: request.(ops.Message)})
		assert.Equal(t, pb.Action(rpc), intent.Action)
		assert.False(t, intent.JudgeOnly, "%s has no step", rpc.Name())
		assert.True(t, pb.Writes(rpc), "%s does not declare its effect", rpc.Name())
	}
}

func TestEveryKindOfPlanHasAStep(t *testing.T) {
	kinds := new(pb.Plan).ProtoReflect().Descriptor().Fields()
	for i := range kinds.Len() {
		plan := &pb.Plan{}
		plan.ProtoReflect().Mutable(kinds.Get(i))
		_, err := ops.StepOf(plan)
		assert.NoError(t, err, kinds.Get(i).Name())
	}
	_, err := ops.StepOf(&pb.Plan{})
	assert.Error(t, err)
}
