package policy

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"
	"github.com/open-policy-agent/opa/v1/types"
	"google.golang.org/protobuf/encoding/protojson"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/prose"
)

// The functions that the gate gives to Rego.
var (
	matchFunction         = declare("forgegate.match", types.B, types.A, types.S)
	branchIssueFunction   = declare("forgegate.branch_issue", types.N, types.S)
	commandsFunction      = declare("forgegate.commands", types.NewArray(nil, types.S), types.A, types.S)
	mentionsFunction      = declare("forgegate.mentions", types.NewArray(nil, types.S), types.S)
	completeInputFunction = declare("forgegate.complete_input", types.A, types.A)
	// globFunction stands in for glob.match on paths, so that those have one dialect.
	globFunction = &ast.Builtin{Name: "forgegate.glob", Decl: ast.GlobMatch.Decl}
)

func declare(name string, result types.Type, args ...types.Type) *ast.Builtin {
	return &ast.Builtin{Name: name, Decl: types.NewFunction(args, result)}
}

// capabilities leaves out whatever could reach the network, files or the environment, or
// make a replay differ. time.now_ns stays, and gives input.now.
var capabilities = sync.OnceValue(func() *ast.Capabilities {
	meterAmplifiers()
	c := ast.CapabilitiesForThisVersion()
	c.AllowNet = []string{}
	c.Builtins = slices.DeleteFunc(c.Builtins, func(b *ast.Builtin) bool {
		return b.Nondeterministic && b != ast.NowNanos || strings.HasSuffix(b.Name, "_schema")
	})
	c.Builtins = append(c.Builtins, matchFunction, branchIssueFunction, commandsFunction, mentionsFunction, completeInputFunction, globFunction)
	return c
})

// functions implements those functions under an evaluator's settings, which data holds.
func (ev *evaluator) functions(data ast.Value) map[string]*topdown.Builtin {
	// The lists in settings are matched against every path, so they are prepared once.
	prepared := map[*ast.Array]globs{}
	ast.WalkTerms(ast.NewTerm(data), func(term *ast.Term) bool {
		if array, ok := term.Value.(*ast.Array); ok {
			if list, err := globsOf(array); err == nil {
				prepared[array] = list
			}
		}
		return false
	})
	all := map[string]*topdown.Builtin{}
	define := func(declaration *ast.Builtin, call func(args []*ast.Term) (*ast.Term, error)) {
		all[declaration.Name] = &topdown.Builtin{Decl: declaration, Func: func(c topdown.BuiltinContext, args []*ast.Term, next func(*ast.Term) error) error {
			result, err := call(args)
			if err != nil {
				return topdown.Halt{Err: fmt.Errorf("%s: %s: %w", c.Location, declaration.Name, err)}
			}
			return next(result)
		}}
	}
	define(matchFunction, func(args []*ast.Term) (*ast.Term, error) { return match(prepared, args) })
	define(globFunction, func(args []*ast.Term) (*ast.Term, error) { return match(nil, []*ast.Term{args[0], args[2]}) })
	define(commandsFunction, func(args []*ast.Term) (*ast.Term, error) {
		list, text, err := globsAndText(prepared, args)
		return textsTerm(prose.Commands(text, list.match)), err
	})
	define(mentionsFunction, func(args []*ast.Term) (*ast.Term, error) {
		text, err := builtins.StringOperand(args[0].Value, 1)
		return textsTerm(prose.Mentions(string(text))), err
	})
	define(completeInputFunction, completeInput)
	define(branchIssueFunction, func(args []*ast.Term) (*ast.Term, error) {
		branch, err := builtins.StringOperand(args[0].Value, 1)
		return ast.InternedTerm(int(ev.branchIssue(string(branch)))), err
	})
	return all
}

func match(prepared map[*ast.Array]globs, args []*ast.Term) (*ast.Term, error) {
	list, text, err := globsAndText(prepared, args)
	return ast.InternedTerm(list.match(text)), err
}

func globsAndText(prepared map[*ast.Array]globs, args []*ast.Term) (globs, string, error) {
	text, err := builtins.StringOperand(args[1].Value, 2)
	if err != nil {
		return nil, "", err
	}
	array, _ := args[0].Value.(*ast.Array)
	list, ok := prepared[array]
	if !ok {
		list, err = globsOf(args[0].Value)
	}
	return list, string(text), err
}

func textsTerm(texts []string) *ast.Term {
	terms := make([]*ast.Term, len(texts))
	for i, text := range texts {
		terms[i] = ast.StringTerm(text)
	}
	return ast.ArrayTerm(terms...)
}

func globsOf(value ast.Value) (globs, error) {
	if one, ok := value.(ast.String); ok {
		value = ast.NewArray(ast.NewTerm(one))
	}
	patterns, err := builtins.StringSliceOperand(value, 1)
	if err != nil {
		return nil, err
	}
	for _, pattern := range patterns {
		if !doublestar.ValidatePattern(pattern) {
			return nil, fmt.Errorf("%q is not a glob", pattern)
		}
	}
	return newGlobs(patterns), nil
}

// completeInput fills in the fields that a test leaves out, and refuses those that do not exist.
func completeInput(args []*ast.Term) (*ast.Term, error) {
	fields, err := ast.JSON(args[0].Value)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	var input pb.Input
	if err := protojson.Unmarshal(encoded, &input); err != nil {
		return nil, err
	}
	return inputTerm(&input), nil
}
