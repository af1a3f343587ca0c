package approval

import (
	"context"

	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/fault"
)

// checkCurrentToken stops an approved write whose caller's token has since been replaced by one that could not make it.
func (d *Desk) checkCurrentToken(ctx context.Context, w *facts.World) error {
	token, err := d.Store.NamedTokenOf(ctx, w.Call.Caller.GetId())
	if token == nil {
		return err
	}
	if now := token.GetCaller(); now.GetReadOnly() || len(now.GetRepos()) > 0 && !w.RulesOf(now, w).InScope() {
		return fault.Conflict("the caller's token was replaced since it asked, by one that may not write to %s", w.Name)
	}
	return nil
}
