package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"forgegate/cmd/forgegate/internal/show"
	pb "forgegate/proto/forgegate/v1"
)

func (a *app) clearancesCommand() *cobra.Command {
	return group("clearances", "List and end what agents may do for now without asking",
		a.withJSON(command("list", "List the clearances in force", a.onStore(a.listClearances))),
		a.withJSON(command("end ID", "End a clearance, so that such writes are held again", a.onStore(a.endClearance))),
	)
}

func (a *app) listClearances(ctx context.Context, c client, _ []string) error {
	answer, err := c.ListClearances(ctx, &pb.ListClearancesRequest{})
	if err != nil {
		return err
	}
	header := []string{"ID", "FOR", "REPO", "BY", "UNTIL", "MAY"}
	return printList(a, answer.GetClearances(), "No clearance is in force.", header, func(g *pb.GrantedClearance) []string {
		return []string{g.GetId(), holder(g), g.GetRepo(), g.GetGrantedBy(), show.Time(g.GetExpiresAt()), g.GetClearance().Permits()}
	})
}

func (a *app) endClearance(ctx context.Context, c client, args []string) error {
	ended, err := c.EndClearance(ctx, &pb.EndClearanceRequest{Id: args[0]})
	if err != nil {
		return err
	}
	if a.json {
		return a.out.JSON(ended)
	}
	a.out.Linef("Ended. In %s, %s must ask again to %s.", ended.GetRepo(), holder(ended), ended.GetClearance().Permits())
	return nil
}

// holder names a clearance's agent, and whose it is.
func holder(g *pb.GrantedClearance) string {
	caller := g.GetCaller()
	if caller.GetName() != caller.GetAgent() {
		return caller.GetAgent() + " (" + caller.GetName() + ")"
	}
	return cmp.Or(caller.GetAgent(), caller.GetId())
}
