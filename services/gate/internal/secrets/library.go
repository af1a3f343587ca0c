package secrets

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"github.com/zricethezav/gitleaks/v8/config"
)

// ruleSpec is what the gate reads of a gitleaks rule. Paths are left out: a rule
// applies to every text.
type ruleSpec struct {
	ID          string
	Regex       string
	SecretGroup int
	Entropy     float64
	Keywords    []string
	Allowlists  []allowSpec
}

type allowSpec struct {
	RegexTarget string
	Regexes     []string
	StopWords   []string
}

// Pieces that gitleaks builds its patterns from.
const (
	namePrefix = `[\w.-]{0,50}?`
	valueEnd   = `(?:[\x60'"\s;]|\\[nr]|$)`
)

const (
	genericRule = "generic-api-key"
	// As in the go.sum line of a module with "auth" in its name.
	checksumName = `[ @](?:h1|sha256|sha512):$`
)

// edits replaces parts of patterns, by rule.
var edits = map[string][]string{
	// Any commit id would match.
	"sourcegraph-access-token": {`|[a-fA-F0-9]{40})`, `)`},
	// The signature would run on into an escaped line break.
	"jwt": {`[a-zA-Z0-9\/\\_-]{10,}={0,2}`, `(?:[\w/-]|\\/){10,}={0,2}`},
	// These would read to the end of the line from each start, which is quadratic.
	// The curl rules start at the option instead, and look back for the command.
	"nuget-config-password": {`(.{8,})`, `([^"\n]{8,})`},
	"curl-auth-header":      {`\bcurl\b(?:.*?|.*?(?:[\r\n]{1,2}.*?){1,5})[ \t\n\r]`, `\b`},
	"curl-auth-user":        {`\bcurl\b(?:.*|.*(?:[\r\n]{1,2}.*){1,5})[ \t\n\r]`, `\b`},
}

// dropped rules make sense only for one type of file.
var dropped = []string{"pkcs12-file", "hashicorp-tf-password"}

// unfinishedKey is a private key without its last line, as in an excerpt or a diff.
var unfinishedKey = ruleSpec{
	ID:    "private-key",
	Regex: `-----BEGIN[ A-Z0-9_-]{0,100}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr])+[A-Za-z0-9+/]{40,}(?:(?:\s|\\[nr])+[A-Za-z0-9+/]{16,})*=*`,
}

// library loads the rules once. They are compiled in, so a failure is a bug.
var library = sync.OnceValue(func() *ruleSet {
	var file struct {
		Allowlist allowSpec
		Rules     []ruleSpec
	}
	if err := toml.Unmarshal([]byte(config.DefaultConfig), &file); err != nil {
		panic("reading the gitleaks rules: " + err.Error())
	}
	set := &ruleSet{placeholder: anyOf(`^(?:`, file.Allowlist.Regexes, `)$`)}
	var words []string
	for _, spec := range append(file.Rules, unfinishedKey) {
		if slices.Contains(dropped, spec.ID) {
			continue
		}
		r, starts := newRule(spec)
		for _, word := range starts {
			words, set.ruleOf = append(words, word), append(set.ruleOf, r)
		}
	}
	set.index = newIndex(words)
	return set
})

// newRule returns the rule and the words at which to try it.
func newRule(spec ruleSpec) (*rule, []string) {
	r := &rule{kind: spec.ID, group: spec.SecretGroup, entropy: spec.Entropy, certainty: byShape}
	r.named = strings.Contains(spec.Regex, namePrefix)
	r.inCurl = strings.HasPrefix(spec.ID, "curl-")
	if spec.ID == genericRule || r.inCurl {
		r.certainty = byContext
	}
	r.mustLookRandom = spec.ID == genericRule || spec.ID == "curl-auth-header"
	// gitleaks reads code, where a value ends at a quote or a space. In prose it
	// also ends at punctuation.
	end := `(?:[^A-Za-z0-9+/]|$)`
	if r.named {
		end = `(?:[^\w+/=(\[{:@.-]|\.\s|\.?$)`
	}
	pattern := strings.NewReplacer(append([]string{namePrefix, "", valueEnd, end}, edits[spec.ID]...)...).Replace(spec.Regex)
	// A slice of the text hides what comes before it, so the rule checks that itself.
	pattern, flagged := strings.CutPrefix(pattern, "(?i)")
	pattern, r.startsWord = strings.CutPrefix(pattern, `\b`)
	if flagged {
		pattern = "(?i)" + pattern
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		panic("reading the rule " + spec.ID + ": " + err.Error())
	}
	words, _ := openings(tree)
	r.anchored = !slices.ContainsFunc(words, func(word string) bool { return len(word) < 2 })
	if r.anchored {
		r.pattern = anyOf(`^(?:`, []string{pattern}, `)`)
	} else {
		r.pattern, words = anyOf(``, []string{pattern}, ``), spec.Keywords
	}

	var values, names, stopWords []string
	for _, list := range spec.Allowlists {
		stopWords = append(stopWords, list.StopWords...)
		if list.RegexTarget == "" {
			values = append(values, list.Regexes...)
		} else if list.RegexTarget == "match" && spec.ID == genericRule {
			names = append(append(names, checksumName), list.Regexes...)
		}
	}
	r.harmlessValue, r.harmlessName = anyOf(``, values, ``), anyOf(``, names, ``)
	if len(stopWords) > 0 {
		r.stopWords = sync.OnceValue(func() *index { return newIndex(stopWords) })
	}
	return r, words
}

// anyOf compiles, on first use, the choice of patterns between before and after.
func anyOf(before string, patterns []string, after string) func() *regexp.Regexp {
	if len(patterns) == 0 {
		return nil
	}
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(before + "(?:" + strings.Join(patterns, ")|(?:") + ")" + after)
	})
}
