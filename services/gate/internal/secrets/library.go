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

	// isSecret judges the value for a rule that knows only where one stands.
	isSecret func(value string) bool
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

// edits replaces parts of patterns, by rule.
var edits = map[string][]string{
	// Any commit id would match.
	"sourcegraph-access-token": {`|[a-fA-F0-9]{40})`, `)`},
	// The signature would run on into an escaped line break.
	"jwt": {`[a-zA-Z0-9\/\\_-]{10,}={0,2}`, `(?:[\w/-]|\\/){10,}={0,2}`},
	// This would read to the end of the line from each start, which is quadratic.
	// It starts at the option instead, and looks back for the command.
	// An unquoted password may have symbols.
	"curl-auth-user": {
		`\bcurl\b(?:.*|.*(?:[\r\n]{1,2}.*){1,5})[ \t\n\r]`, `\b`,
		`[\w${}@.-]+)))(?:\s|\z)`, `[^\s"'\x60\\;)]+)))`,
	},
}

// These rules make sense only for one type of file, or the package has its own.
var dropped = []string{"pkcs12-file", "hashicorp-tf-password", genericKind, "curl-auth-header", "nuget-config-password", privateKeyKind}

type ruleFile struct {
	Allowlist allowSpec
	Rules     []ruleSpec
}

// gitleaks reads the rules once. They are compiled in, so a failure is a bug.
var gitleaks = sync.OnceValue(func() (file ruleFile) {
	if err := toml.Unmarshal([]byte(config.DefaultConfig), &file); err != nil {
		panic("reading the gitleaks rules: " + err.Error())
	}
	return file
})

// stopWords returns the words that gitleaks expects in names and not in keys.
func stopWords() (words []string) {
	for _, spec := range gitleaks().Rules {
		for _, list := range spec.Allowlists {
			words = append(words, list.StopWords...)
		}
	}
	return words
}

var library = sync.OnceValue(func() *ruleSet {
	file := gitleaks()
	set := &ruleSet{placeholder: anyOf(`^(?:`, file.Allowlist.Regexes, `)$`)}
	kept := slices.DeleteFunc(slices.Clone(file.Rules), func(spec ruleSpec) bool { return slices.Contains(dropped, spec.ID) })
	var words []string
	for _, spec := range slices.Concat(kept, keyRules, addressRules, placeRules) {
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
	r := &rule{kind: spec.ID, group: spec.SecretGroup, entropy: spec.Entropy, certainty: byShape, isSecret: spec.isSecret}
	r.named = strings.Contains(spec.Regex, namePrefix)
	r.loose = spec.ID == "vault-service-token" || spec.ID == "square-access-token"
	r.inCurl = spec.ID == "curl-auth-user"
	if r.inCurl {
		r.isSecret, spec.Allowlists = isCurlLogin, nil // they allow any password that starts with x
	}
	if r.isSecret != nil || spec.ID == "kubernetes-secret-yaml" {
		r.certainty = byContext
	}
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
		r.pattern, words = compiled(pattern), spec.Keywords
	}

	var values []string
	for _, list := range spec.Allowlists {
		if list.RegexTarget == "" {
			values = append(values, list.Regexes...)
		}
	}
	r.harmlessValue = anyOf(``, values, ``)
	return r, words
}

// compiled compiles a pattern on first use.
func compiled(pattern string) func() *regexp.Regexp { return anyOf(``, []string{pattern}, ``) }

// anyOf compiles, on first use, the choice of patterns between before and after.
func anyOf(before string, patterns []string, after string) func() *regexp.Regexp {
	if len(patterns) == 0 {
		return nil
	}
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(before + "(?:" + strings.Join(patterns, ")|(?:") + ")" + after)
	})
}
