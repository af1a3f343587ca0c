package policy

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	pb "forgegate/proto/forgegate/v1"
)

// Explanation says why an input is judged as it is.
type Explanation struct {
	// Result is "allowed", "held" or "refused".
	Result   string    `json:"result"`
	Revision string    `json:"revision"`
	Fired    []Fired   `json:"fired"`
	Settings []Setting `json:"settings"`
}

// Fired is one finding of a rule.
type Fired struct {
	// Kind is "deny", "hold", "warn" or "amend".
	Kind    string `json:"kind"`
	Rule    string `json:"rule"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// Place is the file and line of the definition that fired.
	Place string `json:"place"`
}

// Setting is a setting in force.
type Setting struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
	// From has the file and line of the layer that set it, or of each layer that added to it.
	From []string `json:"from"`
	// Default says that no layer but the built-in defaults touches it.
	Default bool `json:"default"`
	// Team marks a value from a team's folder, which holds beside the root's.
	Team string `json:"team,omitempty"`
}

// Explain judges an input, and says where each finding and each setting comes from.
func (p *Policy) Explain(ctx context.Context, input *pb.Input) (*Explanation, error) {
	input = withMode(input)
	rules := p.For(input.GetCaller(), input.GetRepo())
	result, _, err := rules.result(ctx, input)
	if err != nil {
		return nil, err
	}
	e := &Explanation{Result: result, Revision: p.revision, Fired: []Fired{}}
	for _, v := range rules.admit(input) {
		e.Fired = append(e.Fired, Fired{Kind: "deny", Rule: v.GetRule(), Message: v.GetMessage(), Fix: v.GetFix(), Place: "built-in rules/" + v.GetRule() + ".rego"})
	}
	for _, s := range []stage{deciding, amending} {
		places := placeTracer{}
		findings, err := rules.evaluate(ctx, s, input, places)
		if err != nil {
			return nil, err
		}
		for _, f := range findings {
			fired := Fired{Kind: f.kind, Rule: f.rule, Message: f.value.String(), Place: cmp.Or(places[placeKey(f.rule, f.kind, f.value)], f.place)}
			if violation, err := f.violation(input); err == nil {
				fired.Message, fired.Fix = violation.GetMessage(), violation.GetFix()
			}
			e.Fired = append(e.Fired, fired)
		}
	}
	slices.SortFunc(e.Fired, func(a, b Fired) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Message, b.Message))
	})
	e.Fired = slices.Compact(e.Fired)
	root := rules.evaluators[0].merged
	e.Settings = root.list(func(string) bool { return true }, "")
	for _, team := range rules.evaluators[1:] {
		differs := func(key string) bool { return !slices.Equal(team.merged.origins[key], root.origins[key]) }
		e.Settings = append(e.Settings, team.merged.list(differs, input.GetCaller().GetTeam())...)
	}
	return e, nil
}

func (m merged) list(wanted func(key string) bool, team string) []Setting {
	var settings []Setting
	var walk func(values map[string]any, path string)
	walk = func(values map[string]any, path string) {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if section, ok := values[key].(map[string]any); ok {
				walk(section, path+key+".")
			} else if from := m.origins[path+key]; wanted(path + key) {
				value, _ := json.Marshal(values[key])
				settings = append(settings, Setting{path + key, value, from, strings.HasPrefix(from[len(from)-1], defaultsName), team})
			}
		}
	}
	walk(m.values, "")
	return settings
}

// placeTracer notes which definition gave each finding.
type placeTracer map[string]string

func placeKey(rule, kind string, value ast.Value) string {
	return rule + " " + kind + " " + value.String()
}

func (placeTracer) Enabled() bool { return true }

func (placeTracer) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

func (places placeTracer) TraceEvent(event topdown.Event) {
	if r, ok := event.Node.(*ast.Rule); ok && event.Op == topdown.ExitOp && r.Head.Key != nil {
		places[placeKey(nameUnder(rulesRoot, r.Module), headName(r), event.Plug(r.Head.Key).Value)] = placeOf(r.Location)
	}
}
