package policy

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// output is one rule's deny, hold, warn, amend or describe.
//
// OPA's index works within one such set, and entering a set costs more than most calls can
// pay hundreds of times. So the plainest conditions are read out of each definition, and a
// set is asked for only if some definition meets them all.
type output struct {
	rule, kind string
	// place is the file and line of its first definition.
	place string
	// query binds the set to variable.
	query       *ast.Expr
	variable    ast.Var
	definitions [][]condition
	// readsHistory is set for a finding that can depend on the caller's private reads.
	readsHistory bool
}

// condition is something that must be true of a value for a definition to fire.
type condition struct {
	// path starts with input or data.
	path  ast.Ref
	holds func(ast.Value) bool
}

var fixedDocuments = []ast.Ref{ast.InputRootRef, ast.MustParseRef("data.settings"), ast.MustParseRef("data.flags")}

// conditionsOf reads a compiled body. What it does not know it passes over, which only costs time.
func conditionsOf(body ast.Body) []condition {
	var conditions []condition
	bound := map[ast.Var]*ast.Term{}
	need := func(term *ast.Term, holds func(ast.Value) bool) {
		if name, ok := term.Value.(ast.Var); ok && bound[name] != nil {
			term = bound[name]
		}
		ref, ok := term.Value.(ast.Ref)
		if !ok || !slices.ContainsFunc(fixedDocuments, ref.HasPrefix) {
			return
		}
		path := ref.ConstantPrefix()
		if len(path) < len(ref) {
			holds = notEmpty
		}
		conditions = append(conditions, condition{path, holds})
	}
	for _, expr := range body {
		if expr.Negated || len(expr.With) > 0 {
			continue
		}
		if term, ok := expr.Terms.(*ast.Term); ok {
			need(term, func(v ast.Value) bool { return v.Compare(ast.Boolean(false)) != 0 })
		}
		if !expr.IsCall() || len(expr.Operands()) != 2 {
			continue
		}
		left, right := expr.Operand(0), expr.Operand(1)
		if holds := comparison(expr.Operator().String(), right.Value); holds != nil {
			need(left, holds)
		} else if expr.IsEquality() {
			if name, ok := left.Value.(ast.Var); ok {
				bound[name] = right
			}
			if ref, ok := right.Value.(ast.Ref); ok && !ref.IsGround() {
				need(right, notEmpty)
			}
		}
	}
	return conditions
}

// comparison returns the test that an operator makes against a constant, or nil.
func comparison(operator string, constant ast.Value) func(ast.Value) bool {
	set, isSet := constant.(ast.Set)
	switch {
	case !ast.IsConstant(constant):
		return nil
	case operator == ast.Equality.Name || operator == ast.Equal.Name:
		return func(v ast.Value) bool { return v.Compare(constant) == 0 }
	case operator == ast.NotEqual.Name:
		return func(v ast.Value) bool { return v.Compare(constant) != 0 }
	case operator == ast.Member.Name && isSet:
		return func(v ast.Value) bool { return set.Contains(ast.NewTerm(v)) }
	}
	return nil
}

func notEmpty(value ast.Value) bool {
	list, ok := value.(*ast.Array)
	return !ok || list.Len() > 0
}

func (c condition) met(root ast.Value) bool {
	value, err := root.Find(c.path[1:])
	return err == nil && c.holds(value)
}

// under settles the conditions on settings. It returns nil if they rule every definition out.
func (o *output) under(data ast.Value) *output {
	onData := func(c condition) bool { return c.path.HasPrefix(ast.DefaultRootRef) }
	narrowed := *o
	narrowed.definitions = nil
	for _, conditions := range o.definitions {
		if !slices.ContainsFunc(conditions, func(c condition) bool { return onData(c) && !c.met(data) }) {
			narrowed.definitions = append(narrowed.definitions, slices.DeleteFunc(slices.Clone(conditions), onData))
		}
	}
	if narrowed.definitions == nil {
		return nil
	}
	return &narrowed
}

func (o *output) mayFire(input ast.Value) bool {
	return slices.ContainsFunc(o.definitions, func(conditions []condition) bool {
		return !slices.ContainsFunc(conditions, func(c condition) bool { return !c.met(input) })
	})
}
