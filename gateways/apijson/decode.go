// Package apijson is the API's JSON form, the same over MCP and REST: it reads
// arguments as models and people send them, writes answers, and describes both.
package apijson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
)

// Decode reads a JSON object of arguments into request. It takes "7" and 7.0 for 7, null
// for an absent argument, and a list or object that was sent as a JSON string. Its
// errors are INVALID_ARGUMENT and name the argument.
func Decode(data []byte, request proto.Message) error {
	return DecodeWithin(data, request, admitAll)
}

func admitAll() error { return nil }

// DecodeWithin is Decode that calls admit before it builds each item of a list, and stops at its error.
func DecodeWithin(data []byte, request proto.Message, admit func() error) error {
	data = bytes.TrimSpace(TrimBOM(data))
	if len(data) == 0 || string(data) == "null" {
		return nil
	}
	d := decoder{items: new(int), admit: admit}
	return invalid(d.whole(data, func(d decoder) error { return d.message(request.ProtoReflect()) }))
}

// TrimBOM removes the byte order mark that some editors and shells put before JSON.
func TrimBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\uFEFF")) }

type decoder struct {
	*jsontext.Decoder
	items *int
	admit func() error
}

// whole reads data, which must hold one value and no more.
func (d decoder) whole(data []byte, read func(decoder) error) error {
	d.Decoder = jsontext.NewDecoder(bytes.NewBuffer(data))
	if err := read(d); err != nil {
		return err
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("must be one JSON value, but more follows it")
	}
	return nil
}

func (d decoder) token() (jsontext.Token, error) {
	token, err := d.ReadToken()
	if err == nil {
		return token, nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if err = syntax.Err; errors.Is(err, jsontext.ErrDuplicateName) {
			return token, within(syntax.JSONPointer.LastToken(), errTwice)
		}
	}
	return token, fmt.Errorf("must be valid JSON in UTF-8 (%w)", err)
}

// container reads an object or a list, calling each at every member or item.
func (d decoder) container(open, end jsontext.Kind, want string, each func(decoder) error) error {
	token, err := d.token()
	if err != nil {
		return err
	}
	if token.Kind() == '"' {
		if inner := strings.TrimSpace(token.String()); inner != "" && jsontext.Kind(inner[0]) == open {
			return d.whole([]byte(inner), func(d decoder) error { return d.container(open, end, want, each) })
		}
	}
	if token.Kind() != open {
		return mustBe(want, shown(token))
	}
	for d.PeekKind() != end {
		if err := each(d); err != nil {
			return err
		}
	}
	_, err = d.token()
	return err
}

func (d decoder) message(m protoreflect.Message) error {
	return d.container('{', '}', "a JSON object", func(d decoder) error {
		token, err := d.token()
		if err != nil {
			return err
		}
		field, err := fieldNamed(m.Descriptor(), token.String())
		if err != nil {
			return err
		}
		return within(string(field.Name()), d.field(m, field))
	})
}

func (d decoder) field(m protoreflect.Message, field protoreflect.FieldDescriptor) error {
	switch {
	case d.PeekKind() == 'n':
		_, err := d.token()
		return err
	case field.IsList():
		return d.list(m.Mutable(field).List(), field)
	}
	value, err := d.value(field, m.NewField(field))
	if err == nil {
		m.Set(field, value)
	}
	return err
}

func (d decoder) list(list protoreflect.List, field protoreflect.FieldDescriptor) error {
	want := `a list such as ["a", "b"]`
	if field.Message() != nil {
		want = "a list of objects"
	}
	return d.container('[', ']', want, func(d decoder) error {
		if *d.items++; *d.items > pb.MaxItems {
			return fmt.Errorf("must be shorter: the lists of one call hold at most %d items in all", pb.MaxItems)
		}
		if err := d.admit(); err != nil {
			return err
		}
		value, err := d.value(field, list.NewElement())
		if err != nil {
			return within(fmt.Sprintf("[%d]", list.Len()), err)
		}
		list.Append(value)
		return nil
	})
}

// value reads one value of a field's type. A message is read into blank.
func (d decoder) value(field protoreflect.FieldDescriptor, blank protoreflect.Value) (protoreflect.Value, error) {
	if isObject(field) {
		return blank, d.message(blank.Message())
	}
	token, err := d.token()
	if err != nil {
		return blank, err
	}
	if field.Kind() == protoreflect.StringKind && token.Kind() != '"' {
		return blank, mustBe("a string", shown(token))
	}
	value, want := scalar(field, token.String(), blank)
	if want != "" {
		return blank, mustBe(want, shown(token))
	}
	return value, nil
}

func shown(token jsontext.Token) string {
	switch token.Kind() {
	case '{':
		return "an object"
	case '[':
		return "a list"
	case '"':
		return quoted(token.String())
	default:
		return fmt.Sprintf("%.40s", token.String())
	}
}
