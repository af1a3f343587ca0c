package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	pb "forgegate/proto/forgegate/v1"
)

// Invitation is a comment in which a pull request's author calls on an agent to work on its branch.
type Invitation struct {
	Repo    RepoKey
	Branch  string
	Pull    int32
	Comment *pb.Comment
	Until   time.Time
}

// Invited is the clearance that an invitation gives: a caller may add commits to a branch that is not its own.
func Invited(caller string, branch Thing) HistoryItem {
	return HistoryItem{caller, "invitation", string(branch)}
}

// Accepted says that the invitation has given its one clearance, so that one which a person ends stays ended.
func (i *Invitation) Accepted() HistoryItem {
	// On GitHub, a comment on a line can have the id of a plain one.
	return HistoryItem{"", "accepted", fmt.Sprint(i.Repo.Comment(i.Comment.GetId()), " ", i.Comment.GetCreatedAt().GetSeconds())}
}

// checkUnaccepted fails with ErrClaimed if there is an invitation, and another call has followed it first.
func (tx *Tx) checkUnaccepted(i *Invitation) error {
	if i == nil {
		return nil
	}
	item := i.Accepted()
	accepted, err := tx.One(`SELECT 1 FROM marks WHERE caller = $1 AND kind = $2 AND subject = $3`, []any{item.caller, item.kind, item.subject}, new(int))
	if accepted {
		return ErrClaimed
	}
	return err
}

// accept starts the clearance of a write's invitation.
func (tx *Tx) accept(i *Invitation, decision *pb.Record) error {
	caller := decision.GetPayload().GetInput().GetCaller()
	item := Invited(caller.GetId(), i.Repo.Branch(i.Branch))
	if err := cmp.Or(tx.Remember(i.Accepted(), tx.Now), tx.Remember(item, i.Until)); err != nil {
		return err
	}
	granted := &pb.GrantedClearance{Caller: caller, Repo: decision.GetRepo(), GrantedBy: i.Comment.GetAuthor()}
	return tx.recordClearance(item, i.Until, granted, decision.GetVia(), fmt.Sprintf(" in comment %d on #%d", i.Comment.GetId(), i.Pull))
}

// ConnectedAs returns the callers that have a live connection as an agent.
func (s *Store) ConnectedAs(ctx context.Context, agent string) (callers []*pb.Caller, err error) {
	found, err := s.connections(ctx, `caller_id LIKE $2`, "%/"+agent)
	for _, c := range found {
		callers = append(callers, c.GetCaller())
	}
	return slices.DeleteFunc(callers, func(c *pb.Caller) bool { return c.GetAgent() != agent }), err
}
