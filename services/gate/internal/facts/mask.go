package facts

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/secrets"
)

// The bounds of a Change in the audit log. Once it has maxChangeBytes, further lists are
// left empty and further texts keep minTextBytes, which is enough for a name or an id.
const (
	maxChangeBytes = 1 << 20
	maxTextBytes   = 256 << 10
	minTextBytes   = 256
	maxListItems   = 100
)

// Secrets finds the secrets in a text. The caller's own forge token counts as one.
func (w *World) Secrets(text string) []secrets.Finding {
	return w.sources.Secrets.Find(text, w.credentials()...)
}

// Mask hides the secrets in a text.
func (w *World) Mask(text string) string { return w.sources.Secrets.Mask(text, w.credentials()...) }

func (w *World) credentials() []string {
	if w.Repo.As == "" {
		return nil
	}
	return []string{string(w.Repo.As)}
}

// MaskAll hides the secrets in every text of a message, in place, so that a new field cannot be forgotten.
func (w *World) MaskAll(message proto.Message) { rewriteTexts(message, w.Mask) }

func rewriteTexts(message proto.Message, rewrite func(string) string) {
	walk(message, func(at protopath.Values) {
		if text, ok := at.Index(-1).Value.Interface().(string); ok {
			replace(at, text, rewrite(text))
		}
	})
}

// Change returns a plan and the state that it replaces as the audit log keeps them: masked,
// of bounded size, and with a list of the values that are therefore not exact.
func (w *World) Change(plan *pb.Plan, replaced *pb.FormerState) *pb.Change {
	change, room := proto.CloneOf(&pb.Change{Replaced: replaced, Plan: plan}), maxChangeBytes
	var alterations []*pb.Alteration
	walk(change, func(at protopath.Values) {
		var masked, shortened bool
		switch value := at.Index(-1).Value.Interface().(type) {
		case protoreflect.List:
			limit := min(maxListItems, max(room, 0))
			if value.Len() > limit {
				value.Truncate(limit)
				shortened = true
			}
		case string:
			text := w.Mask(value)
			masked = text != value
			if limit := min(maxTextBytes, max(room, minTextBytes)); len(text) > limit {
				text, shortened = strings.ToValidUTF8(text[:limit], ""), true
			}
			room -= len(text)
			replace(at, value, text)
		}
		if masked || shortened {
			alterations = append(alterations, &pb.Alteration{Field: FieldName(at.Path), Masked: masked, Shortened: shortened})
		}
	})
	change.Alterations = alterations
	return change
}

// FieldName writes a path within a message as in "files[0].content".
func FieldName(path protopath.Path) string { return strings.TrimPrefix(path[1:].String(), ".") }

// walk visits every value in a message, in the order of the fields.
func walk(message proto.Message, visit func(protopath.Values)) {
	_ = protorange.Options{Stable: true}.Range(message.ProtoReflect(), func(at protopath.Values) error { // Only visit could fail.
		visit(at)
		return nil
	}, nil)
}

// replace changes the text that is being visited.
func replace(at protopath.Values, old, text string) {
	if text == old {
		return
	}
	step, parent, value := at.Index(-1).Step, at.Index(-2).Value, protoreflect.ValueOfString(text)
	switch step.Kind() {
	case protopath.ListIndexStep:
		parent.List().Set(step.ListIndex(), value)
	case protopath.MapIndexStep:
		parent.Map().Set(step.MapIndex(), value)
	default:
		parent.Message().Set(step.FieldDescriptor(), value)
	}
}
