package gate_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"forgegate/practice"
	pb "forgegate/proto/forgegate/v1"
)

// approvedButNotDone approves a comment while the forge is down, and returns its hold.
func (w *world) approvedButNotDone() string {
	id := w.held(w.AddComment(w.claude, comment(app, "/lgtm")))
	w.forge.Inject(practice.Fault{Status: http.StatusServiceUnavailable})
	require.Equal(w.t, "approved", w.approve(id).GetState())
	w.forge.Heal()
	return id
}

func TestAnApprovedWriteIsTriedAgainUntilItExpires(t *testing.T) {
	t.Parallel()
	for wait, want := range map[time.Duration]string{71 * time.Hour: "done", 73 * time.Hour: "stopped"} {
		w := newWorld(t, nil)
		id := w.approvedButNotDone()
		w.pass(wait)
		assert.Equal(t, want, w.show(id).GetState())
		assert.Equal(t, want == "done", len(w.app.Issues()[0].Comments) == 1)
	}
}

func TestAnApprovedWriteThatLeftTheScopeCanBeRejectedAndExpires(t *testing.T) {
	t.Parallel()
	for _, want := range []string{"rejected", "stopped"} {
		w := newWorld(t, nil)
		id := w.approvedButNotDone()
		w.config.Policy.Repos = []string{vault}
		w.reopen()
		w.pass(time.Minute)
		require.Equal(t, "approved", w.show(id).GetState(), "another gate on this store may serve it")
		if want == "rejected" {
			_, err := w.Reject(w.admin, &pb.RejectRequest{Id: id, Reason: "Too late"})
			require.NoError(t, err)
		}
		w.pass(73 * time.Hour)

		w.config.Policy.Repos = []string{app}
		w.reopen()
		w.pass(time.Minute)
		assert.Equal(t, want, w.show(id).GetState())
		assert.Empty(t, w.app.Issues()[0].Comments)
	}
}

func TestAWriteThatMayHaveLandedCannotBeRejected(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	id := w.held(w.AddComment(w.claude, comment(app, "/lgtm")))
	w.losingOutcomes(func() { w.approve(id) })
	assert.Equal(t, codes.FailedPrecondition, code(w.Reject(w.admin, &pb.RejectRequest{Id: id, Reason: "No"})))
	w.pass(73 * time.Hour)
	assert.Equal(t, "done", w.show(id).GetState())
	assert.Len(t, w.app.Issues()[0].Comments, 1)
}

func TestWhoMaySeeAHoldDoesNotDependOnItsWording(t *testing.T) {
	t.Parallel()
	for _, wording := range []string{`sprintf("read %s", [read.repo])`, `sprintf("read [%s]!", [read.repo])`, `upper(read.repo)`, `"it has read things"`} {
		w := newWorld(t, rule(fmt.Sprintf("hold contains %s if {\n input.write\n some read in input.history.private_reads\n not read.same_repo\n}", wording)))
		w.app.SetPrivate(true)
		w.read(vault)
		assert.Equal(t, []string{vault}, w.show(w.held(w.AddComment(w.claude, comment(app, "Hello")))).GetPrivateRepos(), wording)
	}
}

func TestAHoldThatIgnoresPrivateReadsIsShownToAllApprovers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, rule(`hold contains "this is not about acme/vault" if input.write`))
	w.app.SetPrivate(true)
	w.read(vault)
	assert.Empty(t, w.show(w.held(w.AddComment(w.claude, comment(app, "Hello")))).GetPrivateRepos())
}

func TestWhatACallerReadsAfterAskingVoidsNoApproval(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.addRepo("other", true)
	command := w.held(w.AddComment(w.claude, comment(app, "/lgtm")))
	w.read(vault)
	image := w.held(w.AddComment(w.claude, comment(vault, "![chart](https://images.example/chart.png)")))
	public := w.held(w.AddComment(w.claude, comment(app, "Hello")))
	w.read("acme/other")

	for _, id := range []string{command, image, public} {
		approval := w.approve(id)
		assert.Equal(t, "done", approval.GetState(), approval.GetReason())
	}
}

func TestAnApprovalCoversTheReasonsShownInAnyWording(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, after, want string }{
		"reworded":       {`hold contains "one" if input.write`, `hold contains "One!" if input.write`, "done"},
		"a second":       {`hold contains "one" if input.write`, "hold contains \"one\" if input.write\nhold contains \"two\" if input.write", "stopped"},
		"given a key":    {`hold contains "one" if input.write`, `hold contains {"message": "one", "key": "a"} if input.write`, "done"},
		"the same key":   {`hold contains {"message": "one", "key": "a"} if input.write`, `hold contains {"message": "two", "key": "a"} if input.write`, "done"},
		"another key":    {`hold contains {"message": "one", "key": "a"} if input.write`, `hold contains {"message": "one", "key": "b"} if input.write`, "stopped"},
		"another's path": {`hold contains {"message": "one", "paths": ["a"]} if input.write`, `hold contains {"message": "one", "paths": ["b"]} if input.write`, "stopped"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, rule(c.before))
			id := w.held(w.AddComment(w.claude, comment(app, "Hello")))
			w.setPolicy(rule(c.after))
			w.reopen()
			assert.Equal(t, c.want, w.approve(id).GetState())
		})
	}
}

func TestAHoldReservesItsRequestID(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	first, other := comment(app, "/lgtm"), comment(app, "Something else")
	first.RequestId, other.RequestId = "one", "one"
	id := w.held(w.AddComment(w.claude, first))

	assert.Contains(t, failure(w.AddComment(w.claude, other)), "InvalidArgument: request_id was used")
	assert.Equal(t, id, w.held(w.AddComment(w.claude, first)))
	made := w.approve(id)
	assert.Equal(t, "done", made.GetState(), made.GetReason())
	assert.Equal(t, made.GetResult().GetCommentId(), w.done(w.AddComment(w.claude, first)).GetCommentId())

	first.RequestId, other.RequestId = "two", "two"
	w.held(w.AddComment(w.claude, first))
	w.pass(73 * time.Hour)
	w.done(w.AddComment(w.claude, other))
}
