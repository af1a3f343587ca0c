package gate

import "context"

// CountRepeats records the calls that were only counted, as Start does every few seconds.
func (g *Gate) CountRepeats(ctx context.Context) error { return g.audit.Flush(ctx) }

// Recover runs one round of what Start repeats each second, and waits for its end.
func (g *Gate) Recover(ctx context.Context) error {
	return g.recover(ctx, func(task func()) { task() })
}
