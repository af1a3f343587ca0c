package apijson

import (
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
)

// Append appends an answer as compact JSON: names in snake case, every integer a number,
// and no field that is empty, false or 0. The answer's own lists stay when they are empty, so
// that "no issues" shows, except in the result of a write, where few of them apply.
func Append(out []byte, answer proto.Message) []byte {
	return AppendWithBlocks(out, answer, func(proto.Message, string, string) string { return "" })
}

// Size returns about how long an answer's JSON is, without making it.
func Size(answer proto.Message) int {
	size := proto.Size(answer)
	if size < 64<<10 {
		return size
	}
	_ = protorange.Range(answer.ProtoReflect(), func(at protopath.Values) error {
		text, _ := at.Index(-1).Value.Interface().(string)
		for i := range len(text) {
			size += int(escapeBytes[text[i]])
		}
		return nil
	})
	return size
}

// escapeBytes has how much longer each byte gets in a JSON string.
var escapeBytes = func() (more [256]byte) {
	for b := range byte(' ') {
		more[b] = 5
	}
	for _, b := range "\"\\\b\f\n\r\t" {
		more[b] = 1
	}
	return more
}()

// BlockSuffix ends the name of a field that refers to its text, as in "content_block".
const BlockSuffix = "_block"

// ToBlock is offered the text of each field of a message. It returns a reference to where it has put the text, or "" to leave it.
type ToBlock func(m proto.Message, field, text string) (reference string)

// AppendWithBlocks is Append for an answer whose long texts are sent apart.
func AppendWithBlocks(out []byte, answer proto.Message, toBlock ToBlock) []byte {
	_, isWrite := answer.(*pb.WriteResult)
	return encoder{toBlock}.appendMessage(out, answer.ProtoReflect(), !isWrite)
}

type encoder struct{ toBlock ToBlock }

func (e encoder) appendMessage(out []byte, m protoreflect.Message, emptyLists bool) []byte {
	out = append(out, '{')
	start, fields := len(out), m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if !m.Has(field) && (!emptyLists || !field.IsList()) {
			continue
		}
		if len(out) > start {
			out = append(out, ',')
		}
		out = e.appendField(out, m, field)
	}
	return append(out, '}')
}

func (e encoder) appendField(out []byte, m protoreflect.Message, field protoreflect.FieldDescriptor) []byte {
	out = append(append(out, '"'), field.Name()...)
	value := m.Get(field)
	if field.IsList() {
		return e.appendList(append(out, '"', ':'), field, value.List())
	}
	if field.Kind() == protoreflect.StringKind {
		if reference := e.toBlock(m.Interface(), string(field.Name()), value.String()); reference != "" {
			out, value = append(out, BlockSuffix...), protoreflect.ValueOfString(reference)
		}
	}
	return e.appendValue(append(out, '"', ':'), field, value)
}

func (e encoder) appendList(out []byte, field protoreflect.FieldDescriptor, list protoreflect.List) []byte {
	out = append(out, '[')
	for i := range list.Len() {
		if i > 0 {
			out = append(out, ',')
		}
		out = e.appendValue(out, field, list.Get(i))
	}
	return append(out, ']')
}

func (e encoder) appendValue(out []byte, field protoreflect.FieldDescriptor, value protoreflect.Value) []byte {
	switch field.Kind() {
	case protoreflect.StringKind:
		// It fails only on invalid UTF-8, which no protobuf string from the gate holds.
		out, _ = jsontext.AppendQuote(out, value.String())
		return out
	case protoreflect.BoolKind:
		return strconv.AppendBool(out, value.Bool())
	case protoreflect.Int32Kind, protoreflect.Int64Kind:
		return strconv.AppendInt(out, value.Int(), 10)
	case protoreflect.BytesKind:
		return append(base64.StdEncoding.AppendEncode(append(out, '"'), value.Bytes()), '"')
	case protoreflect.MessageKind:
		if isObject(field) {
			return e.appendMessage(out, value.Message(), false)
		}
		if extended, err := (protojson.MarshalOptions{}).MarshalAppend(out, value.Message().Interface()); err == nil {
			return extended
		}
		return append(out, "null"...) // A time outside the years 1 to 9999.
	default:
		return fmt.Append(out, value.Interface())
	}
}
