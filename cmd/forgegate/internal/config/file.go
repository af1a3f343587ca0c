package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"forgegate/services/gate/yamlfile"
)

// file is the path of a config file that is being read. Its errors never quote a value, which may be secret.
type file string

func (f file) errorf(at *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", f, at.Line, fmt.Sprintf(format, args...))
}

func (s *Settings) fromFile(flags *pflag.FlagSet, known []string) error {
	f := file(s.File)
	root, err := f.parse()
	if root == nil {
		return err
	}
	known = append(slices.Clone(known), "forges", "signin-clients")
	flags.VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
	return f.each(root, known, func(key string, value *yaml.Node) (err error) {
		if key == "forges" {
			s.forges, err = f.forges(value)
		} else if key == "signin-clients" {
			s.signIn.clients, err = f.signInClients(value)
		} else if flag := flags.Lookup(key); flag != nil && settable(flag) {
			err = f.set(flags, flag, value)
		}
		return err
	})
}

// parse returns nil for a file that sets nothing.
func (f file) parse() (*yaml.Node, error) {
	text, err := ReadFile(string(f))
	if err != nil {
		return nil, err
	}
	return yamlfile.Parse(string(f), text)
}

// each visits the keys of a mapping that have a value. It takes "_" for "-".
func (f file) each(mapping *yaml.Node, known []string, visit func(key string, value *yaml.Node) error) error {
	if mapping.Kind != yaml.MappingNode {
		return f.errorf(mapping, `expected lines of the form "key: value"`)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		name, value := pair[0], pair[1]
		key := strings.ToLower(strings.ReplaceAll(name.Value, "_", "-"))
		if !slices.Contains(known, key) {
			nearest := slices.MinFunc(known, func(a, b string) int {
				return levenshtein.ComputeDistance(key, a) - levenshtein.ComputeDistance(key, b)
			})
			return f.errorf(name, "unknown key %.40q: the nearest is %q", name.Value, nearest)
		}
		if seen[key] {
			return f.errorf(name, "%s is set twice", key)
		}
		seen[key] = true
		if value.Kind == yaml.AliasNode {
			value = value.Alias
		}
		if value.ShortTag() == "!!null" {
			continue
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (f file) set(flags *pflag.FlagSet, flag *pflag.Flag, value *yaml.Node) error {
	if flag.Value.Type() == "list" && value.Kind == yaml.SequenceNode && len(value.Content) > 1 {
		// One item at a time, so that an error has the item's line.
		for _, item := range value.Content {
			if err := f.set(flags, flag, &yaml.Node{Kind: yaml.SequenceNode, Line: item.Line, Content: []*yaml.Node{item}}); err != nil {
				return err
			}
		}
		return nil
	}
	text, err := f.text(flag.Value.Type(), value)
	if err != nil {
		return f.errorf(value, "%s %v", flag.Name, err)
	}
	if err := flags.Set(flag.Name, text); err != nil {
		return f.errorf(value, "%v", err)
	}
	return nil
}

// text returns a value as the command line would give it to a flag of that kind.
func (f file) text(kind string, value *yaml.Node) (string, error) {
	switch {
	case kind == "list" && value.Kind == yaml.SequenceNode:
		var items []string
		if value.Decode(&items) != nil {
			return "", errors.New("must be a list of plain values")
		}
		return strings.Join(items, ","), nil
	case value.Kind != yaml.ScalarNode:
		return "", errors.New("takes one plain value")
	case kind == "bool":
		var on bool
		if value.Decode(&on) != nil {
			return "", errors.New("must be true or false, without quotes")
		}
		return strconv.FormatBool(on), nil
	case kind == "path":
		return resolve(filepath.Dir(string(f)), strings.TrimSpace(value.Value))
	}
	return strings.TrimSpace(value.Value), nil
}

// mapping reads a nested mapping into a set of flags, which gives its keys and their kinds.
func (f file) mapping(node *yaml.Node, fields *pflag.FlagSet) error {
	var known []string
	fields.VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
	return f.each(node, known, func(key string, value *yaml.Node) error { return f.set(fields, fields.Lookup(key), value) })
}
