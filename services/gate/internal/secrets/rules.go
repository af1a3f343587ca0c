package secrets

import (
	"regexp"
	"strings"
)

const (
	// How far a match may lie from the keyword of a rule that is not anchored.
	reach = 256
	// How far before its option the word curl may stand.
	curlReach = 1024
	// Sixteen digits give less entropy: the usual floor misses one hex key in six.
	hexEntropy = 3
)

var wordBytes = byteSet(alphanumeric)

// A ruleSet tries each rule only where one of its words stands. Running patterns
// over the whole text would be a hundred times slower.
type ruleSet struct {
	index       *index
	ruleOf      []*rule // by the word's number in the index
	placeholder func() *regexp.Regexp
}

type rule struct {
	kind      string
	certainty certainty
	pattern   func() *regexp.Regexp
	group     int     // the value's group; 0 for the first that matched
	entropy   float64 // a value must have more

	anchored   bool // the pattern starts at the rule's word, not just near it
	startsWord bool
	named      bool // the pattern is an assignment, "name = value"
	inCurl     bool
	loose      bool // the pattern also fits identifiers, or parts of a base64 file

	harmlessValue func() *regexp.Regexp
	isSecret      func(value string) bool
}

func (s *ruleSet) matches(text string) []match {
	var found []match
	resume := map[*rule]int{} // no rule reads a stretch again and again
	for at, word := range s.index.hits(text) {
		r := s.ruleOf[word]
		if !r.mayStart(text, at) || at < resume[r] {
			continue
		}
		from, to := at, len(text)
		var places [][]int
		if !r.anchored {
			from, to = max(0, at-reach), min(to, at+2*reach)
			places = r.pattern().FindAllStringSubmatchIndex(text[from:to], -1)
			resume[r] = at + reach
		} else if place := r.pattern().FindStringSubmatchIndex(text[from:]); place != nil {
			places = [][]int{place}
			resume[r] = at + place[1] - reach
		}
		for _, place := range places {
			start, end := r.valueIn(place)
			start, end = from+start, from+end
			value := text[start:end]
			cut := end == to && to < len(text)
			if cut || !r.accepts(text, span{start, end}) || s.placeholder().MatchString(value) {
				continue
			}
			found = append(found, match{kind: r.kind, value: value, span: span{start, end}, certainty: r.certainty})
			resume[r] = max(resume[r], end)
		}
	}
	return found
}

// mayStart makes the checks that are cheaper than the pattern.
func (r *rule) mayStart(text string, at int) bool {
	if r.inCurl && !strings.Contains(text[max(0, at-curlReach):at], "curl") {
		return false
	}
	return !r.anchored || !r.startsWord || startsWord(text, at)
}

// startsWord also holds after an escape such as \n or %3D.
func startsWord(text string, at int) bool {
	return at == 0 || !wordBytes[text[at-1]] || at >= 2 && text[at-2] == '\\' || at >= 3 && text[at-3] == '%'
}

// valueIn picks the secret from the groups of a match. Groups that cover less
// than a credential are a pattern's inner parts.
func (r *rule) valueIn(groups []int) (start, end int) {
	for g := max(r.group, 1); 2*g < len(groups); g++ {
		start, end = groups[2*g], groups[2*g+1]
		if end-start >= shortestCredential || end > start && r.inCurl {
			return start, end
		}
	}
	return groups[0], groups[1]
}

// accepts judges the value at the given place.
func (r *rule) accepts(text string, place span) bool {
	value := text[place.start:place.end]
	floor := r.entropy
	if len(value) >= 32 && hexBytes.skip(value, 0) == len(value) {
		floor = min(floor, hexEntropy)
	}
	if entropy(value) <= floor || r.harmlessValue != nil && r.harmlessValue().MatchString(value) {
		return false
	}
	switch {
	case r.kind == privateKeyKind:
		return holdsKey(value)
	case r.isSecret != nil:
		return r.isSecret(value)
	case r.kind == "jwt":
		return !strings.HasPrefix(text[place.end-1:], "...") // cut off before its signature
	case r.loose:
		return looksRandom(value) && (place.start == 0 || text[place.start-1] != '+' && text[place.start-1] != '/')
	case r.named:
		return !isListedChecksum(text, place) && (looksRandom(value) || digitBytes.skip(value, 0) == len(value))
	}
	return true
}
