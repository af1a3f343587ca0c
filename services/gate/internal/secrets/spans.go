package secrets

import (
	"forgegate/services/gate/internal/fault"
)

// OwnSpans returns the start and end of each stretch that MaskOwn would mask, in order.
func (s *Scanner) OwnSpans(text string, also ...string) (spans [][2]int) {
	for _, m := range s.matches(text, also, nil) {
		if last := len(spans) - 1; last >= 0 && m.start < spans[last][1] {
			spans[last][1] = max(spans[last][1], m.end)
		} else {
			spans = append(spans, [2]int{m.start, m.end})
		}
	}
	return spans
}

// MaskWrittenBack is the error for a write that would replace a credential with the mask that a read showed for it.
func MaskWrittenBack(what string) error {
	return fault.Conflict("%s holds a credential where reads show %s, and a mask is never written back: leave it out, or change only other lines", what, OwnMask)
}
