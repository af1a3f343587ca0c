// Package yamlfile parses the YAML files that people write: the config file and the policy's settings.
// The parser names the line at which the enclosing block starts, so this package finds the line at fault, and the cause.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Parse returns the root of a file's one document, or nil if it sets nothing. An error starts with "name:line: ".
func Parse(name, text string) (*yaml.Node, error) {
	lines := strings.SplitAfter(text, "\n")
	for i, line := range lines {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return nil, fmt.Errorf("%s:%d: this line is not UTF-8: save the file as UTF-8", name, i+1)
		}
	}
	documents, err := parse(text)
	switch {
	case err != nil:
		at, cause := explain(lines, err)
		return nil, fmt.Errorf("%s:%d: %s", name, at+1, cause)
	case len(documents) == 0:
		return nil, nil
	case len(documents) > 1:
		return nil, fmt.Errorf(`%s:%d: a second document begins here, and would not be read: remove the "---"`, name, documents[1].Line)
	}
	return documents[0].Content[0], nil
}

// parse returns the documents that are not empty.
func parse(text string) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, err
		case document.Content[0].ShortTag() != "!!null":
			documents = append(documents, &document)
		}
	}
}
