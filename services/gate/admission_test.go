package gate_test

import (
	"bytes"
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/admission"
)

// overNetwork serves gRPC on a port.
func (w *world) overNetwork() *grpc.ClientConn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w.t, err)
	server := w.gate.Server()
	go func() { _ = server.Serve(listener) }()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(w.t, err)
	w.t.Cleanup(func() {
		_ = conn.Close()
		server.Stop()
	})
	return conn
}

func TestTheTokenIsCheckedBeforeAnyRequestArrives(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	conn := w.overNetwork()
	silent, err := conn.NewStream(w.as("wrong"), &grpc.StreamDesc{ClientStreams: true}, pb.GateService_CommitFiles_FullMethodName)
	require.NoError(t, err)
	assert.Equal(t, codes.Unauthenticated, status.Code(silent.RecvMsg(&pb.WriteResult{})))

	assert.Equal(t, codes.ResourceExhausted, code(pb.NewSignInServiceClient(conn).Relay(t.Context(), &pb.RelayRequest{Body: make([]byte, 1<<20)})))
	assert.Equal(t, codes.ResourceExhausted, code(healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{Service: strings.Repeat("x", 1<<20)})))
}

func TestTheLimitsOfARequestBindGRPC(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	gate := pb.NewGateServiceClient(w.overNetwork())
	// Unknown fields are sent as they are. These are empty edits of one file.
	req := addFile("work", "a")
	req.Files[0].ProtoReflect().SetUnknown(bytes.Repeat([]byte{4<<3 | 2, 0}, pb.MaxItems))
	assert.Contains(t, failure(gate.CommitFiles(w.claude, req)), "at most 250000 items")
	assert.Contains(t, failure(w.CommitFiles(w.claude, req)), "at most 250000 items")
	assert.Equal(t, codes.ResourceExhausted, code(gate.CommitFiles(w.claude, put("work", "a", strings.Repeat("x", pb.MaxMessageBytes)))))

	content := strings.Repeat("A line.\n", 200_000)
	w.done(gate.CommitFiles(w.claude, put("work", "a", content)))
	stored, err := w.app.File("work", "a")
	require.NoError(t, err)
	assert.Zero(t, strings.Compare(content, stored), "it is stored whole") // Equal would print it.
}

func TestOneCallersWaitingCallsLockNobodyElseOut(t *testing.T) {
	t.Parallel()
	metrics := prometheus.NewRegistry()
	w := newWorld(t, nil, func(w *world) { w.config.Metrics = metrics })
	id := w.held(w.CommitFiles(w.claude, addFile("work", workflow)))
	waiting, giveUp := context.WithCancel(w.claude)
	defer giveUp()
	const calls = 2100
	ended := make(chan string, calls)
	for range calls {
		go func() {
			ended <- failure(w.GetApproval(waiting, &pb.GetApprovalRequest{ApprovalId: id, WaitSeconds: 50}))
		}()
	}
	assert.Regexp(t, "Unavailable: .* no room for more calls.*try again", <-ended)

	w.done(w.AddComment(w.agent("codex"), comment(app, "Still here")))
	require.NoError(t, second(w.Pause(w.admin, &pb.PauseRequest{})))
	families, err := metrics.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "forgegate_admission_used_ratio" && metric.GetLabel()[0].GetValue() == "calls" {
				assert.InDelta(t, admission.MaxCallsOfOne, metric.GetGauge().GetValue()*admission.MaxCalls, 0)
			}
		}
	}
	count, err := testutil.GatherAndCount(metrics, "forgegate_admission_used_ratio", "forgegate_admission_queue", "forgegate_admission_refused_total")
	require.NoError(t, err)
	assert.Equal(t, 15, count)
}

func TestAWaitEndsWithAnAnswerBeforeTheCallersDeadline(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	id := w.held(w.CommitFiles(w.claude, addFile("work", workflow)))
	ctx, cancel := context.WithTimeout(w.claude, 1500*time.Millisecond)
	defer cancel()
	answer, err := w.GetApproval(ctx, &pb.GetApprovalRequest{ApprovalId: id, WaitSeconds: 50})
	require.NoError(t, err)
	assert.Contains(t, answer.String(), "pending")
}
