package console

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"forgegate/gateways/apijson"
	pb "forgegate/proto/forgegate/v1"
)

// maxCommits is how many commits the plan's summary lists. The diff has the message and author of every one.
const maxCommits = 10

// fact is one field of a plan, in words. One of Values, Prose and Groups is set.
type fact struct {
	Label  string
	Values []string
	Prose  *prose
	// Signer is the agent that the gate's footer names under Prose.
	Signer string
	Groups [][]fact
	// Technical facts, such as commit ids, mean little to most readers.
	Technical bool
}

// labels has the fields whose names are not plain enough, as "field" or "Message.field".
var labels = map[string]string{
	"body": "Text", "number": "Issue or pull request", "is_pull_request": "Is a pull request", "state": "Set state to",
	"close_reason": "Reason for closing", "assignees": "Assigned to", "add_assignees": "Assign to", "remove_assignees": "No longer assigned",
	"reviewers": "Ask for review", "add_reviewers": "Ask for review", "thread_id": "Reply in thread", "resolve": "Mark as resolved",
	"comment_id": "Comment", "head": "From branch", "base": "Into branch", "event": "Kind of review", "path": "File",
	"runs": "Run again", "head_commit": "Only at commit", "old_commit": "Branch is at", "new_commit": "Branch moves to", "rewrite": "Rewrites history",
	"pushed": "Sent with git push", "merged": "Merges in", "PlannedCommit.id": "Commit id",
	"NewReview.number": "Pull request", "Merge.number": "Pull request", "NewReview.comments": "Comments on lines",
}

// planFacts lists what an approval's plan sets. It walks the message itself, so a field that is added later shows too.
func planFacts(approval *pb.Approval) []fact {
	plan := approval.GetPlan().ProtoReflect()
	change := plan.WhichOneof(plan.Descriptor().Oneofs().Get(0))
	if change == nil {
		return nil
	}
	return factsOf(plan.Get(change).Message(), approval)
}

func factsOf(message protoreflect.Message, approval *pb.Approval) (facts []fact) {
	for field := range apijson.Fields(message.Descriptor()) {
		name := string(field.Name())
		// The diff shows the files.
		if !message.Has(field) || name == "files" {
			continue
		}
		f := fact{
			Label:     cmp.Or(labels[string(message.Descriptor().Name())+"."+name], labels[name], sentence(name)),
			Technical: name == "id" || name == "job_id" || name == "attempt" || strings.HasSuffix(name, "commit"),
		}
		switch value := message.Get(field); {
		case field.IsList():
			for i := range value.List().Len() {
				f.add(value.List().Get(i), approval)
			}
		case (name == "body" || name == "notes") && value.String() != "":
			f.setProse(value.String(), approval)
		case name == "number":
			f.Values = []string{"#" + value.String()}
		default:
			f.add(value, approval)
		}
		facts = append(facts, f)
	}
	return facts
}

func (f *fact) add(value protoreflect.Value, approval *pb.Approval) {
	text := value.String()
	switch v := value.Interface().(type) {
	case bool:
		text = map[bool]string{true: "Yes", false: "No"}[v]
	case protoreflect.Message:
		switch m := v.Interface().(type) {
		case *pb.Label:
			if text = m.GetName(); m.GetExclusive() {
				text += " (replaces the other labels of its group)"
			}
		case *pb.Milestone:
			text = m.GetTitle()
		case *pb.PlannedCommit:
			if commits := len(approval.GetPlan().GetRefUpdate().GetCommits()); commits > maxCommits {
				f.Values = []string{fmt.Sprintf("%d commits, each shown with its changes below", commits)}
				return
			}
			f.Groups = append(f.Groups, factsOf(v, approval))
			return
		default:
			f.Groups = append(f.Groups, factsOf(v, approval))
			return
		}
	}
	f.Values = append(f.Values, cmp.Or(text, "(removed)"))
}

// setProse puts the gate's own footer into words. Anything that only resembles it stays in the text.
func (f *fact) setProse(text string, approval *pb.Approval) {
	agent := approval.GetCaller().GetAgent()
	unsigned, signed := strings.CutSuffix(text, fmt.Sprintf("<!-- forgegate:%s -->\n<sub>%s via forgegate</sub>", approval.GetId(), agent))
	if signed {
		f.Signer = agent
	}
	f.Prose = &prose{Source: text, Formatted: format(unsigned).Formatted}
}
