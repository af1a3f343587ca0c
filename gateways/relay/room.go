package relay

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"forgegate/fair"
	"forgegate/gateways/apijson"
	pb "forgegate/proto/forgegate/v1"
)

const (
	// allowance is the memory that a request may use without asking.
	allowance = 128 << 10
	// ItemBytes is about what an item of a list takes once it is built.
	ItemBytes = 256
)

// ErrTooLarge is a request past pb.MaxMessageBytes.
var ErrTooLarge = status.Errorf(codes.ResourceExhausted, "the request is larger than %d MiB; send it as several smaller calls", pb.MaxMessageBytes>>20)

var errNoRoom = func() error {
	busy, _ := status.New(codes.Unavailable, "the gateway, or your share of it, has no room for more large requests and answers, and nothing was done; try again in 2s").
		WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(2 * time.Second)})
	return busy.Err()
}()

// A Room is the memory of one request, from its body to its answer. A nil one has no limit.
type Room struct {
	door *Door
	conn grpc.ClientConnInterface
	// claim is nil while the allowance is enough.
	claim *fair.Claim
	// used is what the request holds, asked what it has asked the pool for, and taken what the pool has counted of that.
	used, asked, taken int64
}

// Enter returns an empty room. Leave it when the answer is written.
func (d *Door) Enter(conn grpc.ClientConnInterface) *Room { return &Room{door: d, conn: conn} }

// Leave gives back all that the room holds.
func (r *Room) Leave() { r.shrinkTo(0) }

// Use counts memory that is about to be used, and waits for it if it must.
func (r *Room) Use(ctx context.Context, bytes int64) error {
	if r == nil {
		return nil
	}
	r.used += bytes
	lacking := r.used - allowance - r.asked
	if lacking <= 0 {
		return nil
	}
	if r.claim == nil {
		caller, err := r.door.Caller(ctx, r.conn)
		if err != nil {
			return err
		}
		r.claim = &fair.Claim{Pool: r.door.bodies, Caller: caller.GetId(), Person: caller.GetKind() != "agent"}
	}
	lacking = max(lacking, allowance) // Many small steps would each wait their turn.
	taken, err := r.claim.Take(ctx, lacking)
	if err != nil {
		return errNoRoom
	}
	r.asked, r.taken = r.asked+lacking, r.taken+taken
	return nil
}

func (r *Room) shrinkTo(bytes int64) {
	r.used, r.asked = min(r.used, bytes), min(r.asked, bytes)
	if r.taken > bytes {
		r.claim.Give(r.taken - bytes)
		r.taken = bytes
	}
}

// ReadBody returns a request's body. One of unknown length gets its room as it arrives.
func (r *Room) ReadBody(ctx context.Context, request *http.Request) (body []byte, err error) {
	length := request.ContentLength
	if length == 0 {
		return nil, nil
	}
	_, err = r.door.Caller(ctx, r.conn)
	// If the gate is only out of reach, the call that a short body holds is the better place to say so.
	if short := length > 0 && length <= allowance; err != nil && (!short || status.Code(err) != codes.Unavailable) {
		return nil, err
	}
	for max(length, int64(len(body))) <= pb.MaxMessageBytes {
		if len(body) == cap(body) {
			// With a byte to spare, a read can find the end.
			more := min(max(int(length), len(body), 512), pb.MaxMessageBytes-len(body)) + 1
			if err := r.Use(ctx, int64(more)); err != nil {
				return nil, err
			}
			body = slices.Grow(body, more)[: len(body) : len(body)+more]
		}
		n, err := request.Body.Read(body[len(body):cap(body)])
		if body = body[:len(body)+n]; errors.Is(err, io.EOF) && len(body) <= pb.MaxMessageBytes {
			return body, nil
		} else if err != nil && !errors.Is(err, io.EOF) {
			return nil, status.Errorf(codes.InvalidArgument, "the request's body ended early, stalled, or came at under %d KiB a second; send it again", fair.LeastRate>>10)
		}
	}
	return nil, ErrTooLarge
}

// Decode is apijson.Decode with room for each item.
func (r *Room) Decode(ctx context.Context, data []byte, request proto.Message) error {
	var full error
	err := apijson.DecodeWithin(data, request, func() error {
		full = r.Use(ctx, ItemBytes)
		return full
	})
	if full != nil {
		return full
	}
	return err
}

// Await takes room for the page that a request asks for, as the gate sends it and as JSON.
func (r *Room) Await(ctx context.Context, request proto.Message) error {
	if paged, ok := request.(interface{ GetPageBytes() int32 }); ok {
		return r.Use(ctx, min(2*max(int64(paged.GetPageBytes()), 0), pb.MaxMessageBytes))
	}
	return nil
}

// Hold gives up the request's room for that of its answer, as JSON. It does not wait, since the answer is in memory already.
func (r *Room) Hold(ctx context.Context, answer proto.Message) error {
	size := int64(apijson.Size(answer))
	if size > pb.MaxMessageBytes {
		return status.Errorf(codes.ResourceExhausted, "as JSON the answer has %d MiB, and the limit is %d; ask for less, or lower page_bytes", size>>20, pb.MaxMessageBytes>>20)
	}
	if r == nil {
		return nil
	}
	r.shrinkTo(size)
	if _, written := answer.(*pb.WriteResult); written || size <= r.used {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	return r.Use(ctx, size-r.used)
}
