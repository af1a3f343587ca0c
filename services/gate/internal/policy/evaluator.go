package policy

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/topdown"

	pb "forgegate/proto/forgegate/v1"
)

// timeLimit bounds one evaluation.
var timeLimit = 5 * time.Second

// Pattern is an entry of `files.patterns`.
type Pattern struct {
	Name   string
	Regexp *regexp.Regexp
	// Replacements marks one that concerns only a file whose `content` replaces another.
	Replacements bool
}

// gateSettings are the settings that the gate acts on outside Rego.
type gateSettings struct {
	Repos    []string `json:"repos"`
	Tools    []string `json:"tools"`
	Branches struct {
		IssuePrefix string   `json:"issue_prefix"`
		Deny        []string `json:"deny"`
	} `json:"branches"`
	Files struct {
		Patterns     map[string]string `json:"patterns"`
		Keys         []string          `json:"keys"`
		CI           []string          `json:"ci"`
		Instructions []string          `json:"instructions"`
		VersionPins  string            `json:"version_pins"`
	} `json:"files"`
	Flow struct {
		Hours int `json:"hours"`
	} `json:"flow"`
	Budgets struct {
		WritesPerHour      int            `json:"writes_per_hour"`
		CloseOthersPerHour int            `json:"close_others_per_hour"`
		PerOperation       map[string]int `json:"per_operation"`
		AuditReads         int            `json:"audit_reads_kb_per_minute"`
		AuditRefusals      int            `json:"audit_refusals_kb_per_minute"`
	} `json:"budgets"`
	Approvals struct {
		People      []string `json:"people"`
		Teams       []string `json:"teams"`
		ExpireHours int      `json:"expire_hours"`
		Askable     []string `json:"askable"`
	} `json:"approvals"`
	Retention struct {
		Audit     int `json:"audit_days"`
		Approvals int `json:"approvals_days"`
		Handoffs  int `json:"handoffs_days"`
	} `json:"retention"`
}

// evaluator is a realm's rules under one outcome of layering its settings.
type evaluator struct {
	realm    *realm
	merged   merged
	settings gateSettings
	// scope is the `repos` setting, and limit is --repos.
	scope, limit globs
	patterns     []Pattern
	// These are the settings of the same names, ready for use.
	deniedBranches, keys, ci, instructions globs
	versionPins                            func() *regexp.Regexp
	// outputs has, for each stage, the outputs that these settings leave a chance to fire.
	outputs  map[stage][]*output
	builtins map[string]*topdown.Builtin
	store    storage.Store
	// reading stays open, since nothing writes to the store.
	reading storage.Transaction
}

// newEvaluator cannot fail: every layer has passed the schema.
func newEvaluator(r *realm, m merged) *evaluator {
	ev := &evaluator{realm: r, merged: m, limit: newGlobs(r.source.Repos), outputs: map[stage][]*output{}}
	encoded, _ := json.Marshal(m.values)
	_ = json.Unmarshal(encoded, &ev.settings)
	ev.scope, ev.deniedBranches = newGlobs(ev.settings.Repos), newGlobs(ev.settings.Branches.Deny)
	ev.keys, ev.ci, ev.instructions = newGlobs(ev.settings.Files.Keys), newGlobs(ev.settings.Files.CI), newGlobs(ev.settings.Files.Instructions)
	ev.versionPins = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(ev.settings.Files.VersionPins) })
	for _, name := range slices.Sorted(maps.Keys(ev.settings.Files.Patterns)) {
		if expression := ev.settings.Files.Patterns[name]; expression != "" {
			ev.patterns = append(ev.patterns, Pattern{name, regexp.MustCompile(expression), name == "rest_unchanged"})
		}
	}
	data := map[string]any{"settings": m.values, "flags": map[string]any{"read_only": r.source.ReadOnly}}
	ev.store = inmem.NewFromObjectWithOpts(data, inmem.OptReturnASTValuesOnRead(true))
	ev.reading = storage.NewTransactionOrDie(context.Background(), ev.store)
	document, _ := ev.store.Read(context.Background(), ev.reading, storage.RootPath)
	ev.builtins = ev.functions(document.(ast.Value))
	for _, o := range r.program.outputs {
		if narrowed := o.under(document.(ast.Value)); narrowed != nil {
			ev.outputs[stages[o.kind]] = append(ev.outputs[stages[o.kind]], narrowed)
		}
	}
	return ev
}

// finding is one element of a rule's output.
type finding struct {
	*output
	value ast.Value
}

// evaluate runs one stage under every evaluator.
func (r *Rules) evaluate(ctx context.Context, s stage, input *pb.Input, tracer topdown.QueryTracer) ([]finding, error) {
	var findings []finding
	var term *ast.Term
	for _, ev := range r.evaluators {
		if len(ev.outputs[s]) == 0 {
			continue
		}
		if term == nil {
			term = inputTerm(input)
		}
		found, err := ev.evaluate(ctx, ev.outputs[s], term, input, tracer)
		if err != nil {
			return nil, fmt.Errorf("the policy could not be evaluated: %w", err)
		}
		findings = append(findings, found...)
	}
	return findings, nil
}

func (ev *evaluator) evaluate(ctx context.Context, outputs []*output, term *ast.Term, input *pb.Input, tracer topdown.QueryTracer) ([]finding, error) {
	var asked []*output
	var query ast.Body
	for _, o := range outputs {
		if o.mayFire(term.Value) {
			asked, query = append(asked, o), append(query, o.query)
		}
	}
	if len(asked) == 0 {
		return nil, nil
	}
	meter := newMeter(input)
	defer time.AfterFunc(timeLimit, meter.Cancel).Stop()
	defer context.AfterFunc(ctx, meter.Cancel)()
	results, err := topdown.NewQuery(query).
		WithCompiler(ev.realm.program.compiler).
		WithStore(ev.store).
		WithTransaction(ev.reading).
		WithBuiltins(ev.builtins).
		WithInput(term).
		WithTime(input.GetNow().AsTime()).
		WithCancel(meter).
		WithMetrics(metrics.NoOp()).
		WithQueryTracer(tracer).
		WithStrictBuiltinErrors(true).
		Run(ctx)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case meter.steps < 0:
		return nil, errTooManySteps
	case meter.deadline.Cancelled():
		return nil, fmt.Errorf("it took more than %s", timeLimit)
	case err != nil:
		return nil, err
	case len(results) != 1:
		return nil, fmt.Errorf("it gave %d results instead of one", len(results))
	}
	var findings []finding
	for _, o := range asked {
		set, ok := results[0][o.variable].Value.(ast.Set)
		if !ok {
			return nil, fmt.Errorf("%s of rule %s is not a set", o.kind, o.rule)
		}
		for _, element := range set.Slice() {
			findings = append(findings, finding{o, element.Value})
		}
	}
	return findings, nil
}
