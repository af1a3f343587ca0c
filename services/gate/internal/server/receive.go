package server

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"forgegate/fair"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/fault"
)

// What a request comes to cost in memory, with the copies that judging and recording it make.
const (
	bytesPerByte = 4
	bytesPerItem = 1 << 10
)

// A wire has a call's messages. It tells the size of each before any of it is read.
type wire interface {
	// next returns io.EOF after the last message.
	next() (size int, err error)
	read(size int) ([]byte, error)
}

// receive reads a message once there is room for its bytes, and builds it once there is room for what it will cost.
func receive(ctx context.Context, from wire, limit int, into proto.Message) (giveBack func(), err error) {
	size, err := from.next()
	if err != nil {
		return nil, err
	}
	if size > limit {
		return nil, fault.New(codes.ResourceExhausted, "the request has %d bytes, and the limit is %d", size, limit)
	}
	arrived, err := admission.Receive(ctx, int64(size))
	if err != nil {
		return nil, err
	}
	defer arrived()
	data, err := from.read(size)
	if err != nil {
		return nil, err
	}
	items := countItems(data, into.ProtoReflect().Descriptor())
	if items > pb.MaxItems {
		return nil, fault.Invalid("the lists of one call hold at most %d items in all", pb.MaxItems)
	}
	if giveBack, err = admission.Borrow(ctx, int64(size)*bytesPerByte+int64(items)*bytesPerItem); err != nil {
		return nil, err
	}
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, into); err != nil {
		giveBack()
		return nil, fault.Invalid("the request is not a %s: %v", into.ProtoReflect().Descriptor().Name(), err)
	}
	return giveBack, nil
}

// countItems counts the items of all lists in a message's wire form, without building any. It stops past the limit, or at a flaw.
func countItems(data []byte, message protoreflect.MessageDescriptor) (items int) {
	for len(data) > 0 && items <= pb.MaxItems {
		number, kind, tagSize := protowire.ConsumeTag(data)
		size := protowire.ConsumeFieldValue(number, kind, data[max(tagSize, 0):])
		if tagSize < 0 || size < 0 {
			break
		}
		if field := message.Fields().ByNumber(number); field != nil {
			if field.IsList() {
				items++
			}
			if field.Message() != nil && kind == protowire.BytesType {
				inner, _ := protowire.ConsumeBytes(data[tagSize:])
				items += countItems(inner, field.Message())
			}
		}
		data = data[tagSize+size:]
	}
	return items
}

// localWire has the request of a caller in the gate's process.
type localWire struct{ request proto.Message }

func (l localWire) next() (int, error) { return proto.Size(l.request), nil }

func (l localWire) read(int) ([]byte, error) {
	data, err := proto.Marshal(l.request)
	if err != nil {
		return nil, fault.Invalid("the message cannot be sent: %v", err)
	}
	return data, nil
}

// transportStream is what grpc-go's own RecvMsg reads from. That reads a whole message
// before anyone can know its size, so the gate does the framing itself.
type transportStream interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
	WriteStatus(*status.Status) error
}

// networkWire has the messages of a gRPC stream.
type networkWire struct {
	stream transportStream
	pace   fair.Pace
}

func wireOf(stream grpc.ServerStream, patience time.Duration) (*networkWire, error) {
	transport, ok := grpc.ServerTransportStreamFromContext(stream.Context()).(transportStream)
	if !ok {
		return nil, status.Error(codes.Internal, "this version of grpc-go does not let the gate read a message's size")
	}
	return &networkWire{transport, fair.Pace{Patience: patience}}, nil
}

func (n *networkWire) next() (int, error) {
	var header [5]byte
	if err := n.await(0, func() error { return n.stream.ReadMessageHeader(header[:]) }); err != nil {
		return 0, err
	}
	if header[0] != 0 {
		return 0, fault.New(codes.Unimplemented, "the gate takes no compressed messages")
	}
	return int(binary.BigEndian.Uint32(header[1:])), nil
}

func (n *networkWire) read(size int) ([]byte, error) {
	data := make([]byte, size)
	for at := 0; at < size; {
		piece := min(size-at, 512<<10)
		err := n.await(piece, func() error {
			frames, err := n.stream.Read(piece)
			at += frames.CopyTo(data[at:])
			frames.Free()
			return err
		})
		if err != nil {
			return nil, errCutShort
		}
	}
	return data, nil
}

var (
	errCutShort = fault.Invalid("the request was cut short, or came too slowly")
	tooSlow     = status.Newf(codes.DeadlineExceeded, "the request stalled, or came at under %d KiB a second", fair.LeastRate>>10)
)

// await ends the stream if its client is too slow, which also ends the read.
func (n *networkWire) await(bytes int, read func() error) error {
	start := time.Now()
	timeout := time.AfterFunc(n.pace.Allows(bytes), func() { _ = n.stream.WriteStatus(tooSlow) })
	defer timeout.Stop()
	err := read()
	n.pace.Took(bytes, time.Since(start))
	if err != nil && !errors.Is(err, io.EOF) {
		return errCutShort
	}
	return err
}

// admittedStream receives the further messages of a streaming RPC, each of which is in use until the next is asked for.
type admittedStream struct {
	grpc.ServerStream
	ctx      context.Context
	from     wire
	giveBack func()
}

func (s *admittedStream) RecvMsg(message any) error {
	s.giveBack()
	giveBack, err := receive(s.ctx, s.from, maxStreamedBytes, message.(proto.Message))
	if s.giveBack = func() {}; err == nil {
		s.giveBack = giveBack
	}
	return err
}
