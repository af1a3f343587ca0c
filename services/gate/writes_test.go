package gate_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/footer"
)

// everyTool switches on the writes that are off by default, and lets them through.
const everyTool = `tools: ["*", merge_pull_request, create_release]
merges: {approvals: 0}
`

// sample is a write that the default rules allow once openPull has run, and comment 1 is the caller's.
type sample struct {
	request proto.Message
	// method and path are those of the request with which the forge is changed.
	method, path string
	replaced     *pb.FormerState
}

func samples(commentID int64) map[string]sample {
	return map[string]sample{
		"create_issue": {&pb.CreateIssueRequest{Repo: app, Title: "New", Labels: []string{"ui"}}, "POST", "/issues", nil},
		"update_issue": {
			&pb.UpdateIssueRequest{Repo: app, IssueNumber: 1, State: "closed", Milestone: new("v1")}, "PATCH", "/issues/1",
			&pb.FormerState{State: new("open"), CloseReason: new(""), Milestone: new("")},
		},
		"add_comment":         {comment(app, "Hello"), "POST", "/comments", nil},
		"update_comment":      {&pb.UpdateCommentRequest{Repo: app, CommentId: commentID, Body: "Changed"}, "PATCH", "", &pb.FormerState{Body: new("Mine")}},
		"create_branch":       {&pb.CreateBranchRequest{Repo: app, Branch: "new"}, "POST", "/git-receive-pack", nil},
		"delete_branch":       {&pb.DeleteBranchRequest{Repo: app, Branch: "spare"}, "POST", "/git-receive-pack", &pb.FormerState{Commit: new("spare")}},
		"commit_files":        {addFile("spare", "b.txt"), "POST", "/git-receive-pack", &pb.FormerState{Commit: new("spare")}},
		"create_pull_request": {&pb.CreatePullRequestRequest{Repo: app, Head: "spare", Title: "More"}, "POST", "/pulls", nil},
		"update_pull_request": {
			&pb.UpdatePullRequestRequest{Repo: app, PullNumber: 2, Title: new("Retitled")}, "PATCH", "/issues/2", &pb.FormerState{Title: new("Work")},
		},
		"review_pull_request": {&pb.ReviewPullRequestRequest{Repo: app, PullNumber: 2, Body: "Fine"}, "POST", "/reviews", nil},
		"merge_pull_request":  {&pb.MergePullRequestRequest{Repo: app, PullNumber: 2}, "PUT", "/merge", &pb.FormerState{State: new("open")}},
		"rerun_checks":        {&pb.RerunChecksRequest{Repo: app, Ref: "work"}, "POST", "/rerun-failed-jobs", nil},
		"create_release":      {&pb.CreateReleaseRequest{Repo: app, Tag: "v1"}, "POST", "/releases", nil},
	}
}

// eachWrite runs a test on a new world for every write that the API has.
func eachWrite(t *testing.T, files policy, test func(t *testing.T, w *world, s sample, write func(proto.Message) (*pb.WriteResult, error))) {
	for _, rpc := range slices.DeleteFunc(pb.Operations(), func(rpc protoreflect.MethodDescriptor) bool { return !pb.Writes(rpc) }) {
		t.Run(pb.Action(rpc), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, policy{"settings.yaml": everyTool})
			w.openPull()
			w.app.AddCheck("work", practice.Check{Name: "test", Conclusion: map[bool]string{true: "failure", false: "success"}[rpc.Name() == "RerunChecks"]})
			w.done(w.CommitFiles(w.claude, addFile("spare", "s.txt")))
			s, ok := samples(w.done(w.AddComment(w.claude, comment(app, "Mine"))).GetCommentId())[pb.Action(rpc)]
			require.True(t, ok, "add a sample of this write")
			if s.replaced.GetCommit() != "" {
				s.replaced.Commit = new(w.app.Head(s.replaced.GetCommit()))
			}
			if files != nil {
				w.setPolicy(policy{"settings.yaml": everyTool, "own.rego": files["own.rego"]})
				w.reopen()
			}
			test(t, w, s, func(request proto.Message) (*pb.WriteResult, error) {
				result := &pb.WriteResult{}
				return result, w.gate.Conn().Invoke(w.claude, pb.FullMethod(rpc), request, result)
			})
		})
	}
}

// sent counts the requests with which the forge was changed while a function ran.
func (w *world) sent(s sample, during func()) int {
	before := w.forge.Count(s.method, s.path)
	during()
	return w.forge.Count(s.method, s.path) - before
}

func with(request proto.Message, field protoreflect.Name, value any) proto.Message {
	changed := proto.Clone(request).ProtoReflect()
	changed.Set(changed.Descriptor().Fields().ByName(field), protoreflect.ValueOf(value))
	return changed.Interface()
}

// assertChange checks the newest outcome against what the sample replaces.
func (w *world) assertChange(s sample) {
	w.t.Helper()
	change := w.records("done")[0].GetPayload().GetChange()
	assert.NotNil(w.t, change.GetPlan().GetChange())
	assert.Empty(w.t, change.GetAlterations())
	if body := change.GetReplaced().GetBody(); body != "" {
		change.Replaced.Body = new(footer.Strip(body))
	}
	assert.True(w.t, proto.Equal(s.replaced, change.GetReplaced()), "%v", change.GetReplaced())
}

