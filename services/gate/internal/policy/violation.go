package policy

import (
	"cmp"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"
	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
)

// violationKeys are the keys that an element of deny, hold or warn may have.
var violationKeys = []string{"message", "fix", "key", "paths", "branch", "private_repos", "clearance", "final"}

// violation reads an element of deny, hold or warn.
func (f finding) violation(input *pb.Input) (*pb.Violation, error) {
	v := &pb.Violation{Rule: f.rule, Subjects: &pb.Subjects{}}
	if f.readsHistory {
		// Unless the rule says which, the write may carry any of them.
		for _, read := range input.GetHistory().GetPrivateReads() {
			v.Subjects.PrivateRepos = append(v.Subjects.PrivateRepos, read.GetRepo())
		}
	}
	wellFormed := false
	switch element := f.value.(type) {
	case ast.String:
		v.Message, wellFormed = string(element), true
	case ast.Object:
		wellFormed = !element.Until(func(key, value *ast.Term) bool { return !setField(v, key.Value, value.Value) })
	}
	if !wellFormed || v.GetMessage() == "" {
		return nil, f.malformed(`{"message": "...", "fix": "..."}, in which "key" and "branch" are texts, ` +
			`"paths" and "private_repos" are lists of texts, "clearance" is "branch", "auto_merge" or "flow", and "final" is true or false`)
	}
	if proto.Size(v.GetSubjects()) == 0 {
		v.Subjects = nil
	}
	return v, nil
}

// setField reports whether the key is known, and the value of its type.
func setField(v *pb.Violation, key, value ast.Value) bool {
	name, _ := key.(ast.String)
	text, ok := value.(ast.String)
	switch name {
	case "message":
		v.Message = string(text)
	case "fix":
		v.Fix = string(text)
	case "key":
		v.Key = string(text)
	case "branch":
		v.Subjects.Branch = string(text)
	case "clearance":
		v.Subjects.Clearance, ok = string(text), text == "branch" || text == "auto_merge" || text == "flow"
	case "final":
		_, ok = value.(ast.Boolean)
	case "paths":
		v.Subjects.Paths, ok = textList(value)
	case "private_repos":
		v.Subjects.PrivateRepos, ok = textList(value)
	default:
		return false
	}
	return ok
}

func textList(value ast.Value) ([]string, bool) {
	texts, err := builtins.StringSliceOperand(value, 1)
	return texts, err == nil
}

// ordered sorts violations, and drops those that a team's folder gave a second time.
func ordered(violations []*pb.Violation) []*pb.Violation {
	compare := func(a, b *pb.Violation) int {
		if byText := cmp.Or(cmp.Compare(a.GetRule(), b.GetRule()), cmp.Compare(a.GetMessage(), b.GetMessage())); byText != 0 {
			return byText
		}
		x, y := a.GetSubjects(), b.GetSubjects()
		return cmp.Or(cmp.Compare(a.GetFix(), b.GetFix()), cmp.Compare(a.GetKey(), b.GetKey()), cmp.Compare(x.GetBranch(), y.GetBranch()),
			cmp.Compare(x.GetClearance(), y.GetClearance()), slices.Compare(x.GetPaths(), y.GetPaths()), slices.Compare(x.GetPrivateRepos(), y.GetPrivateRepos()))
	}
	slices.SortFunc(violations, compare)
	return slices.CompactFunc(violations, func(a, b *pb.Violation) bool { return compare(a, b) == 0 })
}

// readsHistory reports whether a definition, or anything that it uses, can see input.history.
func readsHistory(compiler *ast.Compiler, definition *ast.Rule, seen map[*ast.Rule]bool) (reads bool) {
	if seen[definition] {
		return false
	}
	seen[definition] = true
	ast.WalkRefs(definition, func(ref ast.Ref) bool {
		path := ref.ConstantPrefix()
		reads = reads || path.HasPrefix(historyRef) || historyRef.HasPrefix(path)
		return reads
	})
	for used := range compiler.Graph.Dependencies(definition) {
		reads = reads || readsHistory(compiler, used.(*ast.Rule), seen)
	}
	return reads
}

var historyRef = ast.MustParseRef("input.history")
