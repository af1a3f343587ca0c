package server

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"forgegate/services/gate/internal/admission"
)

// largeAnswer is the size from which a call keeps its place until its client has read the answer.
// grpc-go queues an answer of any size, and would keep it for as long as the client likes.
const largeAnswer = 64 << 10

// send gives an answer to the client. If that fails, grpc-go itself ends the stream with the reason.
func send(stream grpc.ServerStream, ticket *admission.Ticket, answer proto.Message) {
	size := proto.Size(answer)
	if size < largeAnswer {
		_ = stream.SendMsg(answer)
		return
	}
	ticket.Keep(int64(size))
	watched := &watchedAnswer{answer: answer, gone: make(chan struct{})}
	if stream.SendMsg(watched) == nil {
		select {
		case <-watched.gone:
		case <-stream.Context().Done():
		}
	}
}

// watchedAnswer is the pool of its own buffer, and so learns when the transport is done with it.
type watchedAnswer struct {
	answer proto.Message
	gone   chan struct{}
}

func (*watchedAnswer) Get(size int) *[]byte { return new(make([]byte, size)) }
func (w *watchedAnswer) Put(*[]byte)        { close(w.gone) }

// Codec is protobuf's, which also takes a watchedAnswer.
func Codec() encoding.CodecV2 { return codec{encoding.GetCodecV2(protocodec.Name)} }

type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	watched, ok := message.(*watchedAnswer)
	if !ok {
		return c.CodecV2.Marshal(message)
	}
	data, err := proto.Marshal(watched.answer)
	watched.answer = nil
	return mem.BufferSlice{mem.NewBuffer(&data, watched)}, err
}
