package policy

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	pb "forgegate/proto/forgegate/v1"
)

// What one evaluation may use, and how much more for each file, commit, path and finding of its input.
const (
	baseSteps, stepsPerItem = 1_000_000, 400
	baseBytes, bytesPerItem = 64 << 20, 2 << 10
)

// A meter stops an evaluation that would fill the memory before its time is up. OPA asks it before each step.
type meter struct {
	deadline topdown.Cancel
	// steps and bytes are what is left.
	steps int
	bytes float64
}

func newMeter(input *pb.Input) *meter {
	items := len(input.GetFiles()) + len(input.GetCommits()) + len(input.GetPaths()) + len(input.GetSecrets()) + len(input.GetCloses())
	return &meter{topdown.NewCancel(), baseSteps + stepsPerItem*items, float64(baseBytes + bytesPerItem*items)}
}

// Cancel is safe for any goroutine.
func (m *meter) Cancel() { m.deadline.Cancel() }

// Cancelled counts a step.
func (m *meter) Cancelled() bool {
	m.steps--
	return m.steps < 0 || m.deadline.Cancelled()
}

var errTooManySteps = errors.New("it took more steps than an input of this size allows: look for a loop within a loop")

// termBytes is about what an element of a collection takes.
const termBytes = 100

// amplifiers are the built-in functions that can make much from little, each with an estimate of
// the bytes that a call makes. An argument of the wrong type counts as nothing, and the function rejects it.
var amplifiers = map[*ast.Builtin]func(args []*ast.Term) float64{
	ast.NumbersRange: func(args []*ast.Term) float64 { return rangeBytes(args[0], args[1], 1) },
	ast.NumbersRangeStep: func(args []*ast.Term) float64 {
		return rangeBytes(args[0], args[1], max(numberOf(args[2]), 1))
	},
	ast.NetCIDRExpand: func(args []*ast.Term) float64 {
		address, length, _ := strings.Cut(textOf(args[0]), "/")
		ip, _ := netip.ParseAddr(address)
		bits, _ := strconv.Atoi(length)
		return math.Ldexp(termBytes, ip.BitLen()-bits)
	},
	// Writing a number in decimal takes time by the square of its length, and cannot be interrupted.
	ast.BitsShiftLeft: func(args []*ast.Term) float64 { return math.Pow(numberOf(args[1]), 2) / 64 },
	ast.Sprintf:       sprintfBytes,
	ast.Concat: func(args []*ast.Term) (bytes float64) {
		eachOf(args[1], func(part *ast.Term) { bytes += lengthOf(args[0]) + lengthOf(part) })
		return bytes
	},
	ast.ArrayConcat: func(args []*ast.Term) float64 { return 8 * (lengthOf(args[0]) + lengthOf(args[1])) },
	ast.Replace: func(args []*ast.Term) float64 {
		return float64(strings.Count(textOf(args[0]), textOf(args[1]))) * lengthOf(args[2])
	},
	ast.ReplaceN: func(args []*ast.Term) (bytes float64) {
		if pairs, ok := args[0].Value.(ast.Object); ok {
			pairs.Foreach(func(old, replacement *ast.Term) {
				bytes += float64(strings.Count(textOf(args[1]), textOf(old))) * lengthOf(replacement)
			})
		}
		return bytes
	},
	ast.RegexReplace: func(args []*ast.Term) float64 { return lengthOf(args[0]) * lengthOf(args[2]) },
}

// meterAmplifiers makes those functions ask the meter first. OPA has one table of them for the whole process.
func meterAmplifiers() {
	for builtin, bytesOf := range amplifiers {
		builtin.CanSkipBctx = false // The context has the meter.
		call := topdown.GetBuiltin(builtin.Name)
		topdown.RegisterBuiltinFunc(builtin.Name, func(c topdown.BuiltinContext, args []*ast.Term, next func(*ast.Term) error) error {
			m, metered := c.Cancel.(*meter)
			if !metered { // A policy's own tests run under OPA's runner.
				m = newMeter(nil)
			}
			if m.bytes -= bytesOf(args); !(m.bytes >= 0) { // It may be NaN.
				return topdown.Halt{Err: fmt.Errorf("%s: %s would make more data than an input of this size allows", c.Location, builtin.Name)}
			}
			return call(c, args, next)
		})
	}
}

func rangeBytes(from, to *ast.Term, step float64) float64 {
	first, last := numberOf(from), numberOf(to)
	const rounding = 0x1p-52 // Large numbers that differ can be the same float.
	return termBytes * (math.Abs(last-first) + math.Abs(last)*rounding) / step
}

// verb finds the verbs of a format that have a width, a precision or an argument's index.
var verb = regexp.MustCompile(`%[-+# ]*[\d.*\[][\d.*\[\]]*`)

func sprintfBytes(args []*ast.Term) (bytes float64) {
	const maxWidth = 1e7 // Package fmt takes no more.
	var values float64
	eachOf(args[1], func(value *ast.Term) { values += lengthOf(value) })
	for _, found := range verb.FindAllString(textOf(args[0]), -1) {
		for digits := range strings.FieldsFuncSeq(found, func(r rune) bool { return r < '0' || r > '9' }) {
			width, _ := strconv.ParseFloat(digits, 64)
			bytes += width
		}
		if strings.Contains(found, "*") {
			eachOf(args[1], func(value *ast.Term) { bytes += min(math.Abs(numberOf(value)), maxWidth) })
		}
		if strings.Contains(found, "[") {
			bytes += values
		}
	}
	return bytes + values
}

func textOf(term *ast.Term) string {
	text, _ := term.Value.(ast.String)
	return string(text)
}

func numberOf(term *ast.Term) float64 {
	number, _ := term.Value.(ast.Number)
	value, _ := strconv.ParseFloat(string(number), 64) // One that is too large is infinite.
	return value
}

// lengthOf is the bytes of a text, or the elements of a collection.
func lengthOf(term *ast.Term) float64 {
	if collection, ok := term.Value.(interface{ Len() int }); ok {
		return float64(collection.Len())
	}
	return float64(len(textOf(term)))
}

func eachOf(term *ast.Term, visit func(*ast.Term)) {
	if collection, ok := term.Value.(interface{ Foreach(func(*ast.Term)) }); ok {
		collection.Foreach(visit)
	}
}
