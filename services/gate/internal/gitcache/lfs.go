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

const maxPointerBytes = 1024

var (
	pointer       = regexp.MustCompile(`^version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid sha256:[0-9a-f]{64}\r?\nsize \d+\s*$`)
	attributeLine = regexp.MustCompile(`^\s*("(?:[^"\\]|\\.)*"|[^#\s]\S*)\s(.*)`)
	// Git has no {a,b}, and `git lfs track` spells a space as a class.
	asGlob = strings.NewReplacer("{", `\{`, "}", `\}`, "[[:space:]]", " ")
)

func isPointer(data string) bool { return len(data) < maxPointerBytes && pointer.MatchString(data) }

// tracking knows which paths of a tree Git LFS tracks.
type tracking struct {
	files *snapshot
	rules map[string][]filterRule
}

// filterRule is a line of .gitattributes that sets or clears the filter.
type filterRule struct {
	glob string
	lfs  bool
}

func newTracking(files *snapshot) *tracking { return &tracking{files, map[string][]filterRule{}} }

// check refuses raw bytes at a tracked path.
func (t *tracking) check(ctx context.Context, path string, e entry) error {
	if e.kind() != "file" {
		return nil
	}
	if tracked, err := t.tracks(ctx, path); err != nil || !tracked {
		return err
	}
	h, err := t.files.store.info(ctx, e.id())
	if err != nil || h.size == 0 {
		return err
	}
	if h.size < maxPointerBytes {
		if data, err := t.files.store.read(ctx, e.id(), path, maxPointerBytes); err != nil || isPointer(data) {
			return err
		}
	}
	return fault.Invalid("Git LFS tracks %q, so only a pointer may be committed there, and the gate does not upload LFS objects: use a path that .gitattributes does not track, or ask a person to add the file", path)
}

// tracks finds the deciding rule: the last that matches, in the nearest folder that has one.
func (t *tracking) tracks(ctx context.Context, path string) (bool, error) {
	for dir := path; dir != ""; {
		dir, _ = split(dir)
		rules, err := t.rulesIn(ctx, dir)
		// Many rules and many paths take long without a read that would notice the end of the call.
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return false, err
		}
		for _, rule := range slices.Backward(rules) {
			if match, _ := doublestar.Match(rule.glob, strings.TrimPrefix(path[len(dir):], "/")); match {
				return rule.lfs, nil
			}
		}
	}
	return false, nil
}

func (t *tracking) rulesIn(ctx context.Context, dir string) ([]filterRule, error) {
	if rules, ok := t.rules[dir]; ok {
		return rules, nil
	}
	if len(t.rules) >= maxKeptFolders {
		clear(t.rules)
	}
	path := join(dir, ".gitattributes")
	e, err := t.files.entry(ctx, path)
	if t.rules[dir] = nil; err != nil || e.kind() != "file" {
		return nil, err
	}
	data, err := t.files.store.read(ctx, e.id(), path, 1<<20)
	t.rules[dir] = parseFilters(strings.TrimPrefix(data, "\uFEFF"))
	return t.rules[dir], err
}

func parseFilters(attributes string) (rules []filterRule) {
	// The attributes and macros that decide the filter, and whether they set it to LFS.
	decides := map[string]bool{"filter=lfs": true, "-filter": false, "!filter": false}
	for line := range strings.Lines(attributes) {
		parts := attributeLine.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		pattern := parts[1]
		if unquoted, err := strconv.Unquote(pattern); err == nil && pattern[0] == '"' {
			pattern = unquoted
		}
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		for attribute := range strings.FieldsSeq(parts[2]) {
			lfs, ok := decides[attribute]
			if !ok && !strings.HasPrefix(attribute, "filter=") {
				continue
			}
			if macro, ok := strings.CutPrefix(parts[1], "[attr]"); ok {
				decides[macro] = lfs
			} else {
				rules = append(rules, filterRule{asGlob.Replace(strings.TrimPrefix(pattern, "/")), lfs})
			}
		}
	}
	return rules
}
