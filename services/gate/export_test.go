package gate

import "context"

// Recover runs one round of what Start repeats each second, and waits for its end.
func (g *Gate) Recover(ctx context.Context) error {
	return g.recover(ctx, func(task func()) { task() })
}
