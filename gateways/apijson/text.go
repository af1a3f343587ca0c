package apijson

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Set gives an argument the values that a URL has for it. The name may have dots, as
// filter.agent has. It refuses to change a value that request holds already.
func Set(request proto.Message, name string, texts ...string) error {
	return invalid(set(request.ProtoReflect(), name, texts))
}

func set(m protoreflect.Message, path string, texts []string) error {
	name, rest, nested := strings.Cut(path, ".")
	if field := m.Descriptor().Fields().ByName(protoreflect.Name(name)); nested && field != nil && isObject(field) && !field.IsList() {
		return within(name, set(m.Mutable(field).Message(), rest, texts))
	}
	field, err := fieldNamed(m.Descriptor(), path)
	if err != nil {
		return err
	}
	value, err := fromTexts(field, m.NewField(field), texts)
	if err != nil {
		return within(path, err)
	}
	if m.Has(field) && !same(field, m.Get(field), value) {
		return within(path, errors.New("has two values that contradict each other; give it in one of the path, the query and the body"))
	}
	m.Set(field, value)
	return nil
}

func same(field protoreflect.FieldDescriptor, a, b protoreflect.Value) bool {
	return a.Equal(b) || field.Name() == "repo" && strings.EqualFold(a.String(), b.String())
}

func fromTexts(field protoreflect.FieldDescriptor, value protoreflect.Value, texts []string) (protoreflect.Value, error) {
	if !field.IsList() {
		if len(texts) != 1 {
			return value, errTwice
		}
		return fromText(field, value, texts[0])
	}
	// Only valid JSON with strings in it counts as a list: [id].tsx and [1] are paths.
	if only := texts[0]; len(texts) == 1 && (only == "[]" || strings.HasPrefix(only, "[") && strings.Contains(only, `"`) && jsontext.Value(only).IsValid()) {
		return value, decoder{items: new(int), admit: admitAll}.whole([]byte(only), func(d decoder) error { return d.list(value.List(), field) })
	}
	for _, text := range texts {
		item, err := fromText(field, value.List().NewElement(), text)
		if err != nil {
			return value, err
		}
		value.List().Append(item)
	}
	return value, nil
}

func fromText(field protoreflect.FieldDescriptor, blank protoreflect.Value, text string) (protoreflect.Value, error) {
	if !utf8.ValidString(text) {
		return blank, errors.New("must be valid UTF-8")
	}
	if isObject(field) {
		return blank, decoder{items: new(int), admit: admitAll}.whole([]byte(text), func(d decoder) error { return d.message(blank.Message()) })
	}
	value, want := scalar(field, text, blank)
	if want != "" {
		return blank, mustBe(want, quoted(text))
	}
	return value, nil
}

// scalar reads text as a field's type. If it cannot, it says what it wants instead.
func scalar(field protoreflect.FieldDescriptor, text string, blank protoreflect.Value) (value protoreflect.Value, want string) {
	switch field.Kind() {
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(text), ""
	case protoreflect.BoolKind:
		if truth := strings.EqualFold(text, "true"); truth || strings.EqualFold(text, "false") {
			return protoreflect.ValueOfBool(truth), ""
		}
		return blank, "true or false"
	case protoreflect.Int32Kind:
		n, ok := wholeNumber(text)
		if !ok {
			return blank, "a whole number"
		}
		if n < math.MinInt32 || n > math.MaxInt32 {
			return blank, fmt.Sprintf("a whole number up to %d", math.MaxInt32)
		}
		return protoreflect.ValueOfInt32(int32(n)), ""
	case protoreflect.Int64Kind:
		if n, ok := wholeNumber(text); ok {
			return protoreflect.ValueOfInt64(n), ""
		}
		return blank, "a whole number"
	case protoreflect.MessageKind:
		if protojson.Unmarshal([]byte(strconv.Quote(text)), blank.Message().Interface()) != nil {
			return blank, textForms[field.Message().FullName()].example
		}
		return blank, ""
	default:
		return blank, "sent over gRPC"
	}
}

// textForms has the messages whose JSON form is a string.
var textForms = map[protoreflect.FullName]struct{ format, example string }{
	"google.protobuf.Timestamp": {"date-time", "a time such as 2026-01-31T09:00:00Z"},
	"google.protobuf.Duration":  {"", "a number of seconds such as 3600s"},
}

func isObject(field protoreflect.FieldDescriptor) bool {
	if field.Message() == nil {
		return false
	}
	_, isText := textForms[field.Message().FullName()]
	return !isText
}

// The bounds keep 1e999999999 from being worked out.
var decimal = regexp.MustCompile(`^-?\d{1,30}(\.\d{1,30})?([eE][+-]?\d{1,2})?$`)

// wholeNumber uses no float64, which would round a large comment id into another one.
func wholeNumber(text string) (int64, bool) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, true
	}
	if !decimal.MatchString(text) {
		return 0, false
	}
	exact, ok := new(big.Rat).SetString(text)
	if !ok || !exact.IsInt() || !exact.Num().IsInt64() {
		return 0, false
	}
	return exact.Num().Int64(), true
}
