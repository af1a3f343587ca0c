package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"forgegate/policies"
)

// stage is one of the questions that rules answer.
type stage int

const (
	deciding stage = iota
	amending
	describing
)

// stages has the sets that a rule may define.
var stages = map[string]stage{"deny": deciding, "hold": deciding, "warn": deciding, "amend": amending, "describe": describing}

var (
	rulesRoot   = ast.MustParseRef("data.forgegate.rules")
	helpersRoot = ast.MustParseRef("data.forgegate.helpers")
)

// program is the compiled Rego of a realm.
type program struct {
	// modules are as parsed, by file.
	modules  map[string]*ast.Module
	compiler *ast.Compiler
	rules    map[string]*rule
	outputs  []*output
}

// rule is a package under forgegate.rules.
type rule struct {
	name, description string
	// describes says that it defines `describe`.
	describes bool
}

func isTest(name string) bool { return strings.HasSuffix(name, "_test.rego") }

func parse(file string, content []byte) (*ast.Module, error) {
	module, err := ast.ParseModuleWithOpts(file, string(content), ast.ParserOptions{ProcessAnnotation: true, Capabilities: capabilities()})
	if err != nil {
		return nil, located(file, err)
	}
	walkCalls(module, func(call ast.Call) {
		if len(call) > 3 && call[0].Value.Compare(ast.GlobMatch.Ref()) == 0 && call[2].Equal(ast.ArrayTerm(ast.StringTerm("/"))) {
			call[0].Value = globFunction.Ref()
		}
	})
	return module, nil
}

// walkCalls visits each use of a function or an operator, as a line of its own or within one.
func walkCalls(module *ast.Module, visit func(ast.Call)) {
	ast.NewGenericVisitor(func(node any) bool {
		switch n := node.(type) {
		case *ast.Expr:
			if terms, ok := n.Terms.([]*ast.Term); ok {
				visit(terms)
			}
		case ast.Call:
			visit(n)
		}
		return false
	}).Walk(module)
}

// located makes sure that an error of OPA names the file.
func located(file string, err error) error {
	if strings.Contains(err.Error(), file) {
		return err
	}
	return fmt.Errorf("%s:1: %w", file, err)
}

func parseBuiltIn(tests bool) (map[string]*ast.Module, error) {
	modules := map[string]*ast.Module{}
	names, err := fs.Glob(policies.Files, "*/*.rego")
	for _, name := range names {
		if err == nil && isTest(name) == tests && !strings.HasPrefix(name, "starter/") {
			modules["built-in "+name], err = parse("built-in "+name, builtIn(name))
		}
	}
	return modules, err
}

var builtInModules = sync.OnceValues(func() (map[string]*ast.Module, error) { return parseBuiltIn(false) })

// builtInProgram goes without the schemas, which would slow every start: the tests check it against them.
var builtInProgram = sync.OnceValues(func() (*program, error) {
	modules, err := builtInModules()
	if err != nil {
		return nil, err
	}
	return newProgram(ast.NewCompiler().WithCapabilities(capabilities()), modules)
})

var schemas = sync.OnceValue(func() *ast.SchemaSet {
	set := ast.NewSchemaSet()
	for _, name := range []string{"input", "settings"} {
		var document map[string]any
		if err := json.Unmarshal(builtIn("schemas/"+name+".json"), &document); err != nil {
			panic(err)
		}
		// Rego sees the outcome of layering, which has no overrides left.
		delete(document["properties"].(map[string]any), "overrides")
		set.Put(ast.MustParseRef("schema."+name), document)
	}
	return set
})

func checkingCompiler() *ast.Compiler {
	return ast.NewCompiler().WithCapabilities(capabilities()).WithSchemas(schemas()).WithUseTypeCheckAnnotations(true)
}

// compile adds the Rego of the root, or of one team, to the program under it, which is nil for the root.
func (p *Policy) compile(under *program, team string) (*program, error) {
	own, _, err := p.parseFolder(team)
	switch {
	case err != nil:
		return nil, err
	case len(own) == 0 && under != nil:
		return under, nil
	case len(own) == 0:
		return builtInProgram()
	}
	modules, err := builtInModules()
	if err != nil {
		return nil, err
	}
	if under != nil {
		modules = under.modules
	}
	if err := checkPackages(own, modules); err != nil {
		return nil, err
	}
	modules = maps.Clone(modules)
	maps.Copy(modules, own)
	compiled, err := newProgram(checkingCompiler(), modules)
	if err != nil {
		return nil, err
	}
	return compiled, checkReached(compiled, own)
}

// parseFolder parses the rules and the tests of the root, or of one team.
func (p *Policy) parseFolder(team string) (rules, tests map[string]*ast.Module, err error) {
	rules, tests = map[string]*ast.Module{}, map[string]*ast.Module{}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		if teamOf(name) != team || !strings.HasSuffix(name, ".rego") {
			continue
		}
		module, err := parse(p.path(name), p.files[name])
		switch {
		case err != nil:
			problems = append(problems, err)
		case isTest(name):
			tests[p.path(name)] = module
			problems = append(problems, checkTestFile(module))
		default:
			rules[p.path(name)] = module
		}
	}
	return rules, tests, errors.Join(problems...)
}

func newProgram(compiler *ast.Compiler, modules map[string]*ast.Module) (*program, error) {
	if compiler.Compile(modules); compiler.Failed() {
		return nil, compiler.Errors
	}
	p := &program{modules: modules, compiler: compiler, rules: map[string]*rule{}}
	for _, file := range slices.Sorted(maps.Keys(modules)) {
		if name := nameUnder(rulesRoot, modules[file]); name != "" {
			p.addRule(name, modules[file])
		}
	}
	slices.SortStableFunc(p.outputs, func(a, b *output) int { return cmp.Compare(a.rule, b.rule) })
	return p, nil
}

// nameUnder returns the last part of a package that lies right under root, or "".
func nameUnder(root ast.Ref, module *ast.Module) string {
	if path := module.Package.Path; len(path) == len(root)+1 && path.HasPrefix(root) {
		name, _ := path[len(root)].Value.(ast.String)
		return string(name)
	}
	return ""
}

func (p *program) addRule(name string, module *ast.Module) {
	if p.rules[name] == nil {
		p.rules[name] = &rule{name: name, description: fmt.Sprintf("Follow the rule %s.", name)}
		for _, kind := range slices.Sorted(maps.Keys(stages)) {
			p.addOutput(name, kind, module.Package.Path.Append(ast.StringTerm(kind)))
		}
	}
	for _, metadata := range module.Annotations {
		if metadata.Scope == "package" {
			p.rules[name].description = cmp.Or(metadata.Description, metadata.Title, p.rules[name].description)
		}
	}
}

func (p *program) addOutput(name, kind string, ref ast.Ref) {
	definitions := p.compiler.GetRulesExact(ref)
	if len(definitions) == 0 {
		return
	}
	o := &output{rule: name, kind: kind, place: placeOf(definitions[0].Location), variable: ast.Var(name + " " + kind)}
	o.query = ast.Equality.Expr(ast.NewTerm(ref), ast.NewTerm(o.variable))
	for _, definition := range definitions {
		o.definitions = append(o.definitions, conditionsOf(definition.Body))
		o.readsHistory = o.readsHistory || stages[kind] == deciding && readsHistory(p.compiler, definition, map[*ast.Rule]bool{})
	}
	p.outputs = append(p.outputs, o)
	p.rules[name].describes = p.rules[name].describes || kind == "describe"
}

func placeOf(location *ast.Location) string { return fmt.Sprintf("%s:%d", location.File, location.Row) }
