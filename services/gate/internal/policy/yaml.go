package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"forgegate/services/gate/yamlfile"
)

// maxNodes bounds what aliases can make of a small file.
const maxNodes = 200_000

// reader checks one settings file against the schema while it turns it into JSON values.
type reader struct {
	file string
	// lines has the line of each key, by its path such as "overrides[0].files.deny".
	lines  map[string]int
	nodes  int
	errors []error
}

func readSettings(file string, content []byte) (map[string]any, map[string]int, error) {
	root, err := yamlfile.Parse(file, string(content))
	if root == nil {
		return map[string]any{}, nil, err
	}
	r := &reader{file: file, lines: map[string]int{}}
	values, _ := r.value(root, settingsSchema(), "").(map[string]any)
	if r.errors == nil {
		r.checkUnquoted(root, content)
	}
	return values, r.lines, errors.Join(r.errors...)
}

// checkUnquoted refuses what YAML reads as other text than its author meant, in any setting.
func (r *reader) checkUnquoted(node *yaml.Node, content []byte) {
	for _, child := range node.Content {
		r.checkUnquoted(child, content)
	}
	switch {
	case node.Kind != yaml.ScalarNode || node.Style != 0:
	case inCurlyQuotes.MatchString(node.Value):
		r.fail(node, node.Value+":", "%v", errCurlyQuotes)
	case strings.Contains(node.Value, " - ") && !bytes.Contains(content, []byte(node.Value)):
		r.fail(node, node.Value+":", "the next line is indented further, and so is part of this item: align the dashes")
	}
}

func (r *reader) fail(node *yaml.Node, path, format string, args ...any) any {
	if path == "" {
		path = "the file"
	}
	if len(r.errors) < 20 {
		r.errors = append(r.errors, fmt.Errorf("%s:%d: %.200s %s", r.file, node.Line, path, fmt.Sprintf(format, args...)))
	}
	return nil
}

func (r *reader) value(node *yaml.Node, s *schema, path string) any {
	if r.nodes++; r.nodes > maxNodes {
		return r.fail(node, path, "has more than %d values", maxNodes)
	}
	if node.Alias != nil {
		node = node.Alias
	}
	switch s.Type {
	case "object":
		return r.object(node, s, path)
	case "array":
		return r.list(node, s, path)
	case "string":
		return r.text(node, s, path)
	case "boolean":
		var on bool
		if node.Tag != "!!bool" || node.Decode(&on) != nil {
			return r.fail(node, path, "must be true or false")
		}
		return on
	case "integer":
		var number int
		if node.Tag != "!!int" || node.Decode(&number) != nil || number < s.Minimum || number > s.Maximum {
			return r.fail(node, path, "must be a whole number from %d to %d", s.Minimum, s.Maximum)
		}
		return number
	}
	// What is left may be one string or a list of them.
	if node.Kind == yaml.ScalarNode {
		node = &yaml.Node{Kind: yaml.SequenceNode, Line: node.Line, Content: []*yaml.Node{node}}
	}
	if node.Kind == yaml.SequenceNode && len(node.Content) == 0 {
		return r.fail(node, path, "is empty, so the override would never apply: name something, or leave the key out")
	}
	return r.list(node, s, path)
}

func (r *reader) text(node *yaml.Node, s *schema, path string) any {
	if node.Tag != "!!str" && node.Tag != "!!timestamp" {
		return r.fail(node, path, "must be a string: put it in quotes")
	}
	if err := s.checkString(node.Value); err != nil {
		return r.fail(node, path, "cannot be %.200q: %v", node.Value, err)
	}
	return node.Value
}

func (r *reader) list(node *yaml.Node, s *schema, path string) any {
	if node.Kind != yaml.SequenceNode {
		return r.fail(node, path, "must be a list, such as [a, b]")
	}
	items := make([]any, len(node.Content))
	for i, item := range node.Content {
		at := fmt.Sprintf("%s[%d]", path, i)
		r.lines[at] = item.Line
		items[i] = r.value(item, s.Items, at)
	}
	// Only a list that adds up has something under it to take from.
	if err := checkFirstGlob(stringsOf(items)); err != nil && s.Merge == "" && s.Items.Kind != "" {
		return r.fail(node, path, "%v", err)
	}
	return items
}

func (r *reader) object(node *yaml.Node, s *schema, path string) any {
	values := map[string]any{}
	switch {
	case node.Tag == "!!null": // A section whose lines are all comments.
		return values
	case node.Kind != yaml.MappingNode:
		return r.fail(node, path, "must be a mapping of keys to values")
	case s.Properties == nil && s.Entries == nil:
		return r.freeForm(node, path)
	}
	seen := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		at := strings.TrimPrefix(path+"."+key.Value, ".")
		if line, again := seen[fold(key.Value)]; again {
			r.fail(key, at, "is set on line %d already: join the two", line)
			continue
		}
		seen[fold(key.Value)], r.lines[at] = key.Line, key.Line
		child, err := s.child(key.Value)
		if err != nil {
			r.fail(key, at, "%v", cmp.Or(checkVisible(key.Value), err))
		} else {
			values[key.Value] = r.value(node.Content[i+1], child, at)
		}
	}
	return values
}

// freeForm reads the settings of a team's own rules.
func (r *reader) freeForm(node *yaml.Node, path string) any {
	var values map[string]any
	var encoded []byte
	err := node.Decode(&values)
	if err == nil {
		encoded, err = json.Marshal(values)
	}
	if err == nil {
		err = json.Unmarshal(encoded, &values)
	}
	if err != nil {
		return r.fail(node, path, "cannot be read: %v", err)
	}
	return values
}
