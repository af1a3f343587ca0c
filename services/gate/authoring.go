package gate

import (
	"context"
	"iter"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/policy"
)

// The tools for policy authors work on a folder, and need no running gate.
type (
	// PolicySource names a policy folder, and the flags that go with it.
	PolicySource = policy.Source
	// PolicySummary describes a policy that has no mistakes.
	PolicySummary = policy.Summary
	// PolicyTest is the outcome of one Rego test.
	PolicyTest = policy.TestResult
	// PolicyExplanation has the rules that fired on an input, and the settings in force.
	PolicyExplanation = policy.Explanation
	// PolicyReplay lists the recorded decisions that would change.
	PolicyReplay = policy.Replay
)

// CheckPolicy compiles a policy and its tests against the schemas. The error names each mistake's file and line.
func CheckPolicy(source PolicySource) (*PolicySummary, error) {
	p, err := policy.Load(source)
	if err != nil {
		return nil, err
	}
	return p.Check()
}

// RunPolicyTests runs the Rego tests in a policy folder. A test that fails is a result, not an error.
func RunPolicyTests(ctx context.Context, source PolicySource) ([]PolicyTest, error) {
	p, err := policy.Load(source)
	if err != nil {
		return nil, err
	}
	return p.Test(ctx)
}

// ExplainPolicy judges an input, and says where each finding and each setting comes from.
func ExplainPolicy(ctx context.Context, source PolicySource, input *pb.Input) (*PolicyExplanation, error) {
	p, err := loadForJudging(source)
	if err != nil {
		return nil, err
	}
	return p.Explain(ctx, input)
}

// ReplayPolicy judges records, which need their payloads, under a draft policy. progress may be nil.
func ReplayPolicy(ctx context.Context, source PolicySource, records iter.Seq2[*pb.Record, error], progress func(read int)) (*PolicyReplay, error) {
	p, err := loadForJudging(source)
	if err != nil {
		return nil, err
	}
	return p.Replay(ctx, records, progress)
}

// StarterPolicy returns the files of a new policy folder, by their slash-separated paths in it.
func StarterPolicy() map[string][]byte { return policy.Starter() }

// CheckRepos says why a list of repository globs would not match what it seems to.
func CheckRepos(globs []string) error { return policy.CheckRepos(globs) }

// Presets returns the names that --preset takes.
func Presets() []string { return policy.Presets() }

// loadForJudging leaves the scope out of the question where nothing names one: the gate
// then has its scope from flags, and every call would look refused.
func loadForJudging(source PolicySource) (*policy.Policy, error) {
	p, err := policy.Load(source)
	if err != nil || p.NamesRepos() {
		return p, err
	}
	source.Repos = []string{"**"}
	return policy.Load(source)
}
