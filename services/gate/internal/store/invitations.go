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

// accept starts the clearance of a write's invitation. It fails with ErrClaimed if another call was first.
func (tx *Tx) accept(i *Invitation, decision *pb.Record) error {
	accepted, caller := i.Accepted(), decision.GetPayload().GetInput().GetCaller()
	n, err := tx.Exec(`INSERT INTO marks VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, accepted.caller, accepted.kind, accepted.subject, tx.Now.UnixMicro())
	if n == 0 {
		return cmp.Or(err, ErrClaimed)
	}
	item := Invited(caller.GetId(), i.Repo.Branch(i.Branch))
	if err := tx.Remember(item, i.Until); err != nil {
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
