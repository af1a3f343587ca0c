package gitcache

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"forgegate/services/gate/internal/fault"
)

const (
	attributesFile     = ".gitattributes"
	maxAttributesBytes = 1 << 20
	// attributeOn and attributeOff are the values of "name" and "-name". No "name=value" has a space.
	attributeOn, attributeOff = " on", " off"
)

var (
	attributeLine = regexp.MustCompile(`^\s*("(?:[^"\\]|\\.)*"|[^#!\s]\S*)\s(.*)`)
	// Git has no {a,b}, and has named classes: `git lfs track` spells a space as one.
	asGlob = strings.NewReplacer("{", `\{`, "}", `\}`, "[:space:]", " \t", "[:blank:]", " \t",
		"[:digit:]", "0-9", "[:lower:]", "a-z", "[:upper:]", "A-Z", "[:alpha:]", "a-zA-Z", "[:alnum:]", "a-zA-Z0-9")
)

// attributes looks up some of the attributes that a tree's .gitattributes files give to paths.
type attributes struct {
	files  *snapshot
	wanted []string
	// pending has, by path, the text of the files that are about to take the place of the tree's.
	pending map[string]string
	rules   map[string][]attributeRule
	// macros has the settings that each name stands for. It is nil until the top file is read.
	macros map[string]string
}

// attributeRule is a line of .gitattributes.
type attributeRule struct{ glob, settings string }

func newAttributes(files *snapshot, wanted ...string) *attributes {
	return &attributes{files: files, wanted: wanted, pending: map[string]string{}, rules: map[string][]attributeRule{}}
}

// of returns a path's attributes. For each, the last line that matches decides, in the nearest folder that has one.
func (a *attributes) of(ctx context.Context, path string) (map[string]string, error) {
	if a.macros == nil {
		if _, err := a.rulesIn(ctx, ""); err != nil {
			return nil, err
		}
	}
	set := map[string]string{}
	for dir := path; dir != ""; {
		dir, _ = split(dir)
		rules, err := a.rulesIn(ctx, dir)
		// Many rules and many paths take long without a read that would notice the end of the call.
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		for _, rule := range slices.Backward(rules) {
			if match, _ := doublestar.Match(rule.glob, strings.TrimPrefix(path[len(dir):], "/")); match {
				a.fill(set, rule.settings)
			}
		}
	}
	return set, nil
}

// fill adds the settings that set lacks, from the last to the first.
func (a *attributes) fill(set map[string]string, settings string) {
	for _, setting := range slices.Backward(strings.Fields(settings)) {
		name, value := parseSetting(setting)
		if _, decided := set[name]; decided {
			continue
		}
		if set[name] = value; value == attributeOn {
			a.fill(set, a.macros[name])
		}
	}
}

// parseSetting gives "!name" the empty value, as if no line had named it.
func parseSetting(setting string) (name, value string) {
	name, value, valued := strings.Cut(setting, "=")
	switch {
	case setting[0] == '-':
		return name[1:], attributeOff
	case setting[0] == '!':
		return name[1:], ""
	case valued:
		return name, value
	}
	return name, attributeOn
}

func (a *attributes) rulesIn(ctx context.Context, dir string) ([]attributeRule, error) {
	if rules, ok := a.rules[dir]; ok {
		return rules, nil
	}
	if len(a.rules) >= maxKeptFolders {
		clear(a.rules)
	}
	text, err := a.read(ctx, join(dir, attributesFile))
	if err != nil {
		return nil, err
	}
	rules, macros := parseAttributes(text)
	// Git takes macros only from the top.
	if dir == "" {
		a.macros = macros
	}
	a.rules[dir] = slices.DeleteFunc(rules, func(rule attributeRule) bool { return !a.matters(rule) })
	return a.rules[dir], nil
}

func (a *attributes) read(ctx context.Context, path string) (string, error) {
	if text, ok := a.pending[path]; ok {
		if len(text) > maxAttributesBytes {
			return "", fault.Invalid("%s has %d bytes, and the limit is %d MB", path, len(text), maxAttributesBytes>>20)
		}
		return text, nil
	}
	e, err := a.files.entry(ctx, path)
	if err != nil || e.kind() != "file" {
		return "", err
	}
	return a.files.store.read(ctx, e.id(), path, maxAttributesBytes)
}

// matters reports whether a rule names a wanted attribute or a macro. No path is matched against the others.
func (a *attributes) matters(rule attributeRule) bool {
	return slices.ContainsFunc(strings.Fields(rule.settings), func(setting string) bool {
		name, _ := parseSetting(setting)
		return slices.Contains(a.wanted, name) || a.macros[name] != ""
	})
}

func parseAttributes(text string) (rules []attributeRule, macros map[string]string) {
	macros = map[string]string{"binary": "-text"}
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		parts := attributeLine.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		if name, ok := strings.CutPrefix(parts[1], "[attr]"); ok {
			macros[name] = parts[2]
		} else {
			rules = append(rules, attributeRule{globOf(parts[1]), parts[2]})
		}
	}
	return rules, macros
}

// globOf turns git's pattern into one for the paths below the file's folder.
func globOf(pattern string) string {
	if unquoted, err := strconv.Unquote(pattern); err == nil && pattern[0] == '"' {
		pattern = unquoted
	}
	switch {
	case !strings.Contains(pattern, "/"):
		pattern = "**/" + pattern
	case strings.HasSuffix(pattern, "/"): // A folder's attributes do not reach its files.
		return ""
	case strings.HasSuffix(pattern, "/**"):
		pattern += "/*"
	}
	return asGlob.Replace(strings.TrimPrefix(pattern, "/"))
}
