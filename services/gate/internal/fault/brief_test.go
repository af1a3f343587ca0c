package fault_test

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
)

// sent returns an error's text, and the size of the two trailers that carry it.
func sent(t *testing.T, err error) (text string, trailers int) {
	s := status.Convert(err)
	for _, r := range s.Message() {
		if trailers++; r < ' ' || r > '~' || r == '%' {
			trailers += len(url.QueryEscape(string(r))) - 1
		}
	}
	details, err := proto.Marshal(s.Proto())
	require.NoError(t, err)
	return s.Message(), trailers + base64.RawStdEncoding.EncodedLen(len(details))
}

func violations(rules, each int, message string) (all []*pb.Violation) {
	for rule := range rules {
		for i := range each {
			all = append(all, &pb.Violation{Rule: fmt.Sprint("rule_", rule), Message: fmt.Sprint(i, message), Fix: fmt.Sprintf("Mend it in way %d.", rule)})
		}
	}
	return all
}

func TestARefusalNamesEveryRuleWithinItsBound(t *testing.T) {
	for _, message := range []string{" is outside files.allow", strings.Repeat("x", 100_000), strings.Repeat("語\n", 300)} {
		for _, rules := range []int{1, 3, 10, 30} {
			for _, each := range []int{1, 2, 40} {
				all := violations(rules, each, message)
				text, trailers := sent(t, fault.Refuse(all...))
				assert.LessOrEqual(t, len(text), 4000)
				if rules <= 3 {
					assert.Less(t, trailers, 7900)
				}
				for rule := range rules {
					assert.Contains(t, text, fmt.Sprintf("[rule_%d]", rule))
					assert.Contains(t, text, fmt.Sprintf("way %d.", rule))
				}
			}
		}
	}
	text, _ := sent(t, fault.Refuse(violations(2000, 1, "no")...))
	assert.LessOrEqual(t, len(text), 4000)
}

func TestARefusalCountsWhatItLeavesOutAndShowsEachFix(t *testing.T) {
	all := append(violations(1, 70_000, " is outside"), &pb.Violation{Rule: "rule_0", Message: "is denied", Fix: "Leave it out."})
	text, _ := sent(t, fault.Refuse(all...))
	assert.Contains(t, text, "and 69996 more, 70001 in all")
	assert.Contains(t, text, "Leave it out.")
	again, _ := sent(t, fault.Refuse(fault.Brief(all)...))
	assert.Equal(t, text, again)
}

func TestAnErrorKeepsItsStartAndItsAdvice(t *testing.T) {
	for _, argument := range []string{"x", "語", "\x00"} {
		for _, fail := range []func(string, ...any) error{fault.Invalid, fault.Conflict} {
			text, trailers := sent(t, fail("the path %q is wrong: mend it", strings.Repeat(argument, 1<<20)))
			assert.Regexp(t, `^the path .* \[\.\.\.\] .* mend it$`, text)
			assert.Less(t, trailers, 7900)
		}
	}
}

func TestAConflictKeepsItsHunks(t *testing.T) {
	hunks := strings.Repeat("a line\n", 9000)
	text, _ := sent(t, fault.Conflict("it conflicts\n%s", hunks))
	assert.Equal(t, "it conflicts\n"+hunks, text)
	text, _ = sent(t, fault.Conflict("it conflicts\n%s", strings.Repeat(hunks, 100)))
	assert.Less(t, len(text), 72<<10)
}
