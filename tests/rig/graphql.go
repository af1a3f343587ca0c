package rig

import (
	"encoding/json"
	"os"
	"path/filepath"
	"sync"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/validator"
)

var sharedSchema = sync.OnceValues(func() (*ast.Schema, error) {
	text, err := os.ReadFile(filepath.Join(nodeModules(), "@octokit", "graphql-schema", "schema.graphql"))
	if err != nil {
		return nil, err
	}
	return gqlparser.LoadSchema(&ast.Source{Name: "GitHub's schema", Input: string(text)})
})

// checkGraphQL validates a request's document and variables against GitHub's schema.
func checkGraphQL(body []byte) error {
	schema, err := sharedSchema()
	if err != nil {
		return err
	}
	var request struct {
		Query     string
		Variables Object
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return err
	}
	document, problems := gqlparser.LoadQueryWithRules(schema, request.Query, nil)
	if problems != nil {
		return problems
	}
	_, err = validator.VariableValues(schema, document.Operations[0], request.Variables)
	return err
}
