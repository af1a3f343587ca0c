package console

import pb "forgegate/proto/forgegate/v1"

func (c *console) listClearances(v *visit) error {
	list, err := c.people.ListClearances(v.ctx, &pb.ListClearancesRequest{})
	if err != nil {
		return err
	}
	return v.show("clearances", "Clearances", list)
}

func (c *console) endClearance(v *visit) error {
	if _, err := c.people.EndClearance(v.ctx, &pb.EndClearanceRequest{Id: v.id()}); err != nil {
		return err
	}
	return v.redirect("/clearances")
}
