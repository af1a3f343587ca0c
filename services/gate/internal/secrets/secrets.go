// Package secrets finds and masks credentials in text: those that the gitleaks
// rules describe, random values that stand where a secret would, and the gate's own.
//
// It takes the rules from gitleaks but not the detector, which obeys comments
// in the text, logs values, and is quadratic in the number of findings.
package secrets

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// OwnKind is the kind of the gate's own credentials and of every gate token.
const OwnKind = "forgegate-credential"

// OwnMask is what Mask and MaskOwn put in the place of a secret of OwnKind.
const OwnMask = maskOpening + OwnKind + "]"

const (
	maskOpening = "[masked "
	// Mask gives up after this many rounds, and hides the whole text.
	maskRounds = 8
)

// Finding tells of a secret without revealing it.
type Finding struct {
	// Kind is the rule's name, such as "github-pat", or OwnKind.
	Kind string
	// Line is where the value starts, counted from 1.
	Line int
	// LastLine is where the value ends. A key block or wrapped base64 spans several lines.
	LastLine int
	// Fingerprint is a short hash of the value, the same wherever it appears.
	Fingerprint string
	// Generic tells that only its context gave the value away: it has no
	// provider's format and is not the gate's own.
	Generic bool

	value *string // fmt prints a pointer as an address
}

// Value returns the secret as it stands in the scanned text, encoded if it was.
func (f Finding) Value() string {
	if f.value == nil {
		return ""
	}
	return *f.value
}

// Scanner looks for secrets. It is safe for concurrent use.
type Scanner struct {
	own credentials
}

// New returns a scanner that also knows the gate's own credentials. It ignores
// those under eight bytes. The rules are loaded by the first scan.
func New(own ...string) *Scanner {
	return &Scanner{own: credentials(nil).with(own)}
}

// Find returns the secrets in text, in order, each value once per line. For this
// call, the credentials in also count as the gate's own.
func (s *Scanner) Find(text string, also ...string) []Finding {
	var findings []Finding
	seen := map[string]int{} // by fingerprint, the last line
	line, lastLine, place := 1, 1, span{}
	for i, m := range s.matches(text, also, library()) {
		if i > 0 && m.start == place.start && !m.encoded {
			continue // a less exact rule's view of the same value
		}
		if m.span != place { // all secrets in one encoded run have its place: count its lines once
			line += strings.Count(text[place.start:m.start], "\n")
			lastLine = line + strings.Count(text[m.start:m.end-1], "\n")
			place = m.span
		}
		if id := fingerprint(m.value); seen[id] != line {
			seen[id] = line
			findings = append(findings, Finding{
				Kind: m.kind, Line: line, LastLine: lastLine, Fingerprint: id,
				Generic: m.certainty == byContext, value: new(text[m.start:m.end]),
			})
		}
	}
	return findings
}

// Mask returns text with each secret replaced by "[masked KIND]". Find finds
// nothing in the result.
func (s *Scanner) Mask(text string, also ...string) string {
	// A mask can bring a value within reach of a name, or end a word.
	for round := 0; ; round++ {
		matches := s.matches(text, also, library())
		if len(matches) == 0 {
			return text
		}
		if round == maskRounds {
			return maskOpening + matches[0].kind + "]"
		}
		text = mask(text, matches)
	}
}

// MaskOwn masks only the secrets of OwnKind. A text without one is returned as
// it is, with no allocation.
func (s *Scanner) MaskOwn(text string, also ...string) string {
	return mask(text, s.matches(text, also, nil))
}

func mask(text string, matches []match) string {
	if len(matches) == 0 {
		return text
	}
	var masked strings.Builder
	at := 0
	for _, m := range matches {
		if m.start >= at {
			masked.WriteString(text[at:m.start])
			masked.WriteString(maskOpening + m.kind + "]")
		}
		at = max(at, m.end)
	}
	masked.WriteString(text[at:])
	return masked.String()
}

// A match is a secret at text[start:end]. If that is encoded, value is decoded.
type match struct {
	span
	kind      string
	value     string
	certainty certainty
	encoded   bool // other secrets may share its place
}

// certainty ranks the matches that start at one place.
type certainty int

const (
	byContext certainty = iota // a random value where a secret would stand
	byShape                    // a provider's format
	byValue                    // the gate's own
)

// matches returns all matches by position, the most certain and longest first.
// Without rules it finds only the gate's own credentials.
func (s *Scanner) matches(text string, also []string, rules *ruleSet) []match {
	if len(text) < shortestCredential {
		return nil
	}
	own := append(make(credentials, 0, 16), s.own...).with(also) // on the stack
	return inOrder(search(text, own, rules))
}

func inOrder(found []match) []match {
	slices.SortStableFunc(found, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.certainty, a.certainty), cmp.Compare(b.end, a.end))
	})
	return found
}

// fingerprint leaves out white space, so that a key block keeps its fingerprint
// under other line endings or indentation.
func fingerprint(value string) string {
	sum := sha256.Sum256([]byte(strings.Join(strings.Fields(value), "")))
	return hex.EncodeToString(sum[:8])
}
