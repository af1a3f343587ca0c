package server

import (
	"bufio"
	"cmp"
	"context"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/audit"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/names"
	"forgegate/services/gate/internal/pipeline"
)

func (s *Server) advertise(ctx context.Context, w *facts.World, req *pb.AdvertiseRequest, stream grpc.ServerStream) error {
	return s.fetch(ctx, w.Doing("list_branches"), req.GetRepo(), stream, func(_ *facts.World, view *gitcache.View, out io.Writer) error {
		return view.Advertise(ctx, out, req.GetPush(), req.GetProtocol())
	})
}

func (s *Server) uploadPack(ctx context.Context, w *facts.World, req *pb.UploadPackRequest, stream grpc.ServerStream) error {
	return s.fetch(ctx, w.Doing("read_files"), req.GetRepo(), stream, func(w *facts.World, view *gitcache.View, out io.Writer) error {
		return view.UploadPack(ctx, newDataReader(req, stream), out, req.GetProtocol(), func(pulls map[string][]int32) error {
			return s.Sources.NotePullCommits(ctx, w, pulls)
		})
	})
}

// fetch presents a fetch to the policy as the read that it is.
func (s *Server) fetch(ctx context.Context, w *facts.World, repo string, stream grpc.ServerStream, serve func(*facts.World, *gitcache.View, io.Writer) error) error {
	if _, err := names.ParseRepo(repo); err != nil {
		return s.Audit.Fail(ctx, w, audit.Decision{}, err)
	}
	_, err := pipeline.Read(ctx, s.Pipeline, w, repo, nil, func(w *facts.World) (none struct{}, err error) {
		view, err := w.View(ctx)
		if err != nil {
			return none, err
		}
		out := bufio.NewWriterSize(dataWriter{stream}, 256<<10)
		return none, cmp.Or(serve(w, view, out), out.Flush())
	})
	return err
}

type dataMessage interface {
	proto.Message
	GetData() []byte
}

// dataReader reads the data of a stream's messages.
type dataReader struct {
	data    []byte
	message protoreflect.MessageType
	stream  grpc.ServerStream
}

func newDataReader(first dataMessage, stream grpc.ServerStream) *dataReader {
	return &dataReader{data: first.GetData(), message: first.ProtoReflect().Type(), stream: stream}
}

func (r *dataReader) Read(p []byte) (int, error) {
	for len(r.data) == 0 {
		next := r.message.New().Interface().(dataMessage)
		if err := r.stream.RecvMsg(next); err != nil {
			return 0, err
		}
		r.data = next.GetData()
	}
	n := copy(p, r.data)
	r.data = r.data[n:]
	return n, nil
}

type dataWriter struct{ stream grpc.ServerStream }

func (w dataWriter) Write(p []byte) (int, error) {
	return len(p), w.stream.SendMsg(&pb.GitData{Data: p})
}
