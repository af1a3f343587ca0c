// Package ops defines the writes, one to a file: how a request is described and planned,
// and how its plan is applied and found again. It decides and records nothing.
package ops

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/footer"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/store"
)

// Message is the message of a write request.
type Message interface {
	proto.Message
	GetRepo() string
}

// Request asks for a write.
type Request struct {
	Message Message
	// Stream is the data that follows the message, if any. Such a request is planned once.
	Stream *gitcache.Upload
}

// Intent is what a request alone says of its write.
type Intent struct {
	// Action is the policy's input.action.
	Action string
	// Creates is set if doing it twice would make two things. Identical requests within two minutes are then one.
	Creates bool
	// Branch is the branch that it moves or needs, and Moves is set if it moves it.
	Branch string
	Moves  bool
	// Issue or Comment is the thing that it edits, if any.
	Issue   int32
	Comment int64
	// JudgeOnly is set for work that was made outside the gate, and is never performed.
	JudgeOnly bool
	// Ask is the caller's reason for asking a person, should a rule refuse the write.
	Ask string
	// Draft has the texts and labels that were asked for.
	Draft Draft
}

// Subject returns the thing that the write moves or edits, or "" if it only adds something.
func (i Intent) Subject(repo store.RepoKey) store.Thing {
	switch {
	case i.Moves:
		return repo.Branch(i.Branch)
	case i.Issue != 0:
		return repo.Issue(i.Issue)
	case i.Comment != 0:
		return repo.Comment(i.Comment)
	}
	return ""
}

// Draft is the part of a request that the policy may amend.
type Draft struct {
	// Title and Body are nil unless the request sets them. Message is that of a commit to make.
	Title, Body, Message *string
	// Labels are the caller's, and RuleLabels those that the policy adds.
	Labels, RuleLabels []string

	stream *gitcache.Upload
}

// Write is a planned write. Planning returns it, and nothing changes it after that.
type Write struct {
	// Plan is the exact change.
	Plan *pb.Plan
	// Facts are what planning found for the policy, unmasked. Content adds to them when it is inspected.
	Facts   *pb.Input
	Content facts.Content
	// Replaced is the state that the plan overwrites, or nil if it only adds.
	Replaced *pb.FormerState
	// History is what the write adds to the caller's.
	History []store.HistoryItem
	// Invitation is set if the write is the first to follow it.
	Invitation *store.Invitation
	// Opening is set if the write amounts to a new pull request, as which it is judged too.
	Opening *Write
	// Behind is the hold that makes a branch which the write needs.
	Behind *pb.Approval
	// Summary says in one line what the plan does.
	Summary  string
	Warnings []string
	// Unchanged is the answer if there is nothing to do.
	Unchanged *pb.WriteResult
}

// Close drops the objects that were not pushed.
func (w *Write) Close() {
	if w != nil && w.Content.Objects != nil {
		w.Content.Objects.Close()
	}
}

// Redirect is the error with which planning asks to be judged as another action, from the start.
type Redirect struct{ Action string }

func (r *Redirect) Error() string { return "this write is " + r.Action }

// Destination is what applying a plan needs.
type Destination struct {
	Forge forge.Writer
	Repo  forge.Repo
	Key   store.RepoKey
	// Objects are those of a plan that moves a branch.
	Objects *gitcache.Change
}

// newWrite starts a write that posts the draft's texts.
func newWrite(d Draft) *Write {
	return &Write{Facts: &pb.Input{}, Content: facts.Content{Title: d.Title, Body: d.Body}}
}

// sets tells the policy that the write sets a field, if it does.
func (w *Write) sets(field string, does bool) {
	if does && !slices.Contains(w.Facts.GetChanges(), field) {
		w.Facts.Changes = append(w.Facts.Changes, field)
	}
}

func (w *Write) warn(format string, args ...any) {
	w.Warnings = append(w.Warnings, fmt.Sprintf(format, args...))
}

// sign adds the footer of the call's write to a text.
func sign(w *facts.World, text string) string {
	return footer.Footer{Operation: w.Call.Operation, Agent: w.Call.Caller.GetAgent()}.Sign(text)
}
