package relay

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/maypok86/otter/v2"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"forgegate/fair"
	pb "forgegate/proto/forgegate/v1"
)

const (
	// smallBody is how much of a body needs no room in the pool.
	smallBody = 64 << 10
	// trustFor is how long a token that the gate has accepted may send bodies. The gate still checks it on every call.
	trustFor = time.Minute
)

// ErrTooLarge is a request past pb.MaxMessageBytes.
var ErrTooLarge = status.Errorf(codes.ResourceExhausted, "the request is larger than %d MiB; send it as several smaller calls", pb.MaxMessageBytes>>20)

// Door reads a request's body only for a token that the gate accepts, and only when there is room for it.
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

// ReadBody returns a request's body. The room for it, and for what is made of it, is held until done is called.
func (d *Door) ReadBody(ctx context.Context, conn grpc.ClientConnInterface, r *http.Request) (body []byte, done func(), err error) {
	if r.ContentLength == 0 {
		return nil, func() {}, nil
	}
	caller, err := d.Caller(ctx, conn)
	// If the gate is only out of reach, the call that a short body holds is the better place to say so.
	if short := r.ContentLength > 0 && r.ContentLength <= smallBody; err != nil && (!short || status.Code(err) != codes.Unavailable) {
		return nil, nil, err
	}
	if r.ContentLength > pb.MaxMessageBytes {
		return nil, nil, ErrTooLarge
	}
	var read bytes.Buffer
	if r.ContentLength <= smallBody {
		if err := readUpTo(&read, r, smallBody); !errors.Is(err, ErrTooLarge) {
			return read.Bytes(), func() {}, err
		}
	}
	size := r.ContentLength
	if size < 0 {
		size = pb.MaxMessageBytes
	}
	claim := &fair.Claim{Pool: d.bodies, Caller: caller.GetId(), Person: caller.GetKind() != "agent"}
	taken, err := claim.Take(ctx, size)
	if err != nil {
		return nil, nil, errNoRoom
	}
	if err := readUpTo(&read, r, pb.MaxMessageBytes); err != nil {
		claim.Give(taken)
		return nil, nil, err
	}
	kept := min(taken, int64(read.Len()))
	claim.Give(taken - kept)
	return read.Bytes(), func() { claim.Give(kept) }, nil
}

var errNoRoom = func() error {
	busy, _ := status.New(codes.Unavailable, "the gateway, or your share of it, has no room for more large requests, and nothing was done; try again in 2s").
		WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(2 * time.Second)})
	return busy.Err()
}()

func readUpTo(body *bytes.Buffer, r *http.Request, limit int64) error {
	body.Grow(max(int(r.ContentLength)-body.Len(), 0) + bytes.MinRead)
	if _, err := body.ReadFrom(io.LimitReader(r.Body, limit+1-int64(body.Len()))); err != nil {
		return status.Errorf(codes.InvalidArgument, "the request's body ended early, stalled, or came at under %d KiB a second; send it again", fair.LeastRate>>10)
	}
	if int64(body.Len()) > limit {
		return ErrTooLarge
	}
	return nil
}
