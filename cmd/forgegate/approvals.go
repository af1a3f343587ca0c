package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forgegate/cmd/forgegate/internal/show"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

func (a *app) approvalsCommand() *cobra.Command {
	return group("approvals", "Review the writes that wait for a person",
		a.approvalsListCommand(),
		a.withJSON(command("show ID", "Show exactly what a held write would do", a.onStore(a.showApproval))),
		a.approveCommand(), a.rejectCommand(),
	)
}

func (a *app) approvalsListCommand() *cobra.Command {
	var state string
	cmd := command("list", "List held writes, newest first", a.onStore(func(ctx context.Context, c client, _ []string) error {
		approvals, err := gather(0, func(token string) ([]*pb.Approval, string, error) {
			page, err := c.ListApprovals(ctx, &pb.ListApprovalsRequest{State: state, PageToken: token})
			return page.GetApprovals(), page.GetNextPageToken(), err
		})
		if err != nil {
			return err
		}
		header := []string{"ID", "STATE", "ASKED", "AGENT", "REPO", "WRITE"}
		return printList(a, approvals, "No held write matches.", header, func(h *pb.Approval) []string {
			return []string{h.GetId(), h.GetState(), show.Time(h.GetCreatedAt()), h.GetCaller().GetAgent(), h.GetRepo(), h.GetSummary()}
		})
	}))
	cmd.Flags().StringVar(&state, "state", "", "the `STATE` to list: pending (the default), waiting, approved, done, rejected, expired, stopped, superseded, withdrawn or all")
	return a.withJSON(cmd)
}

func (a *app) showApproval(ctx context.Context, c client, args []string) error {
	approval, err := c.ShowApproval(ctx, &pb.ShowApprovalRequest{Id: args[0]})
	if err != nil {
		return err
	}
	if a.json {
		return a.out.JSON(approval)
	}
	a.out.Approval(approval)
	return nil
}

func (a *app) approveCommand() *cobra.Command {
	var request pb.ApproveRequest
	cmd := command("approve ID", "Show a held write, ask, and perform it", func(ctx context.Context, args []string) error {
		request.Id = args[0]
		return a.call(ctx, func() (gate.Config, error) { return a.likeMakerOf(ctx, args[0]) },
			func(ctx context.Context, c client) error { return a.approve(ctx, c, &request) })
	})
	cmd.Flags().StringVar(&request.Sha256, "sha256", "", "do not ask: the `HASH` that 'show ID --json' gave")
	cmd.Flags().Int32Var(&request.ClearHours, "clear-hours", 0, "once the write lands, also let this caller do what 'Can be cleared' says for `N` hours")
	return a.withJSON(cmd)
}

func (a *app) approve(ctx context.Context, c client, request *pb.ApproveRequest) error {
	approval, err := c.ShowApproval(ctx, &pb.ShowApprovalRequest{Id: request.GetId()})
	if err != nil {
		return err
	}
	if approval.GetState() == "waiting" {
		return fmt.Errorf("approval %s needs no decision of its own: it goes on once approval %s has landed", approval.GetId(), approval.GetBehind())
	}
	if approval.GetState() != "pending" {
		return fmt.Errorf("approval %s is %s already", approval.GetId(), approval.GetState())
	}
	if request.GetClearHours() > 0 && len(approval.GetClearable()) == 0 {
		return errors.New("--clear-hours lifts only holds about a branch or a private repository, and this write has none: leave it out")
	}
	if a.settings.Gate == "" {
		if err := c.reachForge(ctx, approval); err != nil {
			return stillWaits("this command cannot reach the repository (%s): mend that", message(err))
		}
	}
	request.Sha256, err = a.confirm(request.GetSha256(), approval.GetSha256(), "Approve this write?", func(p *show.Printer) { p.Approval(approval) })
	if err != nil {
		return err
	}
	if approval, err = c.Approve(ctx, request); err != nil {
		return err
	}
	if a.json {
		err = a.out.JSON(approval)
	} else if approval.GetState() == "done" {
		a.out.Linef("%s", strings.TrimSpace("Approved and done. "+approval.GetResult().GetUrl()))
	}
	switch approval.GetState() {
	case "done":
		return err
	case "waiting":
		if !a.json {
			a.out.Linef("Approved. It goes on once approval %s has landed.", approval.GetBehind())
		}
		return err
	case "approved":
		return fmt.Errorf("the write is approved but not done yet, and a running gate will try it again: %s", approval.GetReason())
	}
	return fmt.Errorf("the write was approved but %s: %s", approval.GetState(), approval.GetReason())
}

// reachForge tries the approver's own forge token on a read, since a write that fails with it would end the hold.
func (c client) reachForge(ctx context.Context, approval *pb.Approval) (err error) {
	if approval.GetPlan().GetRefUpdate() != nil {
		_, err = c.ListBranches(ctx, &pb.ListBranchesRequest{Repo: approval.GetRepo()})
	} else {
		_, err = c.ListLabels(ctx, &pb.ListLabelsRequest{Repo: approval.GetRepo()})
	}
	if status.Code(err) == codes.PermissionDenied {
		return nil // The policy refuses this read, which says nothing of the token.
	}
	return err
}

func (a *app) rejectCommand() *cobra.Command {
	var reason string
	cmd := command("reject ID", "Reject a held write", a.onStore(func(ctx context.Context, c client, args []string) error {
		if strings.TrimSpace(reason) == "" {
			return errors.New("pass --reason, which the agent is told")
		}
		approval, err := c.Reject(ctx, &pb.RejectRequest{Id: args[0], Reason: reason})
		if err != nil {
			return err
		}
		if a.json {
			return a.out.JSON(approval)
		}
		a.out.Linef("Rejected. Nothing was written.")
		return nil
	}))
	cmd.Flags().StringVar(&reason, "reason", "", "the `TEXT` that the agent is told")
	return a.withJSON(cmd)
}
