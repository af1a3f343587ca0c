package policy

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/tester"
	"github.com/open-policy-agent/opa/v1/topdown"

	pb "forgegate/proto/forgegate/v1"
)

// TestResult is the outcome of one Rego test.
type TestResult struct {
	Name string `json:"name"`
	// Place is its file and line.
	Place  string `json:"place"`
	Passed bool   `json:"passed"`
	// Detail has the expression that failed or the error, and what the test printed.
	Detail string `json:"detail,omitempty"`
}

// Test runs the folder's Rego tests under the settings at the top of its files, without overrides.
func (p *Policy) Test(ctx context.Context) ([]TestResult, error) {
	var results []TestResult
	for _, team := range append([]string{""}, p.files.teams()...) {
		_, tests, err := p.parseFolder(team)
		if err != nil {
			return nil, err
		}
		more, err := cmp.Or(p.teams[fold(team)], p.root).test(ctx, tests)
		if err != nil {
			return nil, err
		}
		results = append(results, more...)
	}
	return results, nil
}

func (r *realm) test(ctx context.Context, tests map[string]*ast.Module) ([]TestResult, error) {
	if len(tests) == 0 {
		return nil, nil
	}
	modules := maps.Clone(r.program.modules)
	maps.Copy(modules, tests)
	ev := r.evaluatorFor(&pb.Caller{}, nil)
	stream, err := tester.NewRunner().
		SetCompiler(checkingCompiler().WithEnablePrintStatements(true)).
		SetModules(modules).
		SetStore(ev.store).
		AddCustomBuiltins(ev.testFunctions()).
		CapturePrintOutput(true).
		RaiseBuiltinErrors(true).
		EnableTracing(true).
		SetTimeout(timeLimit).
		RunTests(ctx, ev.reading)
	if err != nil {
		return nil, err
	}
	var outcomes []*tester.Result
	for outcome := range stream {
		if !outcome.Skip {
			outcomes = append(outcomes, outcome)
		}
	}
	slices.SortFunc(outcomes, func(a, b *tester.Result) int { return a.Location.Compare(b.Location) })
	results := make([]TestResult, len(outcomes))
	for i, o := range outcomes {
		name := o.Package[strings.LastIndex(o.Package, ".")+1:] + "." + o.Name
		results[i] = TestResult{name, placeOf(o.Location), o.Pass(), strings.TrimSpace(whyFailed(o) + "\n" + string(o.Output))}
	}
	return results, ctx.Err()
}

// whyFailed returns the error, or the last expression of the test itself that was reached and did not hold.
func whyFailed(outcome *tester.Result) string {
	if outcome.Error != nil {
		return outcome.Error.Error()
	}
	var last *ast.Location
	for _, event := range outcome.Trace {
		at := event.Location
		if outcome.Fail && event.Op == topdown.FailOp && at != nil && at.File == outcome.Location.File && (last == nil || at.Row > last.Row) {
			last = at
		}
	}
	if last == nil {
		return ""
	}
	return placeOf(last) + ": this does not hold: " + string(last.Text)
}

// testFunctions hands the gate's functions to OPA's test runner, which takes them in another form.
func (ev *evaluator) testFunctions() []*tester.Builtin {
	var all []*tester.Builtin
	for name, builtin := range ev.builtins {
		call := func(c rego.BuiltinContext, args []*ast.Term) (result *ast.Term, err error) {
			err = builtin.Func(c, args, func(term *ast.Term) error {
				result = term
				return nil
			})
			return result, err
		}
		all = append(all, &tester.Builtin{Decl: builtin.Decl, Func: rego.FunctionDyn(&rego.Function{Name: name, Decl: builtin.Decl.Decl}, call)})
	}
	return all
}
