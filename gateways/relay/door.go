package relay

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"forgegate/fair"
	pb "forgegate/proto/forgegate/v1"
)

// trustFor is how long a token that the gate has accepted may send bodies. The gate still checks it on every call.
const trustFor = time.Minute

// Door gives memory to a request only for a token that the gate accepts, and only within its caller's share.
// The gateways of a process share one.
type Door struct {
	callers *otter.Cache[[sha256.Size]byte, *pb.Caller]
	bodies  *fair.Pool
}

// NewDoor takes its part of the process's memory budget.
func NewDoor(budget int64, registry prometheus.Registerer) *Door {
	return &Door{
		callers: otter.Must(&otter.Options[[sha256.Size]byte, *pb.Caller]{
			MaximumSize: 20_000, ExpiryCalculator: otter.ExpiryWriting[[sha256.Size]byte, *pb.Caller](trustFor),
		}),
		bodies: fair.New("bodies", fair.Limits{Size: budget / 10, Share: budget / 32, Wait: fair.Wait}, registry),
	}
}

// Caller returns whose token ctx carries.
func (d *Door) Caller(ctx context.Context, conn grpc.ClientConnInterface) (*pb.Caller, error) {
	md, _ := metadata.FromOutgoingContext(ctx)
	tokens := md[pb.HeaderAuthorization]
	if len(tokens) == 0 {
		tokens = []string{""}
	}
	key := sha256.Sum256([]byte(tokens[0]))
	if caller, ok := d.callers.GetIfPresent(key); ok {
		return caller, nil
	}
	answer, err := pb.NewRulesServiceClient(conn).GetCaller(ctx, &pb.GetCallerRequest{})
	if err == nil {
		d.callers.Set(key, answer.GetCaller())
	}
	return answer.GetCaller(), err
}
