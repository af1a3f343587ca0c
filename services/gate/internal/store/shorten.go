package store

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
)

const (
	// MaxPayloadBytes bounds the payload of every row of the audit log.
	MaxPayloadBytes = 4 << 20
	// MinPayloadBytes is the least to which one is shortened, and minTextBytes the same for a text in it, which keeps a name whole.
	MinPayloadBytes = 4 << 10
	minTextBytes    = 256
)

// Shorten returns a payload of at most limit bytes. One that is larger is copied without the
// ends of its longest texts and lists. The input is cut last, since a replay needs it whole.
func Shorten(payload *pb.Payload, limit int) *pb.Payload {
	limit = min(max(limit, MinPayloadBytes), MaxPayloadBytes)
	if proto.Size(payload) <= limit {
		return payload
	}
	const framing = 16
	rest, inputBytes := &pb.Payload{}, proto.Size(payload.GetInput())
	payload.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		rest.ProtoReflect().Set(field, value)
		return true
	})
	rest.Input = nil
	short, restFits := fit(rest, max(limit-inputBytes, limit/4)-framing)
	input, inputFits := fit(payload.GetInput(), limit-proto.Size(short)-framing)
	if !restFits || !inputFits {
		// Without the input's history, nobody could tell who may see the rest.
		return &pb.Payload{Shortened: true, InputShortened: true, RepoUrl: payload.GetRepoUrl(), DryRun: payload.GetDryRun(), TraceId: payload.GetTraceId()}
	}
	short.Input, short.Shortened = input, true
	short.InputShortened = payload.GetInputShortened() || input != payload.GetInput()
	return short
}

// fit halves the length of texts and lists until the message has at most limit bytes, and reports whether it got there.
func fit[M proto.Message](message M, limit int) (M, bool) {
	const bytesPerItem = 64
	for length := limit; proto.Size(message) > limit; length /= 2 {
		if length < bytesPerItem {
			return message, false
		}
		message = cut(message.ProtoReflect(), max(length, minTextBytes), length/bytesPerItem).Interface().(M)
	}
	return message, true
}

// cut copies a message with at most so many bytes of each text, and items of each list.
func cut(message protoreflect.Message, bytes, items int) protoreflect.Message {
	short := message.New()
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Name() == "private_reads" || field.Name() == "private_repos":
			// These say who may see the row, and an approved write is judged by them.
			short.Set(field, value)
		case field.IsList():
			list := short.Mutable(field).List()
			for i := range min(value.List().Len(), items) {
				list.Append(cutValue(field.Kind(), value.List().Get(i), bytes, items))
			}
		default:
			short.Set(field, cutValue(field.Kind(), value, bytes, items))
		}
		return true
	})
	return short
}

func cutValue(kind protoreflect.Kind, value protoreflect.Value, bytes, items int) protoreflect.Value {
	switch {
	case kind == protoreflect.MessageKind:
		return protoreflect.ValueOfMessage(cut(value.Message(), bytes, items))
	case kind == protoreflect.StringKind && len(value.String()) > bytes:
		// The clone lets go of the long text.
		return protoreflect.ValueOfString(strings.Clone(strings.ToValidUTF8(value.String()[:bytes], "")))
	}
	return value
}
