package console

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "forgegate/proto/forgegate/v1"
)

// maxOpenDocuments is how many documents the review page itself shows. With more, each has a page of its own.
const maxOpenDocuments = 3

type reviewView struct {
	*pb.Approval
	Facts []fact
	// Changes is the diff, of which Part, counted from 1, is shown.
	Changes *diff
	Part    int
}

// Pieces returns the part of the diff that is shown.
func (r reviewView) Pieces() []*piece { return r.Changes.Parts[r.Part-1] }

// FactsOf lists the plan of a hold that waits behind this one.
func (r reviewView) FactsOf(follower *pb.Follower) []fact {
	return planFacts(&pb.Approval{Id: follower.GetId(), Caller: r.GetCaller(), Plan: follower.GetPlan()})
}

// ShowsDocuments reports whether the documents are on this page.
func (r reviewView) ShowsDocuments() bool { return len(r.GetDocuments()) <= maxOpenDocuments }

func (c *console) approval(v *visit) (*pb.Approval, error) {
	return c.people.ShowApproval(v.ctx, &pb.ShowApprovalRequest{Id: v.id()})
}

func (c *console) review(v *visit) error {
	approval, err := c.approval(v)
	if err != nil {
		return err
	}
	changes := parseDiff(withoutSoleHeading(approval))
	part, _ := strconv.Atoi(v.Field("part")) // anything else means the first
	return v.show("review", "Review a request", reviewView{
		Approval: approval, Facts: planFacts(approval), Changes: changes, Part: max(min(part, len(changes.Parts)), 1),
	})
}

// withoutSoleHeading spares the reader of a single commit a second copy of its author and message.
func withoutSoleHeading(approval *pb.Approval) string {
	commits := approval.GetPlan().GetRefUpdate().GetCommits()
	if len(commits) != 1 {
		return approval.GetDiff()
	}
	heading := fmt.Sprintf("commit\nAuthor: %s\n\n    %s\n\n", commits[0].GetAuthor(), strings.ReplaceAll(commits[0].GetMessage(), "\n", "\n    "))
	return strings.TrimPrefix(approval.GetDiff(), heading)
}

func (c *console) exactPlan(v *visit) error {
	approval, err := c.approval(v)
	if err != nil {
		return err
	}
	return v.show("plan", "The exact plan", approval)
}

func (c *console) document(v *visit) error {
	approval, err := c.approval(v)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(approval.GetDocuments(), func(d *pb.Document) bool { return d.GetPath() == v.Text("path") })
	if at < 0 {
		return status.Error(codes.NotFound, "this request has no such document")
	}
	approval.Documents = approval.GetDocuments()[at : at+1]
	return v.show("document", "A document", approval)
}

func (c *console) approve(v *visit) error {
	hours, err := strconv.ParseInt(cmp.Or(v.Field("clear_hours"), "0"), 10, 32)
	if err != nil {
		return status.Error(codes.InvalidArgument, "the hours are not a number, so nothing was approved")
	}
	if _, err := c.people.Approve(v.ctx, &pb.ApproveRequest{Id: v.id(), Sha256: v.Field("sha256"), ClearHours: int32(hours)}); err != nil {
		return err
	}
	return v.redirect("/approvals/" + v.id())
}

func (c *console) reject(v *visit) error {
	if v.Field("reason") == "" {
		return status.Error(codes.InvalidArgument, "nothing was rejected: give a reason, so that the agent knows what to change")
	}
	if _, err := c.people.Reject(v.ctx, &pb.RejectRequest{Id: v.id(), Reason: v.Field("reason")}); err != nil {
		return err
	}
	return v.redirect("/approvals/" + v.id())
}