func TestEveryWriteIsSentOnceAndKeepsWhatItReplaced(t *testing.T) {
	t.Parallel()
	eachWrite(t, nil, func(t *testing.T, w *world, s sample, write func(proto.Message) (*pb.WriteResult, error)) {
		assert.Zero(t, w.sent(s, func() {
			result, err := write(with(s.request, "dry_run", true))
			w.answered("dry_run", result, err)
		}))
		request := with(s.request, "request_id", "once")
		assert.Equal(t, 1, w.sent(s, func() {
			w.done(write(request))
			assert.Contains(t, w.done(write(request)).GetNote(), "repeats an earlier call")
		}))
		w.assertChange(s)
	})
}

func TestEveryWriteCanBeHeldAndApproved(t *testing.T) {
	t.Parallel()
	eachWrite(t, rule(`hold contains "all" if input.write`), func(t *testing.T, w *world, s sample, write func(proto.Message) (*pb.WriteResult, error)) {
		var id string
		assert.Zero(t, w.sent(s, func() { id = w.held(write(s.request)) }))
		assert.Equal(t, 1, w.sent(s, func() {
			approval := w.approve(id)
			assert.Equal(t, "done", approval.GetState(), approval.GetReason())
		}))
		w.assertChange(s)
	})
}

func TestEveryWriteIsFoundAfterALostAnswerAndALostOutcome(t *testing.T) {
	t.Parallel()
	eachWrite(t, nil, func(t *testing.T, w *world, s sample, write func(proto.Message) (*pb.WriteResult, error)) {
		w.forge.Inject(practice.Fault{Method: s.method, Path: s.path, Times: 1, Drop: true})
		before := len(w.records("done"))
		assert.Equal(t, 1, w.sent(s, func() {
			w.losingOutcomes(func() { w.done(write(s.request)) })
			w.pass(pastLease)
		}))
		require.Len(t, w.records("done"), before+1)
		w.assertChange(s)
	})
}

func TestNoTextOfAnyWriteLeaksASecret(t *testing.T) {
	t.Parallel()
	eachWrite(t, nil, func(t *testing.T, w *world, s sample, write func(proto.Message) (*pb.WriteResult, error)) {
		secret, fields := newSecret(), s.request.ProtoReflect().Descriptor().Fields()
		var told []string
		for i := range fields.Len() {
			field, request := fields.Get(i), proto.Clone(s.request).ProtoReflect()
			switch {
			case field.Kind() != protoreflect.StringKind:
				continue
			case field.IsList():
				request.Mutable(field).List().Append(protoreflect.ValueOf(secret))
			default:
				request.Set(field, protoreflect.ValueOf(secret))
			}
			result, err := write(request.Interface())
			told = append(told, fmt.Sprint(field.Name(), result, err))
		}
		for _, result := range []string{"", "done", "failed"} {
			for _, row := range w.records(result) {
				told = append(told, row.String())
			}
		}
		for _, text := range told {
			assert.NotContains(t, strings.ToLower(text), strings.ToLower(secret))
		}
	})
}

func newSecret() string { return "ghp_" + (rand.Text() + strings.ToLower(rand.Text()))[8:44] }

func TestAChangeSaysWhatWasMaskedOrShortened(t *testing.T) {
	t.Parallel()
	w, secret := newWorld(t, policy{"settings.yaml": "identity: {edit_others: true}"}), newSecret()
	number := w.app.AddIssue(practice.Issue{Title: "Key " + secret, Body: strings.Repeat("é", 200_000), Author: "bot", Labels: []string{"bug"}})
	w.done(w.UpdateIssue(w.claude, &pb.UpdateIssueRequest{Repo: app, IssueNumber: int32(number), Title: new("Key"), Body: new("Short"), AddLabels: []string{"ui"}}))
	change := w.records("done")[0].GetPayload().GetChange()
	assert.Equal(t, "Key [masked github-pat]", change.GetReplaced().GetTitle())
	assert.Len(t, change.GetReplaced().GetBody(), 256<<10)
	assert.Equal(t, []string{"bug"}, change.GetReplaced().GetLabels().GetNames())
	assert.Equal(t, []string{"replaced.title true false", "replaced.body false true"}, alterations(change))

	many := addFile("many", "0")
	for i := range 150 {
		many.Files = append(many.Files, &pb.FileChange{Path: fmt.Sprint(i + 1), Content: new("x\n")})
	}
	w.done(w.CommitFiles(w.claude, many))
	assert.Equal(t, []string{"plan.ref_update.commits[0].files false true"}, alterations(w.records("done")[0].GetPayload().GetChange()))
}

func alterations(change *pb.Change) (all []string) {
	for _, a := range change.GetAlterations() {
		all = append(all, fmt.Sprintf("%s %t %t", a.GetField(), a.GetMasked(), a.GetShortened()))
	}
	return all
}

func TestConcurrentRepeatsMakeOneWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	id := w.held(w.AddComment(w.claude, comment(app, "/lgtm")))
	approve := &pb.ApproveRequest{Id: id, Sha256: w.show(id).GetSha256()}
	var calls errgroup.Group
	for i := range 8 {
		calls.Go(func() error { return second(w.AddComment(w.claude, comment(app, "Hello"))) })
		calls.Go(func() error { return second(w.Approve(w.admin, approve)) })
		calls.Go(func() error { return second(w.CommitFiles(w.claude, addFile("work", fmt.Sprint(i)))) })
	}
	require.NoError(t, calls.Wait())
	assert.Len(t, w.app.Issues()[0].Comments, 2)
	assert.Len(t, w.records("done"), 10)
}

func second[T any](_ T, err error) error { return err }
