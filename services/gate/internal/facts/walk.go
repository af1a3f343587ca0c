package facts

import (
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// fieldPath names a value in a message, as in "files[0].content". It is good only during the visit.
type fieldPath []byte

// walker visits the values of a message, in the order of its fields. Every write is walked
// twice, and protorange is too slow for that.
type walker struct {
	// text returns what a text becomes.
	text func(fieldPath, string) string
	// list, if set, sees each list before its items.
	list func(fieldPath, protoreflect.List)
}

func walk(message proto.Message, w walker) { w.message(make(fieldPath, 0, 64), message.ProtoReflect()) }

func (w walker) message(at fieldPath, m protoreflect.Message) {
	if len(at) > 0 {
		at = append(at, '.')
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if !m.Has(field) {
			continue
		}
		switch at, value := append(at, field.Name()...), m.Get(field); {
		case field.IsMap():
			panic("a map cannot be masked: use a list for " + field.FullName())
		case field.IsList():
			w.items(at, field.Kind(), value.List())
		default:
			if edited, changed := w.value(at, field.Kind(), value); changed {
				m.Set(field, edited)
			}
		}
	}
}

func (w walker) items(at fieldPath, kind protoreflect.Kind, list protoreflect.List) {
	if w.list != nil {
		w.list(at, list)
	}
	for i := range list.Len() {
		item := append(strconv.AppendInt(append(at, '['), int64(i), 10), ']')
		if edited, changed := w.value(item, kind, list.Get(i)); changed {
			list.Set(i, edited)
		}
	}
}

func (w walker) value(at fieldPath, kind protoreflect.Kind, value protoreflect.Value) (edited protoreflect.Value, changed bool) {
	switch kind {
	case protoreflect.MessageKind:
		w.message(at, value.Message())
	case protoreflect.StringKind:
		text := w.text(at, value.String())
		return protoreflect.ValueOfString(text), text != value.String()
	}
	return value, false
}
