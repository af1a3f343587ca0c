package policy

import (
	"sync"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
)

// The values of input.mode.
const (
	Live   = "live"
	DryRun = "dry_run"
	Trial  = "trial"
	Check  = "check"
)

// withMode fills in the mode of an input that has none: one from a store of format 2, or written by hand.
func withMode(input *pb.Input) *pb.Input {
	if input.GetMode() != "" {
		return input
	}
	input = proto.CloneOf(input)
	input.Mode = Live
	if input.GetVia() == "check" {
		input.Mode = Check
	}
	return input
}

// shape turns one type of message into a Rego object that has every field: a rule that
// read a missing one would silently not fire.
type shape []shapeField

type shapeField struct {
	descriptor protoreflect.FieldDescriptor
	key, blank *ast.Term
	inner      shape
}

var inputShape = sync.OnceValue(func() shape { return shapeOf(new(pb.Input).ProtoReflect()) })

func inputTerm(input *pb.Input) *ast.Term { return inputShape().term(input.ProtoReflect()) }

func shapeOf(message protoreflect.Message) shape {
	fields := message.Descriptor().Fields()
	s := make(shape, fields.Len())
	for i := range s {
		d := fields.Get(i)
		f := shapeField{descriptor: d, key: ast.StringTerm(string(d.Name())), blank: ast.ArrayTerm()}
		zero := message.NewField(d)
		if d.IsList() {
			zero = zero.List().NewElement()
		}
		if d.Message() != nil {
			f.inner = shapeOf(zero.Message())
		}
		if !d.IsList() {
			f.blank = f.term(zero)
		}
		s[i] = f
	}
	return s
}

func (s shape) term(message protoreflect.Message) *ast.Term {
	var room [40][2]*ast.Term
	items := room[:0]
	for i := range s {
		f := &s[i]
		term := f.blank
		if message.Has(f.descriptor) {
			term = f.setTerm(message.Get(f.descriptor))
		}
		items = append(items, [2]*ast.Term{f.key, term})
	}
	return ast.ObjectTerm(items...)
}

func (f *shapeField) setTerm(value protoreflect.Value) *ast.Term {
	if !f.descriptor.IsList() {
		return f.term(value)
	}
	list := value.List()
	terms := make([]*ast.Term, list.Len())
	for i := range terms {
		terms[i] = f.term(list.Get(i))
	}
	return ast.ArrayTerm(terms...)
}

func (f *shapeField) term(value protoreflect.Value) *ast.Term {
	switch f.descriptor.Kind() {
	case protoreflect.StringKind:
		return ast.StringTerm(value.String())
	case protoreflect.BoolKind:
		return ast.InternedTerm(value.Bool())
	case protoreflect.MessageKind:
		if timestamp, ok := value.Message().Interface().(*timestamppb.Timestamp); ok {
			return ast.StringTerm(timestamp.AsTime().Format(time.RFC3339Nano))
		}
		return f.inner.term(value.Message())
	default:
		return ast.InternedTerm(int(value.Int()))
	}
}
