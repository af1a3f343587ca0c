package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Sprints need their zone on machines that have no zone files.

	"github.com/agnivade/levenshtein"

	"forgegate/policies"
)

// schema is the part of JSON Schema that schemas/settings.json uses.
type schema struct {
	Ref         string             `json:"$ref"`
	Description string             `json:"description"`
	Type        any                `json:"type"`
	Properties  map[string]*schema `json:"properties"`
	// Entries describes the values of a map whose keys are free.
	Entries *schema  `json:"additionalProperties"`
	Items   *schema  `json:"items"`
	Enum    []string `json:"enum"`
	// Not has the values that are refused.
	Not     *schema `json:"not"`
	Minimum int     `json:"minimum"`
	Maximum int     `json:"maximum"`
	// Kind names a further check of a string, or of a map's keys.
	Kind string `json:"x-kind"`
	// Merge is "add" for a list that adds up over the layers, and "except" for one that takes from those beside it.
	Merge string `json:"x-merge"`
}

// UnmarshalJSON also takes the schema `false`, which it leaves without a type.
func (s *schema) UnmarshalJSON(data []byte) error {
	if string(data) == "false" {
		return nil
	}
	type plain schema
	return json.Unmarshal(data, (*plain)(s))
}

var settingsSchema = sync.OnceValue(func() *schema {
	var root schema
	if err := json.Unmarshal(builtIn("schemas/settings.json"), &root); err != nil {
		panic(err)
	}
	return &root
})

// builtIn returns an embedded file, whose absence would be a fault of the build.
func builtIn(name string) []byte {
	content, err := policies.Files.ReadFile(name)
	if err != nil {
		panic(err)
	}
	return content
}

// child returns the schema of a key of an object, or says which key may have been meant.
func (s *schema) child(key string) (*schema, error) {
	switch child := s.Properties[key]; {
	case child != nil && child.Ref != "":
		return settingsSchema().Properties[key], nil
	case child != nil:
		return child, nil
	case s.Properties != nil:
		return nil, fmt.Errorf("is not a setting: did you mean %q?", nearest(key, slices.Sorted(maps.Keys(s.Properties))))
	case s.Kind == "operations" && !writes()[key]:
		writing := slices.DeleteFunc(slices.Clone(actions()), func(action string) bool { return !writes()[action] })
		return nil, fmt.Errorf("is not an operation that writes: did you mean %q?", nearest(key, writing))
	}
	return s.Entries, nil
}

func (s *schema) checkString(text string) error {
	if s.Enum != nil && !slices.Contains(s.Enum, text) {
		return fmt.Errorf("use one of %s", strings.Join(s.Enum, ", "))
	}
	var err error
	switch s.Kind {
	case "glob", "path", "branch", "repo", "name", "host", "tool":
		err = checkGlob(s.Kind, text)
	case "askable":
		if slices.Contains(s.Not.Enum, text) {
			err = fmt.Errorf("nobody can be asked to overrule %s", strings.Join(s.Not.Enum, ", "))
		}
	case "regexp":
		if _, err = regexp.Compile(text); inCurlyQuotes.MatchString(text) {
			err = errCurlyQuotes
		}
	case "zone":
		if _, err = time.LoadLocation(text); err != nil || text == "Local" {
			err = errors.New(`use the name of a time zone, such as "Asia/Tokyo"`)
		}
	case "date":
		if day, wrong := time.Parse(time.DateOnly, text); text != "" && (wrong != nil || day.Year() < 1970 || day.Year() > 2200) {
			err = errors.New(`use a date such as "2026-01-05"`)
		}
	}
	return err
}

func nearest(word string, known []string) string {
	word = strings.ToLower(word[:min(len(word), 100)])
	return slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(word, a) - levenshtein.ComputeDistance(word, b)
	})
}
