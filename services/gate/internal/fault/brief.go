package fault

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	pb "forgegate/proto/forgegate/v1"
)

const (
	// maxTrailerBytes leaves room for the other trailers within 8 KiB, the default limit of gRPC in C and Java.
	maxTrailerBytes = 7600
	// maxTextBytes bounds a refusal with so many rules that it cannot keep to maxTrailerBytes.
	maxTextBytes = 4000
	// maxContentBytes bounds what a conflict shows after its first line, such as the hunks of a merge.
	maxContentBytes = 68 << 10
)

// Brief returns the error as a caller reads it, with a bounded size. Mask it first, since a secret that is cut is no longer found.
func (e *Error) Brief() *Error {
	brief := *e
	brief.Violations = Brief(e.Violations)
	sentence, content := e.Message, ""
	if at := strings.IndexByte(e.Message, '\n'); at >= 0 && e.Code == codes.FailedPrecondition {
		sentence, content = e.Message[:at], Elide(e.Message[at:], maxContentBytes)
	}
	limit := maxTextBytes
	for trailerBytes(Elide(sentence, limit), 1) > maxTrailerBytes {
		limit -= limit / 8
	}
	brief.Message = Elide(sentence, limit) + content
	return &brief
}

// Elide leaves out the middle of a text that has more than limit bytes. The end of an error says what to do.
func Elide(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const gap = " [...] "
	half := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}

// trailerBytes is what a status takes: its text percent-encoded, and so many copies of it in base64.
func trailerBytes(text string, copies int) int {
	size := len(text) + copies*len(text)*4/3
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '%' {
			size += 2
		}
	}
	return size
}

// A form says how many violations of each rule are shown, and how many bytes of each message and fix.
type form struct{ examples, message, fix int }

var (
	// forms are tried in order, until one fits the trailers.
	forms = []form{{math.MaxInt, maxTextBytes, maxTextBytes}, {5, 600, 600}, {3, 400, 600}, {1, 300, 400}, {1, 150, 400}}
	// crampedForms are for many rules at once, and need only fit maxTextBytes.
	crampedForms = []form{{1, 150, 400}, {1, 120, 200}, {1, 40, 100}, {1, 20, 30}}
)

// Brief returns violations as an agent reads them: without their keys and subjects, which repeat
// the message. If they are too many, each rule has a few examples and a count of the others.
func Brief(violations []*pb.Violation) []*pb.Violation {
	if len(violations) == 0 {
		return nil
	}
	groups := byRule(violations)
	for _, f := range forms {
		// The details repeat the text, and then have the violations.
		if brief, text := f.show(groups); len(text) <= maxTextBytes && trailerBytes(text, 2) <= maxTrailerBytes {
			return brief
		}
	}
	for _, f := range crampedForms {
		if brief, text := f.show(groups); len(text) <= maxTextBytes {
			return brief
		}
	}
	var rules []string
	for _, group := range groups {
		rules = append(rules, group[0].GetRule())
	}
	message := fmt.Sprintf("%d rules have findings: %s", len(rules), strings.Join(rules, ", "))
	return []*pb.Violation{{Rule: "policy", Message: Elide(message, maxTextBytes-200), Fix: "get_rules says what each asks."}}
}

// byRule groups violations, in the order in which their rules first appear.
func byRule(violations []*pb.Violation) (groups [][]*pb.Violation) {
	index := map[string]int{}
	for _, v := range violations {
		if _, known := index[v.GetRule()]; !known {
			index[v.GetRule()], groups = len(groups), append(groups, nil)
		}
		at := index[v.GetRule()]
		groups[at] = append(groups[at], v)
	}
	return groups
}

// show stops as soon as the text is past maxTextBytes.
func (f form) show(groups [][]*pb.Violation) (brief []*pb.Violation, text string) {
	text = refused
	for _, group := range groups {
		for _, v := range f.examplesOf(group) {
			v = &pb.Violation{Rule: v.GetRule(), Message: Elide(v.GetMessage(), f.message), Fix: Elide(v.GetFix(), f.fix)}
			brief, text = append(brief, v), text+lines(v)
			if len(text) > maxTextBytes {
				return brief, text
			}
		}
	}
	return brief, text
}

// examplesOf prefers violations whose fixes differ. A count never stands for just one, which takes no more room.
func (f form) examplesOf(group []*pb.Violation) (examples []*pb.Violation) {
	if len(group)-1 <= f.examples {
		return group
	}
	for _, v := range group {
		if len(examples) < f.examples && !slices.ContainsFunc(examples, func(shown *pb.Violation) bool { return shown.GetFix() == v.GetFix() }) {
			examples = append(examples, v)
		}
	}
	for _, v := range group[:f.examples] {
		if len(examples) < f.examples && !slices.Contains(examples, v) {
			examples = append(examples, v)
		}
	}
	return append(examples, &pb.Violation{Rule: group[0].GetRule(), Message: fmt.Sprintf("and %d more, %d in all", len(group)-len(examples), len(group))})
}
