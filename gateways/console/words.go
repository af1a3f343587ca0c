package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"forgegate/gateways/apijson"
)

var functions = template.FuncMap{
	"format":   format,
	"sentence": sentence,
	"capital":  capital,
	"state":    state,
	"when":     when,
	"count":    count,
	"number":   number,
	"json":     indented,
	"trim":     strings.TrimSpace,
	"add":      func(a, b int) int { return a + b },
}

// states has the gate's states whose names are not plain enough.
var states = map[string]string{
	"pending": "Waiting", "waiting": "Queued", "approved": "In progress", "saved": "To release", "released": "Released",
	"answered": "Result to read", "unknown": "Outcome unknown",
}

func state(name string) string { return cmp.Or(states[name], sentence(name)) }

// sentence turns a name such as create_issue into "Create issue".
func sentence(name string) string { return capital(strings.ReplaceAll(name, "_", " ")) }

func capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// when writes a time in UTC. The script turns it into the reader's own.
func when(stamp *timestamppb.Timestamp) template.HTML {
	t := stamp.AsTime()
	return template.HTML(`<time datetime="` + t.Format(time.RFC3339) + `">` + t.Format("Jan 2, 2006, 15:04 UTC") + `</time>`)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// number groups the digits of a count.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func indented(message proto.Message) (string, error) {
	var out bytes.Buffer
	err := json.Indent(&out, apijson.Append(nil, message), "", "  ")
	return out.String(), err
}
